// Package drain empties one node without a gap, or puts it back.
package drain

import (
	"context"
	"errors"
	"time"

	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/types"
	"k8s.io/client-go/kubernetes"

	"github.com/node-optimizer/node-optimizer/cluster"
)

// Drainer drains nodes.
type Drainer struct {
	Client kubernetes.Interface
	// MoveTimeout bounds the wait for one successor; grace periods come on top.
	MoveTimeout time.Duration
	// JobWait bounds the wait for Job pods.
	JobWait time.Duration
	// DetachTimeout bounds the wait for volumes to detach and for delay-deletion marks to go.
	DetachTimeout time.Duration
	// BalancerDelay is the time that a load balancer gets to notice a change.
	BalancerDelay time.Duration
	// Progress, if set, is told of each step. It is called from several goroutines.
	Progress func(Event)
}

// Move is one pod to move.
type Move struct {
	// Pod is "namespace/name".
	Pod    string
	UID    types.UID
	Method cluster.Method
	// Gap lets the workload's last Ready pod go first.
	Gap bool
	// Tight holds back the next move until this one's successor is bound.
	Tight bool
}

// Event is one step of a drain.
type Event struct {
	Node string
	// Pod is "namespace/name", or empty.
	Pod string
	// Workload is the top owner of Pod, if any.
	Workload *corev1.ObjectReference
	// Step is "surging", "evicted", "moved" or "waiting".
	Step string
	// To is where the successor runs, once Step is "moved".
	To      string
	Message string
}

// ErrChanged marks a drain that gave up because the cluster changed under it, which is no failure.
var ErrChanged = errors.New("the cluster changed")

// ErrUncordoned marks a drain that gave up because someone uncordoned the node.
var ErrUncordoned = errors.New("someone uncordoned the node")

// ErrNodeGone marks a node that no longer exists under its UID.
var ErrNodeGone = errors.New("the node is gone")

// Cordon claims the node: it cordons it and keeps cluster-autoscaler off it. It is safe to repeat.
func (d *Drainer) Cordon(ctx context.Context, node string, uid types.UID) error { panic("pending") }

// Protect claims a new node without a cordon, to keep cluster-autoscaler off it.
func (d *Drainer) Protect(ctx context.Context, node string, uid types.UID) error { panic("pending") }

// Empty carries out the moves and waits for Jobs. After an error the caller calls Restore.
func (d *Drainer) Empty(ctx context.Context, node string, uid types.UID, moves []Move) error { panic("pending") }

// Retire readies an empty node for its machine to go down: out of load balancers, volumes detached.
func (d *Drainer) Retire(ctx context.Context, node string, uid types.UID) error { panic("pending") }

// Verify looks, with fresh reads, that the node is still ours, cordoned and empty.
func (d *Drainer) Verify(ctx context.Context, node string, uid types.UID) error { panic("pending") }

// Restore undoes all that we did to the node of this name and its pods, going
// by our marks alone. It is safe to repeat, and a missing node is no error.
func (d *Drainer) Restore(ctx context.Context, node string) error { panic("pending") }

// Leave drops our marks but keeps the cordon, as if a person had set it.
func (d *Drainer) Leave(ctx context.Context, node string) error { panic("pending") }
