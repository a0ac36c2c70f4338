package main

import (
	"os"

	"github.com/spf13/cobra"

	"github.com/karp-sh/karp/cloud/catalog"
	"github.com/karp-sh/karp/internal/cli"
	"github.com/karp-sh/karp/internal/cli/plan"
	"github.com/karp-sh/karp/internal/settings"
)

func newPlanCommand() *cobra.Command {
	cmd := &cobra.Command{
		Use:   "plan -f PATH",
		Short: "Show the nodes that karp would launch for some manifests",
		Long: `Show the nodes that karp would launch for some manifests, and why. It needs no cluster.

Workloads become pods, less those that the input already has. Nodes and bound pods count as the
existing cluster. The exit status is 0 also when some pods get no node.`,
		Example: `  karp plan -f pools.yaml -f app/
  helm template shop ./chart | karp plan -f pools.yaml -f - -o json
  karp plan -f cluster.yaml --feature-gates CapacityBuffer=true --reservation cr-0a1b=4`,
	}
	paths, format, flags := manifestFlag(cmd), cli.OutputFlag(cmd), settings.Bind(cmd.Flags())
	catalogPath := cmd.Flags().String("catalog", "", "a catalog file in place of the built-in us-east-1 one")
	reservations := cmd.Flags().StringArray("reservation", nil,
		"a capacity reservation's free slots: `ID=FREE` for one in a node class's status, or else ID=FREE:TYPE:ZONE; repeatable")
	groups := cmd.Flags().StringArray("placement-group", nil, "a placement group's strategy: `NAME=cluster`, NAME=spread or NAME=partition:N; repeatable")
	timing := cmd.Flags().Bool("timing", false, "also report the wall and CPU time of the scheduler's pass")
	cmd.RunE = func(cmd *cobra.Command, _ []string) error {
		postponeCollection()
		chosen, err := flags.Settings(settings.Default(), os.LookupEnv)
		if err != nil {
			return err
		}
		types, err := catalog.Load(*catalogPath)
		if err != nil {
			return err
		}
		account, err := plan.ParseAccount(*reservations, *groups)
		if err != nil {
			return err
		}
		progress, done := readingProgress(cmd)
		cluster, err := plan.Load(*paths, cmd.InOrStdin(), progress)
		done()
		if err != nil {
			return err
		}
		if err := refuseErrors(cmd, cluster.Findings); err != nil {
			return err
		}
		cluster.Account = account
		result, err := cluster.Plan(types, chosen)
		if err != nil {
			return err
		}
		for _, assumption := range result.Assumptions {
			cmd.PrintErrln(assumption)
		}
		// A kind that was passed over may make pods, as a Rollout does, and the plan then lacks them.
		if !format.JSON() || len(cluster.Skipped) > 0 {
			cmd.PrintErrf("Read %s.\n", cluster.Summary())
		}
		if format.JSON() {
			return result.WriteJSON(cmd.OutOrStdout(), *timing)
		}
		if *timing {
			cmd.PrintErrf("The pass took %.4f s, and %.4f s of CPU.\n", result.Solve.WallSeconds, result.Solve.CPUSeconds)
		}
		return result.WriteTable(cmd.OutOrStdout())
	}
	return cmd
}
