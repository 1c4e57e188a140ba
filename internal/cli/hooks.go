package cli

import (
	"k8s.io/client-go/rest"

	"github.com/node-optimizer/node-optimizer/internal/run"
)

type hookSettings struct{}

// wireHooks sets runner.Hooks, and adds to runner.Needs. It makes no request.
func (a *app) wireHooks(*run.Runner, *rest.Config) error { return nil }
