package run

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"time"

	"github.com/google/uuid"

	"github.com/node-optimizer/node-optimizer/cluster"
	"github.com/node-optimizer/node-optimizer/drain"
	"github.com/node-optimizer/node-optimizer/internal/state"
	"github.com/node-optimizer/node-optimizer/optimizer"
	"github.com/node-optimizer/node-optimizer/providers"
)

// addNodeFor adds the node that a task needs first, if any, and waits until it serves.
func (b *batch) addNodeFor(ctx context.Context, t *task) error {
	wanted := t.NewNode
	if wanted == nil {
		return nil
	}
	if err := b.checkPause(t.entry); err != nil {
		return err
	}
	cloud, err := b.provider.Observe(ctx)
	if err != nil {
		return err
	}
	pool, group := findGroup(cloud, wanted.Group)
	switch {
	case group == nil:
		return fmt.Errorf("%w: group %s of pool %s is gone", drain.ErrChanged, wanted.Group, wanted.Pool)
	case pool.Busy != "":
		return fmt.Errorf("%w: pool %s: %s", drain.ErrChanged, pool.Name, pool.Busy)
	case !pool.CanGrow(group):
		return fmt.Errorf("%w: pool %s is now at its maximum", drain.ErrChanged, pool.Name)
	}
	addition := &state.Addition{
		Token: uuid.NewString(), Pool: pool.Name, Group: group.ID, Zone: wanted.Zone,
		SizeBefore: group.Size, Members: memberIDs(group), Expires: time.Now().Add(b.Limits.CallExpiry),
	}
	b.state.Additions = append(b.state.Additions, addition)
	b.state.Grew(pool.Name)
	if err := b.add(ctx, t.Node, addition); err != nil {
		return fmt.Errorf("add a node to pool %s: %w", pool.Name, err)
	}
	for _, other := range b.waiting {
		if other.NewNode != nil && other.NewNode.Name == wanted.Name {
			other.NewNode, other.Surged, other.entry.Addition = nil, true, addition.Token
		}
	}
	return b.save()
}

func (s *Session) add(ctx context.Context, oldNode string, addition *state.Addition) error {
	sending, cancel := context.WithTimeout(ctx, s.Limits.CallExpiry/2)
	defer cancel()
	if err := errors.Join(s.save(), state.CheckLease(ctx), sending.Err()); err != nil {
		s.state.CloseAddition(addition)
		return err
	}
	s.Note(oldNode, "adding", fmt.Sprintf("a VM to pool %s in %s first", addition.Pool, addition.Zone))
	doubt := s.provider.Add(sending, intent(addition))
	if errors.Is(doubt, providers.ErrRefused) {
		s.state.CloseAddition(addition)
		return doubt
	}
	if doubt == nil {
		addition.Expires = time.Time{}
	}
	err := s.awaitJoin(ctx, time.Now().Add(s.Limits.Join), func() (bool, error) {
		expired := time.Now().After(addition.Expires)
		vm, err := s.provider.Added(ctx, intent(addition))
		if vm == nil {
			return err == nil && doubt != nil && expired, err
		}
		addition.VM, addition.Expires = vm, time.Time{}
		node, err := s.nodeOf(ctx, vm.ProviderID)
		if node == nil || vm.State != cluster.VMRunning {
			return false, err
		}
		if addition.Node == "" {
			if err := s.drainer.Protect(ctx, node.Name, node.UID); err != nil {
				return false, err
			}
			addition.Node = node.Name
		}
		return s.serves(ctx, node)
	})
	if err != nil {
		return err
	}
	if addition.VM == nil {
		return doubt
	}
	s.Note(oldNode, "added", addition.Node+" is Ready")
	return nil
}

func intent(addition *state.Addition) providers.Addition {
	return providers.Addition{
		Group: addition.Group, Zone: addition.Zone, Token: addition.Token,
		SizeBefore: addition.SizeBefore, Members: addition.Members,
	}
}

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
	ctx, cancel := context.WithTimeout(ctx, s.Limits.CallExpiry+s.Limits.Cloud)
	defer cancel()
	joined, withdrawn := false, false
	err := poll(ctx, func() (bool, error) {
		expired := time.Now().After(addition.Expires)
		vm, now, err := s.findAdded(ctx, addition)
		if err != nil {
			return false, err
		}
		if now == cluster.VMRunning {
			node, err := s.nodeOf(ctx, vm.ProviderID)
			if joined = node != nil; joined || err != nil {
				if joined {
					addition.Node = node.Name
				}
				return true, err
			}
		}
		if now == cluster.VMGone && (withdrawn && expired || addition.VM != nil) {
			return true, nil
		}
		if !expired || now == cluster.VMLeaving {
			return false, nil
		}
		withdrawn = true
		return false, s.withdraw(ctx, addition, vm, now)
	})
	if err != nil || !joined {
		return nil, err
	}
	return s.removeSurplus(ctx, addition)
}

// findAdded returns an addition's VM, if there ever was one, and its state.
func (s *Session) findAdded(ctx context.Context, addition *state.Addition) (*cluster.VM, cluster.VMState, error) {
	if addition.VM == nil {
		vm, err := s.provider.Added(ctx, intent(addition))
		if vm == nil {
			if errors.Is(err, providers.ErrNoCapacity) {
				err = nil
			}
			return nil, cluster.VMGone, err
		}
		addition.VM = vm
	}
	now, err := s.provider.Inspect(ctx, *addition.VM)
	return addition.VM, now, err
}

// withdraw takes back a VM that has no Node, or the order for one. Like a last step, it is journalled first.
func (s *Session) withdraw(ctx context.Context, addition *state.Addition, vm *cluster.VM, now cluster.VMState) (err error) {
	addition.Expires = time.Now().Add(s.Limits.CallExpiry)
	sending, cancel := context.WithTimeout(ctx, s.Limits.CallExpiry/2)
	defer cancel()
	if err := s.save(); err != nil {
		return err
	}
	s.Note("", "withdrawing", "the VM that was added to pool "+addition.Pool)
	if now == cluster.VMRunning || now == cluster.VMStopped {
		err = s.provider.Remove(sending, *vm, uuid.NewString())
	} else {
		err = s.provider.Withdraw(sending, intent(addition))
	}
	if err == nil && vm == nil || errors.Is(err, providers.ErrRefused) {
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
	if err != nil || findNode(snapshot.Nodes, addition.Node) == nil {
		return nil, errors.Join(err, drain.ErrNodeGone)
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
