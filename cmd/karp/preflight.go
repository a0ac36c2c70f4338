package main

import (
	"io"
	"os"
	"strings"

	"github.com/spf13/cobra"
	"github.com/spf13/pflag"

	"github.com/karp-sh/karp/internal/cli"
	"github.com/karp-sh/karp/internal/cli/preflight"
	"github.com/karp-sh/karp/internal/settings"
	"github.com/karp-sh/karp/internal/text/describe"
	"github.com/karp-sh/karp/internal/text/phrase"
)

func newPreflightCommand() *cobra.Command {
	cmd := &cobra.Command{
		Use:   "preflight",
		Short: "Tell whether karp can lead this cluster, before it does",
		Long: `Preflight reads a cluster and its AWS account as karp would on taking over, and names whatever would stop a
launch or replace a node. It changes nothing in the cluster, and deletes the launch templates of its dry runs.
It is safe beside a leading Karpenter.

It takes the flags and variables of karp run, and checks the rights of whoever runs it, so run it in karp's pod.
The exit status is 1 if there is an error or, with --strict, a warning.`,
		Example: `  kubectl -n kube-system exec karp-0 -- karp preflight
  karp preflight --cluster-name prod --leader-election-namespace kube-system -o json
  karp preflight --cluster-name prod --user-data general`,
		Args: cobra.NoArgs,
	}
	var config preflight.Config
	flags := cmd.Flags()
	runFlags := settings.BindRun(flags)
	// The help of karp run has them.
	flags.VisitAll(func(flag *pflag.Flag) { flag.Hidden = true })
	format := cli.OutputFlag(cmd)
	flags.StringVar(&config.Kubeconfig, "kubeconfig", "", "the kubeconfig; by default kubectl's, or else the pod's service account")
	strict := flags.Bool("strict", false, "exit with 1 for warnings too")
	pool := flags.String("user-data", "", "check nothing, and print the user data that a node of this `pool` would get")
	cmd.MarkFlagsMutuallyExclusive("strict", "user-data")
	cmd.RunE = func(cmd *cobra.Command, _ []string) (err error) {
		if config.Run, err = runFlags.Load(os.LookupEnv); err != nil {
			return err
		}
		if config.Build = cli.Version(); flags.Changed("user-data") {
			return printUserData(cmd, config, *pool, format)
		}
		report, err := preflight.Run(cmd.Context(), config)
		if err != nil {
			return err
		}
		if format.JSON() {
			err = cli.WriteJSON(cmd.OutOrStdout(), report)
		} else {
			err = report.WriteTable(cmd.OutOrStdout())
		}
		if err == nil && (!report.Ready || *strict && len(report.Findings) > 0) {
			return &cli.FoundError{}
		}
		return err
	}
	return cmd
}

// printUserData keeps lines and tabs, and shows any other control character as an escape. JSON has the exact text.
func printUserData(cmd *cobra.Command, config preflight.Config, pool string, format *cli.Format) error {
	rendering, err := preflight.Render(cmd.Context(), config, pool)
	if err != nil {
		return err
	}
	if format.JSON() {
		return cli.WriteJSON(cmd.OutOrStdout(), rendering)
	}
	var text strings.Builder
	for line := range strings.Lines(rendering.Text) {
		cells := strings.Split(strings.TrimRight(line, "\r\n"), "\t")
		text.WriteString(strings.Join(phrase.Each(cells, describe.Clean), "\t") + "\n")
	}
	_, err = io.WriteString(cmd.OutOrStdout(), text.String())
	return err
}
