package run

import (
	"context"
	"errors"
	"fmt"
	"time"

	"github.com/google/uuid"
	corev1 "k8s.io/api/core/v1"

	"github.com/node-optimizer/node-optimizer/cluster"
	"github.com/node-optimizer/node-optimizer/drain"
	"github.com/node-optimizer/node-optimizer/internal/state"
	"github.com/node-optimizer/node-optimizer/optimizer"
	"github.com/node-optimizer/node-optimizer/providers"
)

// call takes the last look, writes the last step down, and sends it. If it
// leaves the entry in the phase Calling, the step may have gone out, whatever the error.
func (s *Session) call(ctx context.Context, entry *state.Entry, order string) error {
	node, err := s.liveNode(ctx, entry)
	if err != nil {
		return err
	}
	call, err := s.describeCall(ctx, entry, node, order)
	if err != nil {
		return err
	}
	before := entry.Phase
	retract := func(cause error) error {
		entry.Phase, entry.Call = before, nil
		// Unless the journal says so too, a later run would take an uncordoned node for one that is going.
		if err := s.save(); err != nil {
			entry.Phase, entry.Call = state.Calling, call
			return errors.Join(cause, err)
		}
		return cause
	}
	entry.Phase, entry.Call = state.Calling, call
	if err := s.save(); err != nil {
		return retract(err)
	}
	sending, cancel := s.whileValid(ctx, call.Expires)
	defer cancel()
	if before == state.Draining {
		err = s.checkPause(entry)
	}
	if err == nil {
		err = s.drainer.Verify(ctx, entry.Node, entry.UID)
	}
	if err = errors.Join(err, state.CheckLease(ctx), sending.Err()); err != nil {
		return retract(err)
	}
	if err = s.send(sending, entry); errors.Is(err, providers.ErrRefused) {
		return retract(s.whyRefused(ctx, call, err))
	}
	if err == nil && call.VM != nil && call.Deadline.After(call.Expires) {
		// An accepted call is not lost, but the cloud may queue it for a while.
		call.Expires = call.Deadline
		err = s.save()
	}
	return err
}

// whileValid bounds the sending of a call. Half of its expiry is for that, and
// the rest for its effect to show and for clocks to differ.
func (s *Session) whileValid(ctx context.Context, expires time.Time) (context.Context, context.CancelFunc) {
	return context.WithDeadline(ctx, expires.Add(-s.Limits.CallExpiry/2))
}

// whyRefused tells a VM that went by itself, as a preempted one does, from a failure.
func (s *Session) whyRefused(ctx context.Context, call *state.Call, refusal error) error {
	if now, err := s.provider.Inspect(ctx, *call.VM); err == nil && now != cluster.VMRunning {
		return fmt.Errorf("%w: %w", drain.ErrChanged, refusal)
	}
	return refusal
}

func (s *Session) describeCall(ctx context.Context, entry *state.Entry, node *corev1.Node, order string) (call *state.Call, err error) {
	call = &state.Call{Step: s.lastStep(entry), Token: uuid.NewString()}
	patience := s.Limits.Cloud
	switch call.Step {
	case state.Maintain:
		maintenance, err := s.maintenance(entry)
		if err != nil {
			return nil, err
		}
		if call.Order, err = maintenance.Order(node, order); err != nil {
			return nil, err
		}
		patience = s.Limits.Join
	case state.HandOver:
		patience = s.Limits.HandOver
	case state.RemoveVM, state.StopVM, state.RecreateVM:
		if err := s.nameVM(ctx, entry, node, call); err != nil {
			return nil, err
		}
	case state.DeleteNode, state.KeepCordon:
	}
	now := time.Now()
	call.Expires, call.Deadline = now.Add(s.Limits.CallExpiry), now.Add(patience)
	return call, nil
}

func (s *Session) lastStep(entry *state.Entry) state.Step {
	switch {
	case entry.Operation == cluster.Drain:
		return state.KeepCordon
	case !entry.Operation.EndsVM():
		return state.Maintain
	case s.provider == nil && entry.Named:
		return state.DeleteNode
	case s.provider == nil:
		return state.HandOver
	case entry.Operation == cluster.Replace && entry.Addition == "":
		return state.RecreateVM
	case s.Policy.Termination == optimizer.TerminationStop && !entry.Surplus:
		return state.StopVM
	}
	return state.RemoveVM
}

// nameVM reads the cloud once more, and records the very VM that is to end.
func (s *Session) nameVM(ctx context.Context, entry *state.Entry, node *corev1.Node, call *state.Call) error {
	cloud, err := s.provider.Observe(ctx)
	if err != nil {
		return err
	}
	pool, group, vm := cloud.Find(node.Spec.ProviderID)
	switch {
	case vm == nil && entry.Named && !cluster.NodeReady(node) && call.Step != state.RecreateVM:
		call.Step = state.DeleteNode // The Node has outlived its VM.
		return nil
	case vm == nil || vm.State == cluster.VMLeaving || entry.VM != "" && vm.ID != entry.VM:
		return fmt.Errorf("%w: the VM that was planned for has gone or is going by itself", drain.ErrChanged)
	case cloud.Busy != "":
		return fmt.Errorf("%w: %s", drain.ErrChanged, cloud.Busy)
	case pool.Busy != "" && cluster.NodeReady(node):
		return fmt.Errorf("%w: pool %s: %s", drain.ErrChanged, pool.Name, pool.Busy)
	case call.Step != state.RecreateVM && !pool.CanShrink(group):
		return fmt.Errorf("%w: pool %s is now at its minimum", drain.ErrChanged, pool.Name)
	}
	call.VM = vm
	if call.Step == state.RecreateVM {
		call.Members, call.Boot = memberIDs(group), bootOf(node)
	}
	return nil
}

func memberIDs(group *cluster.Group) []string {
	ids := make([]string, len(group.VMs))
	for i, vm := range group.VMs {
		ids[i] = vm.ID
	}
	return ids
}

func (s *Session) send(ctx context.Context, entry *state.Entry) error {
	call := entry.Call
	switch call.Step {
	case state.RemoveVM:
		s.Note(entry.Node, "removing", "VM "+call.VM.ProviderID)
		return s.provider.Remove(ctx, *call.VM, call.Token)
	case state.StopVM:
		s.Note(entry.Node, "stopping", "VM "+call.VM.ProviderID)
		return s.provider.Stop(ctx, *call.VM, call.Token)
	case state.RecreateVM:
		s.Note(entry.Node, "replacing", "VM "+call.VM.ProviderID)
		return s.provider.Replace(ctx, *call.VM, call.Token)
	case state.DeleteNode:
		s.Note(entry.Node, "removing", "the Node object")
		return s.deleteNode(ctx, entry)
	case state.Maintain:
		s.Note(entry.Node, "starting", "the "+string(entry.Operation))
		return s.Maintenance[entry.Operation].Start(ctx, entry.Node, call.Order)
	case state.KeepCordon, state.HandOver:
	}
	return nil
}
