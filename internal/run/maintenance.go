package run

import (
	"context"
	"fmt"

	corev1 "k8s.io/api/core/v1"

	"github.com/node-optimizer/node-optimizer/internal/state"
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

func (s *Session) maintenance(entry *state.Entry) (Maintenance, error) {
	if maintenance := s.Maintenance[entry.Operation]; maintenance != nil {
		return maintenance, nil
	}
	return nil, fmt.Errorf("this run is not set up to %s nodes", entry.Operation)
}

// cleanUpHost removes what the entry's reboot or upgrade made, if it is one.
func (s *Session) cleanUpHost(entry *state.Entry) error {
	if entry.Call == nil || entry.Call.Step != state.Maintain {
		return nil
	}
	maintenance, err := s.maintenance(entry)
	if err != nil {
		return err
	}
	return maintenance.Cleanup(s.undoing, entry.Node, entry.Call.Order)
}
