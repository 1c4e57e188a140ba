package run

import (
	"context"
	"errors"
	"fmt"
	"time"

	"github.com/google/uuid"

	"github.com/node-optimizer/node-optimizer/cluster"
	"github.com/node-optimizer/node-optimizer/drain"
	"github.com/node-optimizer/node-optimizer/internal/state"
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
	b.awaitCalm(ctx)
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
	b.changedPool = pool.Name
	for _, other := range b.waiting {
		if other.NewNode != nil && other.NewNode.Name == wanted.Name {
			other.NewNode, other.Surged, other.entry.Addition = nil, true, addition.Token
		}
	}
	return b.save()
}

func (s *Session) add(ctx context.Context, oldNode string, addition *state.Addition) error {
	sending, cancel := s.whileValid(ctx, addition.Expires)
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
		doubt, addition.Expires = nil, time.Time{}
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
	if doubt != nil {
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
