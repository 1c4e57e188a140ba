package run

import (
	"context"
	"errors"
	"fmt"
	"time"

	corev1 "k8s.io/api/core/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/node-optimizer/node-optimizer/cluster"
	"github.com/node-optimizer/node-optimizer/drain"
	"github.com/node-optimizer/node-optimizer/internal/state"
)

// errNotStarted gives back a node that did nothing wrong.
var errNotStarted = errors.New("the run stopped before this node's turn")

// process takes a cordoned, rechecked node up to and including its last step.
func (s *Session) process(ctx context.Context, t *task, order string) error {
	moves := make([]drain.Move, len(t.Moves))
	for i, move := range t.Moves {
		moves[i] = drain.Move{Pod: move.Pod, UID: move.PodUID, Method: move.Method, Gap: move.Gap, Tight: move.Tight}
	}
	if err := s.drainer.Empty(ctx, t.Node, t.NodeUID, moves); err != nil {
		return err
	}
	s.Note(t.Node, "drained", "no pod is left to move")
	if t.entry.Operation != cluster.Drain {
		if err := s.drainer.Retire(ctx, t.Node, t.NodeUID); err != nil {
			return err
		}
	}
	if len(t.entry.Hooks) > 0 {
		// A hook's step may be final, so it gets the same last look as the cloud call.
		if err := s.drainer.Verify(ctx, t.Node, t.NodeUID); err != nil {
			return err
		}
		t.entry.Phase = state.Emptied
		if err := s.save(); err != nil {
			return err
		}
		if err := s.checkPause(t.entry); err != nil {
			return err
		}
		if err := s.askHooks(ctx, t.entry, drain.Hook.Drained); err != nil {
			return err
		}
	}
	return s.call(ctx, t.entry, order)
}

// conclude brings an entry to its end from whatever phase it is in, in the run
// that made it or a later one. cause is why work on it stopped, if it did.
// The error is set if the node failed or its entry has to stay.
func (s *Session) conclude(ctx context.Context, entry *state.Entry, cause error) (Outcome, error) {
	outcome := Outcome{Node: entry.Node, Pool: entry.Pool, Action: entry.Operation, Status: Done}
	err := s.resolve(ctx, entry, cause, &outcome)
	if err != nil {
		outcome.Status, outcome.Message = Unfinished, err.Error()
	} else if entry.Phase != state.HandedOver || outcome.Status != Done {
		s.state.Close(entry)
		err = s.save()
	}
	if err == nil && outcome.Status == Failed {
		err = errors.New(outcome.Message)
	}
	s.announce(entry, &outcome)
	if err != nil && !errors.Is(err, errStillLeaving) {
		return outcome, fmt.Errorf("%s %s: %w", entry.Operation, entry.Node, err)
	}
	return outcome, nil
}

// resolve fills in the outcome, or fails if the entry must stay in the journal.
func (s *Session) resolve(ctx context.Context, entry *state.Entry, cause error, outcome *Outcome) error {
	for again := false; ; again = true {
		if entry.Phase == state.Calling {
			var err error
			if cause, err = s.awaitCall(ctx, entry, cause); err != nil {
				return err
			}
		}
		if entry.Phase == state.Finishing || entry.Phase == state.HandedOver && cause == nil {
			return s.finish(ctx, entry, outcome)
		}
		err := s.giveBack(entry)
		if err == nil {
			s.judge(ctx, entry, cause, outcome)
			return nil
		}
		if again || !errors.Is(err, drain.ErrIrreversible) {
			return fmt.Errorf("%w, and it could not be given back: %w", cause, err)
		}
		s.Note(entry.Node, "finishing", err.Error())
		cause = s.pressOn(ctx, entry)
	}
}

// pressOn repeats the steps after the drain, for a node that cannot be given back.
func (s *Session) pressOn(ctx context.Context, entry *state.Entry) error {
	if err := s.askHooks(ctx, entry, drain.Hook.Before); err != nil {
		return err
	}
	if err := s.askHooks(ctx, entry, drain.Hook.Drained); err != nil {
		return err
	}
	return s.call(ctx, entry, "")
}

// giveBack undoes our work on a node. While it is still draining, its pods come
// first. Later, the hooks are asked first whether there is a way back.
func (s *Session) giveBack(entry *state.Entry) error {
	ctx := s.undoing
	if entry.Phase == state.Draining {
		err := s.restore(entry.Node)
		if node, unread := s.liveNode(ctx, entry); err != nil && unread == nil && node.Annotations[cluster.AnnotationClaim] == "" {
			// Only a released pod is left. It bears its own mark, and every run tries it again.
			s.Warn("marks of ours remain on %s: %v", entry.Node, err)
			err = nil
		}
		return errors.Join(err, s.undoHooks(ctx, entry))
	}
	if err := s.undoHooks(ctx, entry); err != nil {
		return err
	}
	return s.restore(entry.Node)
}

func (s *Session) restore(node string) error { return s.drainer.Restore(s.undoing, node) }

// judge says whose fault it is that a node was given back, and backs it off if it is the node's.
func (s *Session) judge(ctx context.Context, entry *state.Entry, cause error, outcome *Outcome) {
	outcome.Status, outcome.Message = GivenBack, Explain(cause).Error()
	switch {
	case errors.Is(cause, drain.ErrNodeGone):
		outcome.Status = Gone
	case errors.Is(cause, errNotStarted), errors.Is(cause, errLeftBehind), errors.Is(cause, drain.ErrChanged):
	case errors.Is(cause, drain.ErrUncordoned), errors.Is(cause, errNotTaken):
		s.state.BackOff(entry.Node, outcome.Message, time.Now(), s.Limits.Backoff)
	case ctx.Err() != nil:
		outcome.Message = "the run was stopped: " + context.Cause(ctx).Error()
		if errors.Is(context.Cause(ctx), errDeadline) {
			// A drain that never fits in a run must not be begun by every run.
			s.state.BackOff(entry.Node, outcome.Message, time.Now(), s.Limits.Backoff)
		}
	default:
		outcome.Status = Failed
		s.state.BackOff(entry.Node, outcome.Message, time.Now(), s.Limits.Backoff)
	}
}

// liveNode reads the entry's node. Only NotFound or another UID counts as gone.
func (s *Session) liveNode(ctx context.Context, entry *state.Entry) (node *corev1.Node, err error) {
	err = state.Retry(ctx, func() error {
		node, err = s.Client.CoreV1().Nodes().Get(ctx, entry.Node, metav1.GetOptions{})
		if apierrors.IsNotFound(err) {
			node, err = nil, nil
		}
		return err
	})
	if err != nil {
		return nil, fmt.Errorf("read node %s: %w", entry.Node, err)
	}
	if node == nil || node.UID != entry.UID {
		return nil, drain.ErrNodeGone
	}
	return node, nil
}

// deleteNode deletes the entry's Node, and no other of its name.
func (s *Session) deleteNode(ctx context.Context, entry *state.Entry) error {
	return state.Retry(ctx, func() error {
		err := s.Client.CoreV1().Nodes().Delete(ctx, entry.Node, *metav1.NewPreconditionDeleteOptions(string(entry.UID)))
		if apierrors.IsNotFound(err) || apierrors.IsConflict(err) {
			return nil
		}
		return err
	})
}
