package run

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"strings"

	"github.com/node-optimizer/node-optimizer/cluster"
	"github.com/node-optimizer/node-optimizer/optimizer"
)

// optimize is the main job: plan, carry out, and then the chores.
func (s *Session) optimize(ctx context.Context, snapshot *cluster.Snapshot) error {
	for _, chore := range s.Chores {
		if chore.Survey != nil {
			if err := chore.Survey(ctx, s, snapshot); err != nil {
				return err
			}
		}
	}
	plan := s.planWithHooks(ctx, snapshot, func() *optimizer.Plan {
		return optimizer.Choose(snapshot, s.Policy, s.now(snapshot))
	})
	s.adopt(plan)
	if !s.job.DryRun {
		if _, err := s.carryOut(ctx, snapshot, plan.Actions, ""); err != nil {
			return err
		}
	}
	if plan.Skipped != nil {
		return nil
	}
	for _, chore := range s.Chores {
		if chore.Advance != nil {
			if err := chore.Advance(ctx, s, snapshot); err != nil {
				return err
			}
		}
	}
	if !s.job.DryRun {
		s.stepAside(ctx, snapshot)
	}
	return nil
}

// Named carries out a request, starting from a picture, and returns what became
// of each node that it got to. In a dry run it only adds the plan to the result.
// The error tells of the first failure, which ends the series, and of the nodes that were refused.
func (s *Session) Named(ctx context.Context, snapshot *cluster.Snapshot, request Request) ([]Outcome, error) {
	present, outcomes := s.splitGone(snapshot, request)
	plan := s.planNamed(ctx, snapshot, request.Operation, present)
	s.adopt(plan)
	refused := plan.Kept
	if s.job.DryRun {
		return outcomes, refusal(refused)
	}
	for i, batch := range batches(snapshot, plan.Actions) {
		if i > 0 {
			// What the batches before it did is no part of this one's proof.
			var err error
			if snapshot, err = s.Observe(ctx); err != nil {
				return outcomes, err
			}
			present, gone := s.splitGone(snapshot, Request{Operation: request.Operation, Nodes: []string{batch[0].Node}})
			next := s.planNamed(ctx, snapshot, request.Operation, present)
			outcomes, batch, refused = append(outcomes, gone...), next.Actions, append(refused, next.Kept...)
			s.result.Kept = append(s.result.Kept, next.Kept...)
		}
		done, err := s.carryOut(ctx, snapshot, batch, request.Order)
		outcomes = append(outcomes, done...)
		for _, outcome := range done {
			if outcome.Status == GivenBack && err == nil {
				err = fmt.Errorf("%s was given back: %s", outcome.Node, outcome.Message)
			}
		}
		if err != nil {
			return outcomes, errors.Join(err, refusal(refused))
		}
	}
	return outcomes, refusal(refused)
}

func (s *Session) planNamed(ctx context.Context, snapshot *cluster.Snapshot, operation cluster.Operation, nodes []string) *optimizer.Plan {
	return s.planWithHooks(ctx, snapshot, func() *optimizer.Plan {
		return optimizer.ForNamed(snapshot, s.Policy, s.now(snapshot), operation, nodes)
	})
}

// splitGone sets aside the nodes that are gone already, or that this run's recovery has just finished.
func (s *Session) splitGone(snapshot *cluster.Snapshot, request Request) (present []string, gone []Outcome) {
	for i, name := range request.Nodes {
		switch {
		case slices.Index(request.Nodes, name) < i:
		case request.Operation != cluster.Upgrade && slices.ContainsFunc(s.result.Recovered, func(o Outcome) bool {
			return o.Node == name && o.Action == request.Operation && o.Status == Done
		}):
		case findNode(snapshot.Nodes, name) == nil:
			gone = append(gone, Outcome{Node: name, Action: request.Operation, Status: Gone, Message: "no such node: it is gone already, or the name is wrong"})
		default:
			present = append(present, name)
		}
	}
	s.result.Outcomes = append(s.result.Outcomes, gone...)
	return present, gone
}

// batches groups the actions whose nodes are cordoned together: all the workers
// of a drain or removal, so that a pod moves once. Every other node goes alone.
func batches(snapshot *cluster.Snapshot, actions []optimizer.Action) [][]optimizer.Action {
	var together []optimizer.Action
	var alone [][]optimizer.Action
	for _, action := range actions {
		forGood := action.Action == cluster.Drain || action.Action == cluster.Remove
		if forGood && !cluster.IsControlPlane(findNode(snapshot.Nodes, action.Node)) {
			together = append(together, action)
		} else {
			alone = append(alone, []optimizer.Action{action})
		}
	}
	if len(together) == 0 {
		return alone
	}
	return append([][]optimizer.Action{together}, alone...)
}

// adopt puts a plan into the result, or adds its actions to the plan that is there.
func (s *Session) adopt(plan *optimizer.Plan) {
	if len(s.result.Nodes) == 0 {
		earlier := s.result.Warnings
		s.result.Plan = *plan
		s.result.Warnings = slices.Concat(earlier, plan.Warnings)
		return
	}
	named := map[string]bool{}
	for _, action := range plan.Actions {
		named[action.Node] = true
	}
	for _, kept := range plan.Kept {
		named[kept.Node] = true
	}
	stillKept := slices.DeleteFunc(slices.Clone(s.result.Kept), func(kept optimizer.Kept) bool { return named[kept.Node] })
	s.result.Kept = append(stillKept, plan.Kept...)
	s.result.Actions = append(slices.Clip(s.result.Actions), plan.Actions...)
}

func refusal(refused []optimizer.Kept) error {
	var errs []error
	for _, kept := range refused {
		errs = append(errs, fmt.Errorf("%s was refused: %s", kept.Node, summary(kept.Blockers)))
	}
	return errors.Join(errs...)
}

func summary(blockers []optimizer.Blocker) string {
	const shown = 3
	var parts []string
	for _, blocker := range blockers[:min(len(blockers), shown)] {
		parts = append(parts, fmt.Sprintf("%s (%s)", blocker.Message, blocker.Code))
	}
	if len(blockers) > shown {
		parts = append(parts, fmt.Sprintf("and %d more", len(blockers)-shown))
	}
	return strings.Join(parts, "; ")
}
