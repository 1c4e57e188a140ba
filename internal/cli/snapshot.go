package cli

import (
	"fmt"
	"time"

	"github.com/spf13/cobra"
)

func (a *app) snapshotCommand() *cobra.Command {
	cmd := &cobra.Command{
		Use:   "snapshot",
		Short: "Save the cluster's picture, for an offline plan or a bug report",
		Long: "Write the cluster's picture to stdout as a v1 List in JSON, for plan --snapshot.\n\n" +
			"It holds names, labels, images, requests, pools and prices, and no env values, commands or secrets.",
		Example: a.examples("snapshot > cluster.json", "plan --snapshot cluster.json"),
		Args:    cobra.NoArgs,
		RunE: func(cmd *cobra.Command, _ []string) error {
			snapshot, _, err := a.planLive(cmd.Context(), time.Time{})
			if err != nil {
				return err
			}
			for _, warning := range snapshot.Facts.Warnings {
				a.log.Warn(warning)
			}
			if err := snapshot.Write(a.streams.Out); err != nil {
				return fmt.Errorf("write the snapshot: %w", err)
			}
			return nil
		},
	}
	a.declareEngine(cmd)
	return cmd
}
