package run

import (
	"context"
	"errors"
	"slices"
	"time"

	"github.com/google/uuid"

	"github.com/node-optimizer/node-optimizer/cluster"
	"github.com/node-optimizer/node-optimizer/drain"
	"github.com/node-optimizer/node-optimizer/internal/state"
	"github.com/node-optimizer/node-optimizer/optimizer"
	"github.com/node-optimizer/node-optimizer/providers"
)

// takeBackTries is how many runs try to remove a surplus node before it is left to the usual rules.
const takeBackTries = 3

// settleAdditions keeps each added VM that took a node's place, and takes the others back.
func (s *Session) settleAdditions(ctx context.Context) (outcomes []Outcome, err error) {
	for _, addition := range slices.Clone(s.state.Additions) {
		if slices.ContainsFunc(s.state.Journal, func(e *state.Entry) bool { return e.Addition == addition.Token || e.Node == addition.Node }) {
			continue
		}
		var failure error
		if !addition.Used {
			if ctx.Err() != nil {
				s.Warn("a VM that was added to pool %s is not needed; the next run takes it back", addition.Pool)
				continue
			}
			var removed []Outcome
			removed, failure = s.takeBack(ctx, addition)
			outcomes = append(outcomes, removed...)
		}
		if failure != nil {
			if ctx.Err() == nil {
				addition.Tries++
			}
			if addition.Tries < takeBackTries || addition.Node == "" {
				s.Warn("pool %s has a VM too many, and the next run tries again to take it back: %v", addition.Pool, failure)
				continue
			}
			s.Warn("%s was added and is not needed, but stays: %v", addition.Node, failure)
		}
		if addition.Node != "" {
			if err := s.restore(addition.Node); err != nil {
				return outcomes, err
			}
		}
		s.state.CloseAddition(addition)
		if err := s.save(); err != nil {
			return outcomes, err
		}
	}
	return outcomes, nil
}

// takeBack returns a pool to its size before an addition.
func (s *Session) takeBack(ctx context.Context, addition *state.Addition) ([]Outcome, error) {
	if s.provider == nil {
		return nil, errNoCloud
	}
	waiting, cancel := context.WithTimeout(ctx, s.Limits.CallExpiry+s.Limits.Cloud)
	defer cancel()
	// A Withdraw that was cut short may have left the group on hold, and only another lifts that.
	owed, withdrawn, joined, failures := addition.Withdrawing, false, false, 0
	step := func() (done bool, err error) {
		expired := time.Now().After(addition.Expires)
		vm, err := s.provider.Added(waiting, intent(addition))
		switch {
		case err != nil && !errors.Is(err, providers.ErrNoCapacity):
			return false, err
		case vm == nil && withdrawn:
			return true, nil
		case vm != nil && vm.State == cluster.VMLeaving, !expired && (vm == nil || addition.Withdrawing):
			return false, nil
		case vm == nil || vm.State == cluster.VMStarting || owed:
			err := s.withdraw(waiting, addition, func(ctx context.Context) error { return s.provider.Withdraw(ctx, intent(addition)) })
			withdrawn, owed = err == nil, owed && err != nil && !errors.Is(err, providers.ErrRefused)
			return false, err
		}
		node, err := s.nodeOf(waiting, vm.ProviderID)
		if joined = node != nil; joined {
			addition.Node = node.Name
		}
		if joined || err != nil {
			return joined, err
		}
		err = s.withdraw(waiting, addition, func(ctx context.Context) error { return s.provider.Remove(ctx, *vm, uuid.NewString()) })
		withdrawn = err == nil
		return false, err
	}
	err := poll(waiting, func() (bool, error) {
		done, err := step()
		if err != nil && failures < takeBackTries {
			failures++
			return false, nil
		}
		return done, err
	})
	if err != nil || !joined {
		return nil, err
	}
	return s.removeSurplus(ctx, addition)
}

// withdraw sends a call that takes back a VM without a Node, or the order for one. Like a last step, it is journalled first.
func (s *Session) withdraw(ctx context.Context, addition *state.Addition, send func(context.Context) error) error {
	addition.Withdrawing, addition.Expires = true, time.Now().Add(s.Limits.CallExpiry)
	sending, cancel := s.whileValid(ctx, addition.Expires)
	defer cancel()
	if err := s.save(); err != nil {
		return err
	}
	s.Note("", "withdrawing", "the VM that was added to pool "+addition.Pool)
	err := send(sending)
	if errors.Is(err, providers.ErrRefused) {
		addition.Expires = time.Time{}
	}
	return err
}

// removeSurplus removes an added node like any other, since pods may have come to it.
func (s *Session) removeSurplus(ctx context.Context, addition *state.Addition) ([]Outcome, error) {
	if err := s.restore(addition.Node); err != nil {
		return nil, err
	}
	snapshot, err := s.Observe(ctx)
	if err != nil {
		return nil, err
	}
	if findNode(snapshot.Nodes, addition.Node) == nil {
		return nil, drain.ErrNodeGone
	}
	plan := optimizer.ForNamed(snapshot, s.Policy, s.now(snapshot), cluster.Remove, []string{addition.Node})
	if len(plan.Actions) == 0 {
		return nil, refusal(plan.Kept)
	}
	outcomes, err := s.runBatch(ctx, snapshot, plan.Actions, "")
	if err == nil && outcomes[0].Status != Done {
		err = errors.New(outcomes[0].Message)
	}
	return outcomes, err
}
