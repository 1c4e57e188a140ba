package run

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"time"

	"github.com/node-optimizer/node-optimizer/cluster"
	"github.com/node-optimizer/node-optimizer/drain"
	"github.com/node-optimizer/node-optimizer/internal/state"
	"github.com/node-optimizer/node-optimizer/optimizer"
)

// errPaused gives nodes back, like any other change of the cluster.
var errPaused = fmt.Errorf("%w: the optimizer was paused", drain.ErrChanged)

// task is an action with its entry in the journal.
type task struct {
	optimizer.Action
	entry *state.Entry
}

// batch is the nodes that are cordoned together and then taken in turn.
type batch struct {
	*Session
	waiting  []*task
	order    string
	outcomes []Outcome
	failure  error
	// changedPool is the pool whose size or VMs we changed last, until it has calmed down.
	changedPool string
}

// carryOut does the actions of one plan, and adds their outcomes to the result.
func (s *Session) carryOut(ctx context.Context, snapshot *cluster.Snapshot, actions []optimizer.Action, order string) ([]Outcome, error) {
	if len(actions) == 0 {
		return nil, nil
	}
	if err := s.checkCloud(ctx, snapshot.Nodes, actions); err != nil {
		return nil, err
	}
	outcomes, err := s.runBatch(ctx, snapshot, actions, order)
	s.result.Outcomes = append(s.result.Outcomes, outcomes...)
	settled, unsettled := s.settleAdditions(ctx)
	s.result.Outcomes = append(s.result.Outcomes, settled...)
	return outcomes, errors.Join(err, unsettled)
}

// runBatch stops at the first failure, and gives back the nodes that it has not got to.
func (s *Session) runBatch(ctx context.Context, snapshot *cluster.Snapshot, actions []optimizer.Action, order string) ([]Outcome, error) {
	b := &batch{Session: s, order: order}
	for _, action := range actions {
		if earlier := s.state.Entry(action.Node); earlier != nil {
			if err := s.supersede(ctx, earlier, action.Action); err != nil {
				return nil, err
			}
		}
	}
	for _, action := range actions {
		entry := &state.Entry{
			Node: action.Node, UID: action.NodeUID, Pool: action.Pool, Operation: action.Action,
			Phase: state.Draining, Named: action.Reason == optimizer.Named,
		}
		if cloud := snapshot.Facts.Cloud; cloud != nil {
			if _, _, vm := cloud.Find(findNode(snapshot.Nodes, action.Node).Spec.ProviderID); vm != nil {
				entry.VM = vm.ID
			}
		}
		if i := slices.IndexFunc(s.state.Additions, func(a *state.Addition) bool { return a.Node == action.Node }); i >= 0 && action.Action == cluster.Remove {
			entry.Surplus, entry.Addition = true, s.state.Additions[i].Token
		}
		s.state.Journal = append(s.state.Journal, entry)
		b.waiting = append(b.waiting, &task{Action: action, entry: entry})
	}
	b.failure = s.save()
	b.each(ctx, func(t *task) error { return b.addNodeFor(ctx, t) })
	b.each(ctx, func(t *task) error {
		if err := s.drainer.Cordon(ctx, t.Node, t.NodeUID); err != nil {
			return err
		}
		s.Note(t.Node, "cordoned", fmt.Sprintf("to %s it (%s)", t.Action.Action, t.Reason))
		s.events.onNode(t.entry, false, "Draining", fmt.Sprintf("Cordoned, to %s it (%s). %s", t.Action.Action, t.Reason, t.Detail))
		return nil
	})
	for len(b.waiting) > 0 && b.goesOn(ctx) {
		b.next(ctx)
	}
	for len(b.waiting) > 0 {
		b.end(ctx, b.waiting[0], errNotStarted)
	}
	return b.outcomes, b.failure
}

func (b *batch) goesOn(ctx context.Context) bool {
	if b.failure == nil {
		b.failure = context.Cause(ctx)
	}
	return b.failure == nil
}

// each does one step for every waiting task, and ends those for which it fails.
func (b *batch) each(ctx context.Context, step func(*task) error) {
	for _, t := range slices.Clone(b.waiting) {
		if !b.goesOn(ctx) {
			return
		}
		if err := step(t); err != nil {
			b.end(ctx, t, err)
		}
	}
}

// next looks again, and then does the first node. If any node no longer holds,
// it only gives those back, since that changes the proof for the others.
func (b *batch) next(ctx context.Context) {
	b.awaitCalm(ctx)
	snapshot, err := b.Observe(ctx)
	if err != nil {
		b.failure = err
		return
	}
	if !b.recheck(ctx, snapshot) {
		return
	}
	t := b.waiting[0]
	t.entry.PoolNodes = len(birthsByPool(snapshot)[t.Pool])
	changed, err := b.prepare(ctx, t.entry, findNode(snapshot.Nodes, t.Node))
	if err == nil && changed {
		// A hook may have taken long, so the proof is made once more.
		if snapshot, err = b.Observe(ctx); err == nil && !b.recheck(ctx, snapshot) {
			return
		}
	}
	if err == nil {
		err = b.process(ctx, t, b.order)
	}
	b.end(ctx, t, err)
}

// awaitCalm gives a pool that we have just changed a while to read as stable
// again, so that our own resize does not trip the gate for the next node.
func (b *batch) awaitCalm(ctx context.Context) {
	deadline := time.Now().Add(b.Limits.CallExpiry)
	// Whatever goes wrong here, the next look finds too.
	_ = poll(ctx, func() (bool, error) {
		if b.changedPool == "" || b.provider == nil || time.Now().After(deadline) {
			return true, nil
		}
		cloud, err := b.provider.Observe(ctx)
		return err != nil || !slices.ContainsFunc(cloud.Pools, func(p cluster.Pool) bool { return p.Name == b.changedPool && p.Busy != "" }), nil
	})
	b.changedPool = ""
}

// recheck proves the waiting tasks anew, and reports whether all of them hold.
func (b *batch) recheck(ctx context.Context, snapshot *cluster.Snapshot) bool {
	before := len(b.waiting)
	b.each(ctx, func(t *task) error {
		switch node := findNode(snapshot.Nodes, t.Node); {
		case node == nil || node.UID != t.NodeUID:
			return drain.ErrNodeGone
		case !node.Spec.Unschedulable:
			return drain.ErrUncordoned
		}
		return b.checkPause(t.entry)
	})
	if len(b.waiting) < before || !b.goesOn(ctx) {
		return false
	}
	var actions []optimizer.Action
	for _, t := range b.waiting {
		actions = append(actions, t.Action)
	}
	plan := optimizer.Recheck(snapshot, b.Policy, b.now(snapshot), actions)
	b.each(ctx, func(t *task) error {
		if i := slices.IndexFunc(plan.Actions, func(a optimizer.Action) bool { return a.Node == t.Node }); i >= 0 {
			t.Moves = plan.Actions[i].Moves
			return nil
		}
		var blockers []optimizer.Blocker
		if i := slices.IndexFunc(plan.Kept, func(k optimizer.Kept) bool { return k.Node == t.Node }); i >= 0 {
			blockers = plan.Kept[i].Blockers
		} else if plan.Skipped != nil {
			blockers = append(blockers, *plan.Skipped)
		}
		return fmt.Errorf("%w: %s", drain.ErrChanged, summary(blockers))
	})
	return len(b.waiting) == before && b.goesOn(ctx)
}

func (s *Session) checkPause(entry *state.Entry) error {
	if s.job.scheduled && !entry.Named && s.state.Paused != "" {
		return errPaused
	}
	return nil
}

// end takes a task off the list, and settles its entry.
func (b *batch) end(ctx context.Context, t *task, cause error) {
	b.waiting = slices.DeleteFunc(b.waiting, func(other *task) bool { return other == t })
	outcome, err := b.conclude(ctx, t.entry, cause)
	if outcome.Status == Done {
		outcome.Saving = t.Saving
		if t.entry.Call.VM != nil {
			b.changedPool = t.Pool
		}
	}
	b.outcomes = append(b.outcomes, outcome)
	if err != nil {
		b.failure = errors.Join(b.failure, err)
	}
}
