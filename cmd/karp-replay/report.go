package main

import (
	"cmp"
	"fmt"

	"github.com/spf13/cobra"

	"github.com/karp-sh/karp/internal/cli"
	"github.com/karp-sh/karp/internal/text/describe"
	"github.com/karp-sh/karp/replay"
)

func newReportCommand() *cobra.Command {
	var file string
	cmd := &cobra.Command{
		Use:   "report LOG... --out FILE",
		Short: "Write one HTML page for the post-mortem",
		Long: `Report writes a page with the findings, the nodes over time beside pending pods, evictions and
cost, and every node's explanation and pods. It can be searched by workload, pod, node or instance ID.
The page needs no other file and no network.

It holds the cluster's names. To share it outside, make it from a copy that redact wrote.`,
		Example: "  karp-replay report incident.karp --out incident.html",
		Args:    cobra.MinimumNArgs(1),
	}
	format := cli.OutputFlag(cmd)
	cmd.Flags().StringVar(&file, "out", "", "a file that does not exist yet")
	cobra.CheckErr(cmd.MarkFlagRequired("out"))
	cmd.RunE = func(cmd *cobra.Command, logs []string) error {
		progress := cli.NewProgress(cmd.ErrOrStderr(), "reading")
		result, err := replay.Report(cmd.Context(), sourceOf(cmd, logs, progress.Set), file)
		progress.Done()
		switch {
		case result == nil:
			return err
		case format.JSON():
			return cmp.Or(err, cli.WriteJSON(cmd.OutOrStdout(), result))
		}
		_, writeErr := fmt.Fprintf(cmd.OutOrStdout(), "Wrote %s: %s and %s.\n", describe.Clean(file), describe.Count(result.Findings, "finding"), describe.Count(result.Nodes, "node"))
		return cmp.Or(err, writeErr)
	}
	return cmd
}
