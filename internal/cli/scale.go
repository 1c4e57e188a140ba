package cli

import (
	"context"

	"github.com/spf13/cobra"
)

// scaleSettings are declared on run too.
type scaleSettings struct{}

func (a *app) scaleCommand() *cobra.Command { return &cobra.Command{Use: "scale"} }

// scaleBeforeRun is run --scale. Stdout belongs to the run's result.
func (a *app) scaleBeforeRun(context.Context, *reporter, bool) error { return nil }
