package cli

import (
	"github.com/spf13/cobra"
	"k8s.io/client-go/rest"

	"github.com/node-optimizer/node-optimizer/internal/run"
)

type hostSettings struct{}

// wireHost fills runner.Maintenance (always, as any command may have to recover a reboot), Chores and Needs. It makes no request.
func (a *app) wireHost(*run.Runner, *rest.Config) error { return nil }

func (a *app) rebootCommand() *cobra.Command  { return &cobra.Command{Use: "reboot"} }
func (a *app) upgradeCommand() *cobra.Command { return &cobra.Command{Use: "upgrade"} }
func (a *app) hostCommand() *cobra.Command    { return &cobra.Command{Use: "host", Hidden: true} }
