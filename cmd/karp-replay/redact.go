package main

import (
	"fmt"

	"github.com/spf13/cobra"

	"github.com/karp-sh/karp/internal/cli"
	"github.com/karp-sh/karp/internal/text/describe"
	"github.com/karp-sh/karp/replay"
)

func newRedactCommand() *cobra.Command {
	var file string
	cmd := &cobra.Command{
		Use:   "redact LOG --out FILE",
		Short: "Copy a log with its names replaced, for a public bug report",
		Long: `Redact writes a capture in which names, labels, IDs, hashes and free text are consistently replaced.
The copy replays as the original does, which is checked before it is kept.

Times, sizes, counts, prices, instance types, zones and well-known labels stay.`,
		Example: "  karp-replay redact incident.karp --out public.karp",
		Args:    cobra.ExactArgs(1),
	}
	format := cli.OutputFlag(cmd)
	cmd.Flags().StringVar(&file, "out", "", "a file that does not exist yet")
	cobra.CheckErr(cmd.MarkFlagRequired("out"))
	cmd.RunE = func(cmd *cobra.Command, logs []string) error {
		progress := cli.NewProgress(cmd.ErrOrStderr(), "redacting")
		result, err := replay.Redact(cmd.Context(), sourceOf(cmd, logs, progress.Set), file)
		progress.Done()
		if err != nil {
			return err
		}
		if format.JSON() {
			return cli.WriteJSON(cmd.OutOrStdout(), result)
		}
		_, err = fmt.Fprintf(cmd.OutOrStdout(), "Wrote %s: %s, with %s replaced. Like the original, it verifies with %s.\n", describe.Clean(file),
			describe.Count(result.Events, "event"), describe.Count(result.Replaced, "name"), describe.Count(result.Divergences, "divergence"))
		return err
	}
	return cmd
}
