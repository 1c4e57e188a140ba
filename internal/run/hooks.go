package run

import (
	"context"
	"errors"
	"fmt"
	"maps"
	"slices"
	"time"

	"golang.org/x/sync/errgroup"
	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/node-optimizer/node-optimizer/cluster"
	"github.com/node-optimizer/node-optimizer/drain"
	"github.com/node-optimizer/node-optimizer/internal/state"
	"github.com/node-optimizer/node-optimizer/optimizer"
)

type hookStep func(drain.Hook, context.Context, drain.Target) (drain.Verdict, error)

// hookRounds bounds how often a plan is made anew because hooks objected to its nodes.
const hookRounds = 10

// planWithHooks asks the hooks about the nodes that a plan picks, not about every node, and plans again if they object.
func (s *Session) planWithHooks(ctx context.Context, snapshot *cluster.Snapshot, makePlan func() *optimizer.Plan) *optimizer.Plan {
	asked := map[string]bool{}
	for round := 1; ; round++ {
		plan := makePlan()
		objections := make([][]cluster.Objection, len(plan.Actions))
		var asking errgroup.Group
		asking.SetLimit(8)
		for i, action := range plan.Actions {
			if len(s.Hooks) > 0 && !asked[action.Node] {
				asked[action.Node] = true
				asking.Go(func() error {
					objections[i] = s.objections(ctx, drain.Target{Node: findNode(snapshot.Nodes, action.Node), Operation: action.Action})
					return nil
				})
			}
		}
		_ = asking.Wait() // A hook's error is an objection.
		found := slices.Concat(objections...)
		if len(found) == 0 {
			return plan
		}
		if round == hookRounds {
			for _, node := range snapshot.Nodes {
				if !asked[node.Name] {
					found = append(found, cluster.Objection{Node: node.Name, Hook: found[0].Hook, Reason: "not asked, after objecting to so many other nodes"})
				}
			}
		}
		snapshot.Facts.Objections = append(snapshot.Facts.Objections, found...)
	}
}

func (s *Session) objections(ctx context.Context, target drain.Target) (objections []cluster.Objection) {
	for _, hook := range s.Hooks {
		// A real run waits later, once the node is its next.
		if _, _, err := s.consult(ctx, hook, target, false); err != nil && (s.job.DryRun || s.job.scheduled || !errors.Is(err, errHookWaits)) {
			objections = append(objections, cluster.Objection{Node: target.Node.Name, Hook: hook.Name(), Reason: err.Error()})
		}
	}
	return objections
}

var (
	errHookWaits   = errors.New("asks to wait")
	errHookRefuses = errors.New("refuses")
)

// consult asks a hook the questions that change nothing.
func (s *Session) consult(ctx context.Context, hook drain.Hook, target drain.Target, patient bool) (applies bool, memo string, err error) {
	if applies, err = hook.Applies(ctx, target); err != nil || !applies {
		return false, "", err
	}
	if _, err = s.askHook(ctx, hook, drain.Hook.Healthy, target, patient); err != nil {
		return true, "", err
	}
	verdict, err := s.askHook(ctx, hook, drain.Hook.MayDrain, target, patient)
	return true, verdict.Memo, err
}

// prepare journals the hooks that take part in a node's drain, and runs their
// Before. It reports whether it did so, which it does once for an entry.
func (s *Session) prepare(ctx context.Context, entry *state.Entry, node *corev1.Node) (bool, error) {
	if entry.Hooks != nil {
		return false, nil
	}
	memos := map[string]string{}
	for _, hook := range s.Hooks {
		applies, memo, err := s.consult(ctx, hook, drain.Target{Node: node, Operation: entry.Operation}, true)
		if errors.Is(err, errHookRefuses) {
			return false, fmt.Errorf("%w: hook %s %w", drain.ErrChanged, hook.Name(), err)
		} else if err != nil {
			return false, fmt.Errorf("hook %s: %w", hook.Name(), err)
		}
		if applies {
			memos[hook.Name()] = memo
		}
	}
	if len(memos) == 0 {
		return false, nil
	}
	entry.Hooks, entry.ProviderID = memos, node.Spec.ProviderID
	if err := s.save(); err != nil {
		return false, err
	}
	return true, s.askHooks(ctx, entry, drain.Hook.Before)
}

// askHooks takes the entry's hooks through one step, in order.
func (s *Session) askHooks(ctx context.Context, entry *state.Entry, step hookStep) error {
	hooks, target, err := s.hooksOf(ctx, entry)
	if err != nil {
		return err
	}
	for _, hook := range hooks {
		target.Memo = entry.Hooks[hook.Name()]
		if _, err := s.askHook(ctx, hook, step, target, true); err != nil {
			return fmt.Errorf("hook %s: %w", hook.Name(), err)
		}
	}
	return nil
}

// undoHooks goes backwards, and on past a hook that fails, but not past one that cannot be undone.
func (s *Session) undoHooks(ctx context.Context, entry *state.Entry) error {
	hooks, target, failures := s.hooksOf(ctx, entry)
	for _, hook := range slices.Backward(hooks) {
		target.Memo = entry.Hooks[hook.Name()]
		if _, err := s.askHook(ctx, hook, drain.Hook.Undo, target, true); err != nil {
			failures = errors.Join(failures, fmt.Errorf("hook %s: %w", hook.Name(), err))
		}
		if errors.Is(failures, drain.ErrIrreversible) {
			break
		}
	}
	return failures
}

func (s *Session) hooksOf(ctx context.Context, entry *state.Entry) (hooks []drain.Hook, target drain.Target, err error) {
	if len(entry.Hooks) == 0 {
		return nil, target, nil
	}
	node, err := s.liveNode(ctx, entry)
	if errors.Is(err, drain.ErrNodeGone) {
		node = &corev1.Node{ObjectMeta: metav1.ObjectMeta{Name: entry.Node, UID: entry.UID}, Spec: corev1.NodeSpec{ProviderID: entry.ProviderID}}
	} else if err != nil {
		return nil, target, err
	}
	missing := maps.Clone(entry.Hooks)
	for _, hook := range s.Hooks {
		if _, involved := missing[hook.Name()]; involved {
			hooks = append(hooks, hook)
			delete(missing, hook.Name())
		}
	}
	target = drain.Target{Node: node, Operation: entry.Operation}
	if len(missing) > 0 {
		return hooks, target, fmt.Errorf("the hooks %v took part, but this run is not set up with them", slices.Sorted(maps.Keys(missing)))
	}
	return hooks, target, nil
}

// askHook returns an error for anything but Go. If patient, it asks again while the answer is Wait.
func (s *Session) askHook(ctx context.Context, hook drain.Hook, step hookStep, target drain.Target, patient bool) (verdict drain.Verdict, err error) {
	ctx, cancel := context.WithTimeoutCause(ctx, s.Limits.Hook, fmt.Errorf("not done within %s (--hook-timeout)", s.Limits.Hook))
	defer cancel()
	told, toldAt := "", time.Time{}
	err = poll(ctx, func() (bool, error) {
		switch verdict, err = step(hook, ctx, target); {
		case err != nil || verdict.Answer == drain.Go:
			return true, err
		case verdict.Answer != drain.Wait:
			return true, fmt.Errorf("%w: %s", errHookRefuses, verdict.Reason)
		case !patient:
			return true, fmt.Errorf("%w: %s", errHookWaits, verdict.Reason)
		}
		if verdict.Reason != told && time.Since(toldAt) > time.Second {
			told, toldAt = verdict.Reason, time.Now()
			s.Note(target.Node.Name, "waiting", "for hook "+hook.Name()+": "+told)
		}
		return false, nil
	})
	if err != nil && ctx.Err() != nil && told != "" {
		err = fmt.Errorf("%w; it last said: %s", context.Cause(ctx), told)
	}
	return verdict, err
}
