// Package guard holds the last checks before a write, which are the same on every cloud.
package guard

import (
	"errors"
	"fmt"

	"github.com/node-optimizer/node-optimizer/cluster"
)

// ErrNoGroup marks a group that has been deleted, or was never part of the cluster.
var ErrNoGroup = errors.New("the cluster has no such group")

// Target is a group as a fresh read saw it.
type Target struct {
	// Busy says why nothing in the cluster may be touched.
	Busy  string
	Pool  *cluster.Pool
	Group *cluster.Group
}

// Same reports whether now is the very VM that was seen before. A recreated
// VM may keep its name and id, but it has started again.
func Same(before, now cluster.VM) bool {
	return before.ID == now.ID && (before.Started.IsZero() || !now.Started.After(before.Started))
}

// Member returns that very VM, or nil if the group does not have it.
func (t Target) Member(vm cluster.VM) *cluster.VM {
	for i, member := range t.Group.VMs {
		if member.ProviderID == vm.ProviderID && Same(vm, member) {
			return &t.Group.VMs[i]
		}
	}
	return nil
}

// End says why the VM may not be ended now, with or without shrinking its group.
func (t Target) End(vm cluster.VM, shrink bool) error {
	member := t.Member(vm)
	switch {
	case member == nil:
		return fmt.Errorf("VM %s (id %s) is no longer in pool %s", vm.ProviderID, vm.ID, t.Pool.Name)
	case member.State != cluster.VMRunning:
		return fmt.Errorf("VM %s is %s", vm.ProviderID, member.State)
	case member.Protected:
		return fmt.Errorf("VM %s is protected from scale-in", vm.ProviderID)
	case shrink && !t.Pool.CanShrink(t.Group):
		return fmt.Errorf("pool %s is at its minimum size", t.Pool.Name)
	}
	return t.idle()
}

// Grow says why the group may not gain a VM now.
func (t Target) Grow() error {
	if err := t.idle(); err != nil {
		return err
	}
	if !t.Pool.CanGrow(t.Group) {
		return fmt.Errorf("pool %s is at its maximum size", t.Pool.Name)
	}
	return nil
}

// Serving is the refusal to take back an added VM without a drain.
func Serving(vm string) error {
	return fmt.Errorf("the added VM %s is running, and may have pods", vm)
}

func (t Target) idle() error {
	switch {
	case t.Pool.ManagedBy != "":
		return fmt.Errorf("pool %s is managed by %s", t.Pool.Name, t.Pool.ManagedBy)
	case t.Busy != "":
		return fmt.Errorf("the cluster is busy: %s", t.Busy)
	case t.Pool.Busy != "":
		return fmt.Errorf("pool %s is busy: %s", t.Pool.Name, t.Pool.Busy)
	}
	return nil
}
