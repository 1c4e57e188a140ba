package cli

import (
	"github.com/spf13/cobra"

	"github.com/node-optimizer/node-optimizer/cluster"
	"github.com/node-optimizer/node-optimizer/internal/run"
)

func (a *app) drainCommand() *cobra.Command {
	return a.namedCommand(cluster.Drain, "Empty nodes without a gap, and leave them cordoned",
		"drain node-1", "drain node-1 --ignore local-data")
}

func (a *app) removeCommand() *cobra.Command {
	return a.namedCommand(cluster.Remove, "Drain nodes, delete their VMs and shrink their pools",
		"remove node-1 node-2 --dry-run", "remove node-1 --termination stop")
}

func (a *app) replaceCommand() *cobra.Command {
	return a.namedCommand(cluster.Replace, "Swap nodes for fresh ones, with new capacity first where it is needed",
		"replace node-1", "replace node-1 node-2 --dry-run")
}

func (a *app) namedCommand(operation cluster.Operation, summary string, examples ...string) *cobra.Command {
	var dry dryRunSettings
	cmd := &cobra.Command{
		Use:               string(operation) + " NODE...",
		Short:             summary,
		Example:           a.examples(examples...),
		Args:              needNodes,
		ValidArgsFunction: a.completeNodes,
		RunE: func(cmd *cobra.Command, nodes []string) error {
			return a.actOnce(cmd.Context(), func(*run.Runner) (run.Job, error) {
				return run.Named(run.Request{Operation: operation, Nodes: nodes}, dry.DryRun), nil
			})
		},
	}
	a.declareEngine(cmd)
	declare(cmd, &dry, &a.output, &a.report)
	return cmd
}

func needNodes(_ *cobra.Command, nodes []string) error {
	if len(nodes) == 0 {
		return usagef("name at least one node")
	}
	return nil
}
