package run

import (
	"context"
	"errors"
	"fmt"
	"slices"

	apierrors "k8s.io/apimachinery/pkg/api/errors"
	"k8s.io/apimachinery/pkg/util/intstr"
	"k8s.io/client-go/discovery"

	"github.com/node-optimizer/node-optimizer/cluster"
	"github.com/node-optimizer/node-optimizer/internal/host/upgrade"
	"github.com/node-optimizer/node-optimizer/internal/state"
	"github.com/node-optimizer/node-optimizer/optimizer"
)

const reasonUpgrade optimizer.Reason = "upgrade"

// AdvanceUpgrades is the chore that takes the oldest NodeUpgrade that can go on
// one run further. Unless required, it rests where the resource is absent or not ours to read.
func AdvanceUpgrades(store upgrade.Store, required bool) Chore {
	return Chore{Advance: func(ctx context.Context, s *Session, snapshot *cluster.Snapshot) error {
		all, err := listUpgrades(ctx, store)
		if !required && (apierrors.IsNotFound(err) || isDenied(err)) {
			return nil
		}
		for _, u := range all {
			r := &rollout{Session: s, store: store, NodeUpgrade: u, snapshot: snapshot, stale: len(s.result.Outcomes) > 0}
			if err := r.advance(ctx); err != nil || r.taken > 0 {
				return err
			}
		}
		return err
	}}
}

// StartUpgrade is the job that saves a NodeUpgrade, unless it is refused, and takes it one run further.
func StartUpgrade(store upgrade.Store, name string, spec upgrade.Spec, retry, dryRun bool) Job {
	job := Named(Request{Operation: cluster.Upgrade, Nodes: spec.NodeNames}, dryRun)
	job.Work = func(ctx context.Context, s *Session, snapshot *cluster.Snapshot) error {
		all, err := listUpgrades(ctx, store)
		if err != nil {
			return err
		}
		u, err := upgrade.Propose(all, name, spec, retry)
		if err != nil {
			return err
		}
		r := &rollout{Session: s, store: store, NodeUpgrade: u, snapshot: snapshot}
		stage, err := r.assess(ctx)
		switch {
		case err != nil:
			return err
		case stage.Phase == upgrade.Refused:
			return fmt.Errorf("the upgrade was refused: %s", stage.Message)
		case stage.Phase == upgrade.Failed:
			return fmt.Errorf("NodeUpgrade %s is halted by a failure on %s; mend that, then add --retry", name, stage.Message)
		case !dryRun:
			if r.NodeUpgrade, err = store.Save(ctx, u); err != nil {
				return err
			}
		}
		return r.advance(ctx)
	}
	return job
}

func listUpgrades(ctx context.Context, store upgrade.Store) (all []*upgrade.NodeUpgrade, err error) {
	err = state.Retry(ctx, func() error { all, err = store.List(ctx); return err })
	return all, err
}

// rollout is one run's share of an upgrade.
type rollout struct {
	*Session
	*upgrade.NodeUpgrade
	store    upgrade.Store
	snapshot *cluster.Snapshot
	// stale is true once the cluster was changed after the snapshot.
	stale bool
	// taken counts the nodes that this run has upgraded, or would.
	taken, workers int
}

// advance upgrades one node at a time, and judges the versions anew before each.
func (r *rollout) advance(ctx context.Context) error {
	for {
		stage, err := r.assess(ctx)
		if err != nil {
			return err
		}
		candidates, controlPlanes := r.untouched(stage.ControlPlanes), true
		if len(stage.ControlPlanes) == 0 || r.DryRun() && len(candidates) == 0 {
			candidates, controlPlanes = r.untouched(stage.Workers), false
		}
		if len(candidates) == 0 || !controlPlanes && r.workers >= r.Spec.WorkersPerRun {
			return r.report(ctx, stage.Status)
		}
		plan := r.pick(ctx, candidates)
		r.adopt(plan)
		if len(plan.Actions) == 0 {
			return r.blocked(ctx, stage.Status, plan.Kept)
		}
		if r.taken++; !controlPlanes {
			r.workers++
		}
		if !r.DryRun() {
			if done, err := r.upgradeOne(ctx, stage.Status, plan.Actions[0]); !done {
				return err
			}
		}
	}
}

func (r *rollout) assess(ctx context.Context) (stage upgrade.Stage, err error) {
	if r.Settled() {
		return upgrade.Stage{Status: r.Status}, nil
	}
	if r.stale {
		if r.snapshot, err = r.Observe(ctx); err != nil {
			return stage, err
		}
		r.stale = false
	}
	err = state.Retry(ctx, func() error {
		server, err := discovery.ToServerVersionInterfaceWithContext(r.Client.Discovery()).ServerVersionWithContext(ctx)
		if err == nil {
			stage = r.Assess(r.snapshot.Nodes, server.GitVersion)
		}
		return err
	})
	return stage, err
}

// untouched leaves out the nodes that the run has an action for already.
func (r *rollout) untouched(names []string) []string {
	return slices.DeleteFunc(slices.Clone(names), func(name string) bool {
		return slices.ContainsFunc(r.result.Actions, func(a optimizer.Action) bool { return a.Node == name })
	})
}

// pick plans the first of the candidates that may go. Kept has those that may not.
func (r *rollout) pick(ctx context.Context, candidates []string) *optimizer.Plan {
	plan := r.planWithHooks(ctx, r.snapshot, func() *optimizer.Plan {
		if r.job.scheduled {
			return r.choose(candidates)
		}
		return r.firstOf(candidates)
	})
	for i := range plan.Actions {
		plan.Actions[i].Detail = fmt.Sprintf("NodeUpgrade %s takes it to %s", r.Name, r.Spec.Version)
	}
	plan.Kept = slices.DeleteFunc(plan.Kept, func(kept optimizer.Kept) bool {
		return !slices.Contains(candidates, kept.Node) || len(kept.Blockers) == 1 && kept.Blockers[0].Code == "cap-reached"
	})
	return plan
}

// firstOf proves the candidates, as named nodes, only until one may go.
func (r *rollout) firstOf(candidates []string) (plan *optimizer.Plan) {
	var kept []optimizer.Kept
	for _, name := range candidates {
		plan = optimizer.ForNamed(r.snapshot, r.Policy, r.now(r.snapshot), cluster.Upgrade, []string{name})
		if kept = append(kept, plan.Kept...); len(plan.Actions) > 0 {
			break
		}
	}
	plan.Kept = append(plan.Kept[:0], kept...)
	return plan
}

// choose holds an upgrade to the rules of a reboot that nobody named: windows, cordons, back-offs and the rest.
func (r *rollout) choose(candidates []string) *optimizer.Plan {
	snapshot, policy := *r.snapshot, r.Policy
	snapshot.Facts.RebootRequired = candidates
	policy.Reasons, policy.MaxNodes, policy.Pools = nil, intstr.FromInt32(1), map[string]optimizer.PoolPolicy{}
	for name, pool := range r.Policy.Pools {
		pool.Reasons = nil
		policy.Pools[name] = pool
	}
	plan := optimizer.Choose(&snapshot, policy, r.now(&snapshot))
	for i := range plan.Actions {
		plan.Actions[i].Action, plan.Actions[i].Reason = cluster.Upgrade, reasonUpgrade
	}
	return plan
}

func (r *rollout) blocked(ctx context.Context, status upgrade.Status, kept []optimizer.Kept) error {
	if len(kept) > 0 {
		status.Message += fmt.Sprintf("; %s is kept: %s", kept[0].Node, summary(kept[0].Blockers))
	}
	err := r.report(ctx, status)
	if r.job.scheduled {
		return err
	}
	return errors.Join(err, refusal(kept))
}

// upgradeOne reports whether the series may go on.
func (r *rollout) upgradeOne(ctx context.Context, status upgrade.Status, action optimizer.Action) (bool, error) {
	status.Message = "upgrading " + action.Node
	if current, err := r.write(ctx, status); !current {
		r.Warn("NodeUpgrade %s was changed or deleted, so this run leaves it", r.Name)
		return false, err
	}
	outcomes, err := r.carryOut(ctx, r.snapshot, []optimizer.Action{action}, r.Request())
	r.stale = true
	if len(outcomes) == 0 || outcomes[0].Status == Done {
		return err == nil, err
	}
	outcome, entry := outcomes[0], r.state.Entry(action.Node)
	if down := entry != nil && entry.Phase == state.Calling && ctx.Err() == nil; down || outcome.Status == Failed {
		return false, errors.Join(err, state.Retry(r.undoing, func() error {
			return r.store.Halt(r.undoing, r.Name, r.Generation, action.Node, outcome.Message)
		}))
	}
	status.Message = fmt.Sprintf("%s is %s: %s", action.Node, outcome.Status, outcome.Message)
	if err == nil && !r.job.scheduled {
		err = errors.New(status.Message)
	}
	_, unwritten := r.write(r.undoing, status)
	return false, errors.Join(err, unwritten)
}

// report tells how the upgrade stands at the end of this run's share.
func (r *rollout) report(ctx context.Context, status upgrade.Status) error {
	text := fmt.Sprintf("NodeUpgrade %s is %s, with %d of %d nodes upgraded: %s", r.Name, status.Phase, status.Upgraded, status.Nodes, status.Message)
	switch {
	case status.Phase == upgrade.Complete && r.Settled() && r.job.scheduled:
	case r.DryRun() || status.Phase == upgrade.Refused || status.Phase == upgrade.Failed:
		r.Warn("%s", text)
	default:
		r.Note("", "upgrade", text)
	}
	if r.DryRun() || r.Settled() {
		return nil
	}
	_, err := r.write(ctx, status)
	return err
}

// write sets the status, and reports whether the upgrade is still the one that we read.
func (r *rollout) write(ctx context.Context, status upgrade.Status) (current bool, err error) {
	err = state.Retry(ctx, func() error {
		current, err = r.store.Report(ctx, r.Name, r.Generation, func(old *upgrade.Status) { *old = status })
		return err
	})
	return current, err
}
