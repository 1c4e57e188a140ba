package run

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"time"

	"github.com/node-optimizer/node-optimizer/cluster"
	"github.com/node-optimizer/node-optimizer/drain"
	"github.com/node-optimizer/node-optimizer/internal/state"
)

// errStillLeaving is a VM that the cloud is taking its time to end. It holds up no other work.
var errStillLeaving = errors.New("the cloud is still ending the VM (--end-timeout)")

// effect is what a look at a last step shows.
type effect int

const (
	noEffect effect = iota
	underWay
	complete
)

// awaitCall settles a last step by looking, and moves the entry on to Finishing
// or back to Emptied; in that case it returns why. With an error the entry stays as it is.
func (s *Session) awaitCall(ctx context.Context, entry *state.Entry, sendError error) (cause, err error) {
	call := entry.Call
	if sendError != nil && !errors.Is(sendError, errLeftBehind) && ctx.Err() == nil {
		s.Note(entry.Node, "waiting", "to see whether the call went through: "+sendError.Error())
	}
	var seen effect
	resumed := false
	err = poll(ctx, func() (bool, error) {
		// The clock is read first: only a look that began after the expiry proves that the call was lost.
		asked := time.Now()
		var unknown error
		seen, cause, unknown = s.look(ctx, entry)
		expired, overdue := asked.After(call.Expires), asked.After(call.Expires) && asked.After(call.Deadline)
		switch {
		case unknown != nil && (overdue || isDenied(unknown)):
			return false, fmt.Errorf("cannot tell whether the call went through: %w", unknown)
		case unknown != nil:
			return false, nil
		case seen == underWay && call.Step == state.StopVM && expired && sendError != nil && (!resumed || !overdue):
			// A stop on EKS takes two calls, and this one was cut short.
			resumed, sendError = true, s.sendAgain(ctx, entry)
			return false, nil
		case seen == underWay && overdue:
			cause, unknown = s.overdue(ctx, entry)
			return true, unknown
		}
		return cause != nil || seen == complete || seen == noEffect && expired, nil
	})
	if err != nil {
		return nil, err
	}
	if seen == complete && cause == nil {
		entry.Phase = state.Finishing
		if addition := s.state.Addition(entry.Addition); addition != nil {
			addition.Used = true
		}
		return nil, s.save()
	}
	if err := s.cleanUpHost(entry); err != nil {
		return nil, err
	}
	entry.Phase, entry.Call = state.Emptied, nil
	if err := s.save(); err != nil {
		entry.Phase, entry.Call = state.Calling, call
		return nil, err
	}
	return cmp.Or(cause, sendError, errors.New("the call was accepted, but had no effect")), nil
}

// look reads the effect of the entry's last step. cause is set if the step has failed for good.
func (s *Session) look(ctx context.Context, entry *state.Entry) (seen effect, cause, err error) {
	call := entry.Call
	switch call.Step {
	case state.KeepCordon, state.HandOver:
		return complete, nil, nil
	case state.DeleteNode:
		if _, err = s.liveNode(ctx, entry); errors.Is(err, drain.ErrNodeGone) {
			return complete, nil, nil
		}
		return noEffect, nil, err
	case state.Maintain:
		return s.lookAtHost(ctx, entry)
	case state.RemoveVM, state.StopVM, state.RecreateVM:
	}
	switch now, err := s.provider.Inspect(ctx, *call.VM); {
	case err != nil:
		return noEffect, nil, err
	case now == cluster.VMGone, now == cluster.VMStopped && call.Step == state.StopVM:
		return complete, nil, nil
	case now == call.VM.State:
		return noEffect, nil, nil
	}
	return underWay, nil, nil
}

func (s *Session) lookAtHost(ctx context.Context, entry *state.Entry) (seen effect, cause, err error) {
	if _, err := s.liveNode(ctx, entry); errors.Is(err, drain.ErrNodeGone) {
		return noEffect, err, nil
	}
	started, done, failure, err := s.Maintenance[entry.Operation].Check(ctx, entry.Node, entry.Call.Order)
	switch {
	case err != nil:
		return noEffect, nil, err
	case failure != "":
		return noEffect, errors.New(failure), nil
	case done:
		return complete, nil, nil
	case started:
		return underWay, nil, nil
	}
	return noEffect, nil, nil
}

// overdue decides about a step that is past its deadline. A host that is up has
// failed and is given back; one that is down stays in the journal, which stops the series.
func (s *Session) overdue(ctx context.Context, entry *state.Entry) (cause, err error) {
	if entry.Call.Step != state.Maintain {
		return nil, errStillLeaving
	}
	node, err := s.liveNode(ctx, entry)
	if err != nil {
		return nil, err
	}
	if cluster.NodeReady(node) {
		return fmt.Errorf("the %s did not finish in time (--join-timeout)", entry.Operation), nil
	}
	return nil, errors.New("the node did not come back (--join-timeout); it stays cordoned until it does, or until you remove it")
}

func (s *Session) sendAgain(ctx context.Context, entry *state.Entry) error {
	entry.Call.Expires = time.Now().Add(s.Limits.CallExpiry)
	sending, cancel := s.whileValid(ctx, entry.Call.Expires)
	defer cancel()
	if err := s.save(); err != nil {
		return err
	}
	if err := s.drainer.Verify(ctx, entry.Node, entry.UID); err != nil && !errors.Is(err, drain.ErrNodeGone) {
		return err
	}
	return s.send(sending, entry)
}

// poll asks until done. It is for what cannot be watched: clouds and hooks. The caller sets the deadline.
func poll(ctx context.Context, ask func() (done bool, err error)) error {
	for pause := 50 * time.Millisecond; ; pause = min(pause*5/4, 10*time.Second) {
		if done, err := ask(); done || err != nil {
			return err
		}
		select {
		case <-ctx.Done():
			return context.Cause(ctx)
		case <-time.After(pause):
		}
	}
}
