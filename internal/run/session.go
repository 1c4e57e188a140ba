package run

import (
	"context"
	"errors"
	"fmt"
	"os"
	"os/user"
	"slices"
	"sync"
	"time"

	"github.com/google/uuid"
	policyv1 "k8s.io/api/policy/v1"

	"github.com/node-optimizer/node-optimizer/cluster"
	"github.com/node-optimizer/node-optimizer/drain"
	"github.com/node-optimizer/node-optimizer/internal/state"
	"github.com/node-optimizer/node-optimizer/optimizer"
	"github.com/node-optimizer/node-optimizer/providers"
)

// undoGrace is how long undoing may go on once a run has been told to stop.
const undoGrace = 75 * time.Second

var errDeadline = errors.New("the run reached its deadline")

// Session is one run in progress.
type Session struct {
	*Runner
	job     Job
	result  *Result
	state   *state.State
	drainer drain.Drainer
	events  *recorder
	// undoing outlives the run's context by undoGrace, but not the Lease.
	undoing context.Context
	// planTime, if set, stands in for the clock in plans.
	planTime time.Time

	// leave is set if our own pod is to move after the run.
	leave *policyv1.Eviction

	provider  providers.Provider
	connected bool

	// mutex guards the timeline and moved, which drains write from many goroutines.
	mutex  sync.Mutex
	moved  map[string][]optimizer.Move
	surged map[string]bool
}

// Do carries out a job. The result is never nil, and holds what was done before any error.
func (r *Runner) Do(ctx context.Context, job Job) (*Result, error) {
	s := r.newSession(job)
	ctx, cancel := context.WithTimeoutCause(ctx, r.Limits.Run, fmt.Errorf("%w of %s (--timeout)", errDeadline, r.Limits.Run))
	defer cancel()
	var err error
	if job.DryRun {
		_, err = s.rehearse(ctx)
	} else {
		err = s.perform(ctx)
		s.moveOwnPod(ctx)
	}
	s.result.Finished = time.Now()
	if s.state != nil {
		s.result.Paused, s.result.SkipsInARow, s.result.FailuresInARow = s.state.Paused != "", s.state.SkipsInARow, s.state.FailuresInARow
	}
	if err = Explain(err); err != nil {
		s.result.Error = err.Error()
	}
	return s.result, err
}

// Look plans the main job on the live cluster and changes nothing. A zero now is the clock.
func (r *Runner) Look(ctx context.Context, now time.Time) (*cluster.Snapshot, *optimizer.Plan, error) {
	s := r.newSession(Optimize(true))
	s.planTime = now
	ctx, cancel := context.WithTimeout(ctx, r.Limits.Run)
	defer cancel()
	snapshot, err := s.rehearse(ctx)
	return snapshot, &s.result.Plan, Explain(err)
}

func (r *Runner) newSession(job Job) *Session {
	now := time.Now()
	s := &Session{Runner: r, job: job, drainer: r.Drainer, moved: map[string][]optimizer.Move{}, surged: map[string]bool{}, result: &Result{
		Plan:    optimizer.Plan{Version: 1, Time: now, Actions: []optimizer.Action{}, Kept: []optimizer.Kept{}, Nodes: []optimizer.Node{}},
		Command: job.Command, DryRun: job.DryRun, Started: now, Outcomes: []Outcome{},
	}}
	s.drainer.Progress = s.drained
	return s
}

// DryRun reports whether nothing may be changed.
func (s *Session) DryRun() bool { return s.job.DryRun }

// Warn adds a warning to the result.
func (s *Session) Warn(format string, args ...any) {
	if text := fmt.Sprintf(format, args...); !slices.Contains(s.result.Warnings, text) {
		s.result.Warnings = append(s.result.Warnings, text)
	}
}

// rehearse does the job without the Lease and without a write.
func (s *Session) rehearse(ctx context.Context) (snapshot *cluster.Snapshot, err error) {
	if s.state, err = s.Store.Load(ctx); isDenied(err) {
		s.Warn("pauses, back-offs and unfinished work are unknown: %v", Explain(err))
		s.state = state.New()
	} else if err != nil {
		return nil, err
	}
	for _, work := range unfinished(s.state) {
		s.Warn("%s of %s is under way or unfinished (%s); a real run settles that first", work.Action, work.Node, work.Phase)
	}
	if snapshot, err = s.Observe(ctx); err != nil || s.job.Work == nil {
		return snapshot, err
	}
	if err := s.checkNames(snapshot.Nodes); err != nil {
		return nil, err
	}
	return snapshot, s.job.Work(ctx, s, snapshot)
}

// perform does the job for real: preflight, Lease, recovery, work, history.
func (s *Session) perform(ctx context.Context) error {
	if err := s.preflight(ctx); err != nil {
		return err
	}
	holder := fmt.Sprintf("%s by %s (%.8s)", s.job.Command, Caller(), uuid.NewString())
	lease, held, err := s.Store.Acquire(ctx, holder, s.Limits.Lease, func(rival string) {
		s.Note("", "waiting", "for the Lease, held by "+rival)
	})
	if rival := (*state.HeldError)(nil); errors.As(err, &rival) && s.job.scheduled {
		s.result.Skipped = &optimizer.Blocker{Code: "lease-held", Message: err.Error(), Fix: "Nothing, unless that run should not be there."}
		s.state.SkipsInARow++ // For the result only: the state is the holder's to write.
		return nil
	} else if err != nil {
		return err
	}
	defer func() {
		last, cancel := context.WithTimeout(context.WithoutCancel(ctx), 5*time.Second)
		defer cancel()
		if err := lease.Release(last); err != nil {
			s.Log.WithError(err).Warn("the Lease was not released, and will lapse by itself")
		}
	}()

	working, stop := context.WithCancelCause(held)
	defer stop(nil)
	undoing, giveUp := context.WithCancel(held)
	defer giveUp()
	defer context.AfterFunc(ctx, func() {
		stop(context.Cause(ctx))
		time.AfterFunc(undoGrace, giveUp)
	})()
	s.undoing = undoing

	if s.state, err = s.Store.Open(working, holder); err != nil {
		return err
	}
	s.events = startRecorder(context.WithoutCancel(ctx), s.Client, s.Log)
	defer s.events.flush()
	if limit := s.Limits.Failures; limit > 0 && s.state.FailuresInARow >= limit && s.state.Paused == "" {
		s.state.FailuresInARow = 0 // Someone has resumed.
	}

	err = s.recoverAndWork(working)
	interrupted := err != nil && working.Err() != nil
	if interrupted && !errors.Is(err, context.Cause(working)) {
		err = fmt.Errorf("%w: %w", context.Cause(working), err)
	}
	if held.Err() != nil {
		return fmt.Errorf("%w; the next run settles what it left", context.Cause(held))
	}
	return errors.Join(err, s.record(err, interrupted))
}

func (s *Session) recoverAndWork(ctx context.Context) error {
	snapshot, err := s.recover(ctx)
	if err != nil || s.job.Work == nil {
		return err
	}
	if err := s.addFacts(ctx, snapshot); err != nil {
		return err
	}
	return s.job.Work(ctx, s, snapshot)
}

// record writes the run into the history, and pauses after too many failures.
func (s *Session) record(failure error, interrupted bool) error {
	line := state.Run{Command: s.job.Command, By: Caller(), Started: s.result.Started, Finished: time.Now()}
	failed := failure != nil && !interrupted
	for _, outcome := range slices.Concat(s.result.Recovered, s.result.Outcomes) {
		line.Nodes = append(line.Nodes, state.RunNode{Node: outcome.Node, Action: outcome.Action, Status: string(outcome.Status)})
	}
	if failure != nil {
		line.Error = Explain(failure).Error()
	}
	if s.result.Skipped != nil {
		line.Skipped = s.result.Skipped.Message
	}
	s.state.Record(line)
	if s.job.scheduled {
		s.count(failed)
	}
	var pausing error
	if limit := s.Limits.Failures; s.job.scheduled && failed && limit > 0 && s.state.FailuresInARow >= limit && s.state.Paused == "" {
		reason := fmt.Sprintf("paused after %d failed runs in a row, the last with: %s", s.state.FailuresInARow, line.Error)
		s.Note("", "paused", reason)
		pausing = s.Store.SetPaused(s.undoing, reason)
	}
	return errors.Join(pausing, s.save())
}

// count keeps the rows. Only a node done ends a row of failures: a run that
// finds nothing to do may merely have backed off every node that it failed on.
func (s *Session) count(failed bool) {
	if s.result.Skipped != nil {
		s.state.SkipsInARow++
	} else {
		s.state.SkipsInARow = 0
	}
	backedOff, _ := s.state.Holds(time.Now())
	done := slices.ContainsFunc(s.result.Outcomes, func(o Outcome) bool { return o.Status == Done })
	if failed {
		s.state.FailuresInARow++
	} else if done || s.result.Skipped == nil && len(backedOff) == 0 {
		s.state.FailuresInARow = 0
	}
}

// save writes the journal. It goes on after a signal, so that the journal stays true.
func (s *Session) save() error { return s.Store.Save(s.undoing, s.state) }

// Caller says who is running the program.
func Caller() string {
	host, _ := os.Hostname()
	if current, err := user.Current(); err == nil && os.Getenv("KUBERNETES_SERVICE_HOST") == "" {
		return current.Username + "@" + host
	}
	return host
}
