package run

import (
	"context"

	corev1 "k8s.io/api/core/v1"
)

// Maintenance is a last step that keeps the VM: a reboot or an upgrade. An
// order is the step's own record of what is wanted; the journal keeps it.
type Maintenance interface {
	// Order completes the request for the drained node, for example with its boot id. It changes nothing.
	Order(node *corev1.Node, request string) (string, error)
	// Start begins the work.
	Start(ctx context.Context, node, order string) error
	// Check says how far the work is. After a crash it may be asked about an
	// order that was never started. An error means only that it cannot tell.
	Check(ctx context.Context, node, order string) (started, done bool, failure string, err error)
	// Cleanup removes what Start made. It is safe to repeat.
	Cleanup(ctx context.Context, node, order string) error
}
