package run

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"time"

	corev1 "k8s.io/api/core/v1"

	"github.com/node-optimizer/node-optimizer/cluster"
	"github.com/node-optimizer/node-optimizer/drain"
	"github.com/node-optimizer/node-optimizer/internal/state"
)

var (
	errLeftBehind = errors.New("an earlier run ended in the middle of it")
	errNotTaken   = errors.New("no autoscaler removed the empty node in time (--hand-over-for)")
	errNoCloud    = errors.New("the work involves a VM, and this run has no cloud; check --provider and the credentials")
)

// recover settles what earlier runs left, and returns a picture of the cluster after that, without facts.
func (s *Session) recover(ctx context.Context) (*cluster.Snapshot, error) {
	var stuck []error
	if len(s.state.Journal)+len(s.state.Additions) > 0 {
		stuck = s.recoverJournal(ctx)
	}
	snapshot, err := s.readCluster(ctx)
	if err != nil {
		return nil, errors.Join(append(stuck, err)...)
	}
	if strays := s.strays(snapshot); len(strays) > 0 {
		for _, node := range strays {
			s.Note(node, "recovering", "marks of ours that the journal does not know")
			if err := s.restore(node); err != nil && s.job.undo {
				stuck = append(stuck, err)
			} else if err != nil {
				s.Warn("marks of ours remain on %s: %v", node, err)
			}
		}
		if snapshot, err = s.readCluster(ctx); err != nil {
			return nil, err
		}
	}
	if s.job.undo {
		stuck = append(stuck, s.markOwnNode(ctx, snapshot, ""))
		for _, work := range unfinished(s.state) {
			stuck = append(stuck, fmt.Errorf("%s %s is still unfinished; try again, or give up on it with --forget %[2]s", work.Action, work.Node))
		}
	}
	// A person may need to drain or remove nodes just because something is stuck.
	if operation := s.job.request.Operation; operation == cluster.Drain || operation.EndsVM() {
		for _, err := range stuck {
			s.Warn("earlier work is not settled: %v", err)
		}
		return snapshot, nil
	}
	return snapshot, errors.Join(stuck...)
}

func (s *Session) recoverJournal(ctx context.Context) (stuck []error) {
	nodes, cloudError := s.listNodes(ctx)
	if cloudError == nil {
		_, cloudError = s.connect(ctx, nodes)
	}
	// Nodes that only need giving back go first: the others may mean a wait for the cloud.
	entries := slices.Clone(s.state.Journal)
	slices.SortStableFunc(entries, func(a, b *state.Entry) int { return waits(a) - waits(b) })
	for _, entry := range entries {
		outcome, err := s.recoverEntry(ctx, entry, cloudError)
		if outcome != nil {
			s.result.Recovered = append(s.result.Recovered, *outcome)
		}
		if err != nil {
			stuck = append(stuck, err)
		}
	}
	s.state.Additions = slices.DeleteFunc(s.state.Additions, func(a *state.Addition) bool {
		return slices.Contains(s.job.forget, additionName(a))
	})
	settled, err := s.settleAdditions(ctx)
	s.result.Recovered = append(s.result.Recovered, settled...)
	if err != nil {
		stuck = append(stuck, err)
	}
	return stuck
}

func waits(entry *state.Entry) int {
	if entry.Phase == state.Draining {
		return 0
	}
	return 1
}

// recoverEntry returns no outcome for a node that is rightly still waiting for the autoscaler.
func (s *Session) recoverEntry(ctx context.Context, entry *state.Entry, cloudError error) (*Outcome, error) {
	outcome := Outcome{Node: entry.Node, Pool: entry.Pool, Action: entry.Operation, Status: Unfinished}
	if slices.Contains(s.job.forget, entry.Node) {
		return s.forget(entry, outcome)
	}
	cause := errLeftBehind
	if node, err := s.liveNode(ctx, entry); err == nil && entry.Phase == state.Draining && wasUncordoned(node) {
		cause = drain.ErrUncordoned
	}
	if entry.Phase == state.HandedOver {
		switch node, err := s.liveNode(ctx, entry); {
		case errors.Is(err, drain.ErrNodeGone):
			cause = nil
		case err != nil:
			return nil, err
		case !node.Spec.Unschedulable:
			cause = drain.ErrUncordoned
		case time.Now().After(entry.Call.Deadline):
			cause = errNotTaken
		case !s.job.undo:
			return nil, nil
		}
	}
	if err := s.canSettle(entry, cloudError); err != nil {
		outcome.Message = err.Error()
		return &outcome, fmt.Errorf("%s %s: %w", entry.Operation, entry.Node, err)
	}
	s.Note(entry.Node, "recovering", fmt.Sprintf("an earlier %s, from the phase %q", entry.Operation, entry.Phase))
	outcome, err := s.conclude(ctx, entry, cause)
	return &outcome, err
}

func wasUncordoned(node *corev1.Node) bool {
	claim, _ := cluster.ClaimOf(node)
	return claim != nil && claim.Draining && !node.Spec.Unschedulable
}

// canSettle fails if this run lacks what the earlier one had.
func (s *Session) canSettle(entry *state.Entry, cloudError error) error {
	switch {
	case entry.Phase == state.Draining:
		return nil
	case entry.Call != nil && entry.Call.Step == state.Maintain:
		_, err := s.maintenance(entry)
		return err
	case s.provider == nil && (entry.Call != nil && entry.Call.VM != nil || entry.Call == nil && entry.VM != "" && len(entry.Hooks) > 0):
		return errors.Join(errNoCloud, cloudError)
	}
	return nil
}

func (s *Session) forget(entry *state.Entry, outcome Outcome) (*Outcome, error) {
	if entry.Phase == state.Calling && time.Now().Before(entry.Call.Expires) {
		return nil, fmt.Errorf("the call on %s may still take effect until %s; try again then", entry.Node, entry.Call.Expires.UTC().Format(time.RFC3339))
	}
	// A reboot pod that stayed would fire on a node that serves again.
	if err := errors.Join(s.cleanUpHost(entry), s.restore(entry.Node)); err != nil {
		return nil, err
	}
	s.state.Close(entry)
	outcome.Status, outcome.Message = GivenBack, "forgotten; the cloud and the hooks were not asked"
	return &outcome, s.save()
}

// supersede closes an entry that recovery had to leave, so that a person can
// deal with a node that did not come back, or that waits for the autoscaler.
func (s *Session) supersede(ctx context.Context, entry *state.Entry, operation cluster.Operation) error {
	down := entry.Phase == state.Calling && entry.Call.Step == state.Maintain && operation.EndsVM()
	if !down && entry.Phase != state.HandedOver {
		return fmt.Errorf("an earlier %s of %s is unfinished; see \"status\" and \"undo\"", entry.Operation, entry.Node)
	}
	if err := errors.Join(s.cleanUpHost(entry), s.undoHooks(ctx, entry)); err != nil {
		return err
	}
	s.state.Close(entry)
	return nil
}

// strays lists the nodes on which we have marks that the journal does not
// explain: a frozen run's late write, or a journal that someone deleted.
func (s *Session) strays(snapshot *cluster.Snapshot) []string {
	var nodes []string
	for _, node := range snapshot.Nodes {
		if _, claimed := node.Annotations[cluster.AnnotationClaim]; claimed {
			nodes = append(nodes, node.Name)
		}
	}
	for _, pod := range snapshot.Pods {
		if _, released := pod.Annotations[cluster.AnnotationReleased]; released && pod.DeletionTimestamp == nil {
			nodes = append(nodes, pod.Spec.NodeName)
		}
	}
	slices.Sort(nodes)
	return slices.DeleteFunc(slices.Compact(nodes), func(node string) bool {
		return s.state.Entry(node) != nil || slices.ContainsFunc(s.state.Additions, func(a *state.Addition) bool { return a.Node == node })
	})
}
