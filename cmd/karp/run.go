package main

import (
	"os"

	"github.com/spf13/cobra"

	"github.com/karp-sh/karp/internal/cli"
	"github.com/karp-sh/karp/internal/controller"
	"github.com/karp-sh/karp/internal/settings"
	"github.com/karp-sh/karp/internal/sim/livecloud"
)

func newRunCommand() *cobra.Command {
	config := controller.Config{OpenSimulated: livecloud.Open}
	cmd := &cobra.Command{
		Use:   "run --log DIR",
		Short: "Run the controller against a cluster",
		Long: `Run watches a cluster, launches and removes its nodes, and records all of it in the log.
It prints JSON lines, and stops cleanly on SIGTERM. Karpenter's flags, variables and feature gates work.`,
		Example: `  karp run --log /var/lib/karp --cluster-name prod
  karp run --log karp-log --cloud simulated --kubeconfig test.kubeconfig
  karp run --log karp-log --cluster-name prod --shadow`,
		Args: cobra.NoArgs,
	}
	flags := cmd.Flags()
	flags.StringVar(&config.LogDir, "log", "", "the folder for this replica's event log (required)")
	flags.StringVar((*string)(&config.Cloud), "cloud", string(controller.AWS), "where nodes come from: aws or simulated")
	flags.StringVar(&config.World, "world", "", "with --cloud simulated: a scenario file whose world section says how nodes and pods behave")
	flags.BoolVar(&config.Shadow, "shadow", false, "record the cluster and what karp would do, and change nothing")
	flags.StringVar(&config.Kubeconfig, "kubeconfig", "", "the kubeconfig; by default kubectl's, or else the pod's service account")
	flags.StringVar(&config.Replica, "replica", "", "this replica's name in the log and the lease; by default the host name")
	flags.StringVar(&config.BindAddress, "bind-address", "", "the IP address of the metrics and health endpoints; by default every interface")
	runFlags := settings.BindRun(flags)
	cmd.RunE = func(cmd *cobra.Command, _ []string) (err error) {
		if config.Run, err = runFlags.Load(os.LookupEnv); err != nil {
			return err
		}
		if config.Replica == "" {
			if config.Replica, err = os.Hostname(); err != nil {
				return err
			}
		}
		config.Build, config.Output = cli.Version(), cmd.OutOrStdout()
		if config.LogOutput == "stderr" {
			config.Output = cmd.ErrOrStderr()
		}
		return controller.Run(cmd.Context(), config)
	}
	return cmd
}
