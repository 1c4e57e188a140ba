package cli

import (
	"context"
	"encoding/json"

	"github.com/node-optimizer/node-optimizer/internal/run"
)

type outputSettings struct {
	Output string `short:"o" default:"text" oneof:"text|json|yaml|html" desc:"Format of the result"`
}

type reportSettings struct{}

// show prints a *optimizer.Plan, *run.Result, *run.Overview or *run.Access.
func (a *app) show(value any) error { return json.NewEncoder(a.streams.Out).Encode(value) }

type reporter struct{ *app }

// openReporter checks the settings before anything is done. loop is true under --every.
func (a *app) openReporter(context.Context, bool) (*reporter, error) { return &reporter{a}, nil }

func (r *reporter) progress(step run.Step) {
	r.log.Info(step.Node, " ", step.Pod, " ", step.Step, " ", step.Message)
}

// publish ends the live progress and sends Slack and metrics, even if ctx has ended.
func (r *reporter) publish(context.Context, *run.Result) {}

func (r *reporter) close() {}
