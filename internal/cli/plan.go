package cli

import (
	"context"
	"os"
	"time"

	"github.com/spf13/cobra"

	"github.com/node-optimizer/node-optimizer/cluster"
	"github.com/node-optimizer/node-optimizer/internal/run"
	"github.com/node-optimizer/node-optimizer/optimizer"
)

type planSettings struct {
	Snapshot string `desc:"Plan from this saved snapshot, or from stdin with -, instead of the cluster"`
	Now      string `desc:"Plan as of this RFC 3339 time; otherwise when the snapshot was taken, or the clock"`
}

func (a *app) planCommand() *cobra.Command {
	var settings planSettings
	cmd := &cobra.Command{
		Use:   "plan",
		Short: "Show what run would do, and why every other node stays",
		Example: a.examples("plan", "plan --max-nodes 100% -o html > plan.html",
			"plan --snapshot cluster.json --node node-1"),
		Args: cobra.NoArgs,
		RunE: func(cmd *cobra.Command, _ []string) error {
			var now time.Time
			if settings.Now != "" {
				if now.UnmarshalText([]byte(settings.Now)) != nil {
					return usagef("--now %q is not an RFC 3339 time, such as 2026-12-01T12:00:00Z", settings.Now)
				}
			}
			var plan *optimizer.Plan
			var err error
			if settings.Snapshot != "" {
				plan, err = a.planSaved(cmd.Context(), settings.Snapshot, now)
			} else {
				_, plan, err = a.planLive(cmd.Context(), now)
			}
			if err != nil {
				return err
			}
			return a.show(plan)
		},
	}
	a.declareEngine(cmd)
	declare(cmd, &settings, &a.output)
	a.completeNodeFlag(cmd)
	return cmd
}

// planLive reads the cluster, with all that only we know, and plans. A zero now is the clock.
func (a *app) planLive(ctx context.Context, now time.Time) (*cluster.Snapshot, *optimizer.Plan, error) {
	runner, err := a.newRunner()
	if err != nil {
		return nil, nil, err
	}
	return runner.Look(ctx, now)
}

func (a *app) planSaved(ctx context.Context, path string, now time.Time) (*optimizer.Plan, error) {
	policy, err := a.policy.policy()
	if err != nil {
		return nil, usageError{err}
	}
	input, name := a.streams.In, "on stdin"
	if path != "-" {
		file, err := os.Open(path)
		if err != nil {
			return nil, usagef("cannot read the snapshot: %w", err)
		}
		defer file.Close()
		input, name = file, path
	}
	snapshot, err := unlessStopped(ctx, func() (*cluster.Snapshot, error) {
		snapshot, err := cluster.Read(input)
		if err != nil {
			return nil, usagef("snapshot %s: %w", name, err)
		}
		return snapshot, run.CheckNodes(snapshot.Nodes, policy.Nodes)
	})
	if err != nil {
		return nil, err
	}
	if err := a.addPrices(ctx, snapshot, nil); err != nil {
		return nil, err
	}
	if now.IsZero() {
		now = snapshot.Facts.TakenAt
	}
	if now.IsZero() {
		now = time.Now()
	}
	return unlessStopped(ctx, func() (*optimizer.Plan, error) { return optimizer.Choose(snapshot, policy, now), nil })
}

// unlessStopped lets a signal end work that takes no context, such as reading a pipe.
func unlessStopped[T any](ctx context.Context, work func() (*T, error)) (*T, error) {
	var value *T
	done := make(chan error, 1)
	go func() {
		var err error
		value, err = work()
		done <- err
	}()
	select {
	case err := <-done:
		return value, err
	case <-ctx.Done():
		return nil, context.Cause(ctx)
	}
}
