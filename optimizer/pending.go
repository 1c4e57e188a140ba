package optimizer

import (
	"time"

	"github.com/node-optimizer/node-optimizer/cluster"
)

// Policy is what the user allows.
type Policy struct {
	// JobWait is how long a young Job's pod is waited for.
	JobWait time.Duration
}

// DefaultPolicy is the policy of a user who sets nothing.
func DefaultPolicy() Policy { panic("pending") }

// Choose picks nodes by the policy's reasons, and plans their drains.
func Choose(s *cluster.Snapshot, policy Policy, now time.Time) *Plan { panic("pending") }

// ForNamed plans one operation on nodes that a person named, all of which exist.
// Kept holds only those of them that are refused.
func ForNamed(s *cluster.Snapshot, policy Policy, now time.Time, operation cluster.Operation, nodes []string) *Plan {
	panic("pending")
}

// Recheck proves anew the actions that a run has yet to carry out, in their
// order, on a picture taken after their nodes were cordoned. Each comes back
// with fresh moves, or in Kept. A NewNode that is still set is still to be added.
func Recheck(s *cluster.Snapshot, policy Policy, now time.Time, actions []Action) *Plan { panic("pending") }
