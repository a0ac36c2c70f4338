package main

import (
	"cmp"
	"fmt"
	"io"
	"strconv"
	"strings"

	"github.com/spf13/cobra"

	"github.com/karp-sh/karp/internal/cli"
	"github.com/karp-sh/karp/internal/text/describe"
	"github.com/karp-sh/karp/replay/whatif"
)

func newDiffCommand() *cobra.Command {
	cmd := &cobra.Command{
		Use:   "diff LOG...",
		Short: "Decide every recorded pass again with a change, and show what differs",
		Long: `Diff decides each recorded pass again on the state that it really met, with changed NodePools or
settings, or just with this build. It is exact. Each pass starts from the record, so one difference
does not lead to the next: whatif follows the consequences.`,
		Example: `  karp-replay diff incident.karp -f pool.yaml
  karp-replay diff incident.karp --set SpotToSpotConsolidation=true --since 03:00`,
		Args: cobra.MinimumNArgs(1),
	}
	format := cli.OutputFlag(cmd)
	readQuestion := questionFlags(cmd, "where to start: 2026-03-01T03:12:00Z, 03:12, +10m or -10m (default the log's start)")
	show := cmd.Flags().Uint16("show", 5, "how many of the differing passes to show")
	cmd.RunE = func(cmd *cobra.Command, logs []string) error {
		question, err := readQuestion()
		if err != nil {
			return err
		}
		progress := cli.NewProgress(cmd.ErrOrStderr(), "deciding")
		result, err := whatif.Diff(cmd.Context(), sourceOf(cmd, logs, progress.Set), question, int(*show))
		progress.Done()
		if err != nil {
			return err
		}
		if format.JSON() {
			return cli.WriteJSON(cmd.OutOrStdout(), result)
		}
		return writeDifferences(cmd.OutOrStdout(), result)
	}
	return cmd
}

func writeDifferences(out io.Writer, d *whatif.Differences) error {
	const linesShown = 6
	var text strings.Builder
	lines := func(mark string, texts []string) {
		for _, line := range texts[:min(len(texts), linesShown)] {
			fmt.Fprintf(&text, "  %s %s\n", mark, line)
		}
		if len(texts) > linesShown {
			fmt.Fprintf(&text, "  %s and %d more\n", mark, len(texts)-linesShown)
		}
	}
	for _, pass := range d.First {
		fmt.Fprintf(&text, "%s  sequence %d, %s\n", describe.Time(pass.Time.UnixMilli()), pass.Seq, pass.Stage)
		lines("-", pass.Recorded)
		lines("+", pass.Replayed)
		lines(" ", pass.Fields)
		text.WriteString("\n")
	}
	var err error
	if len(d.Totals) > 0 {
		table := cli.NewTable(&text, "DECISION", "RECORDED", "REPLAYED")
		for _, total := range d.Totals {
			table.Row(strings.TrimSpace(total.Decision+" "+total.InstanceType), strconv.Itoa(total.Recorded), strconv.Itoa(total.Replayed))
		}
		err = table.Flush()
		text.WriteString("\n")
	}
	fmt.Fprintf(&text, "Passes decided again: %d. Decided otherwise: %d. Only with other reasons: %d.\n", d.Passes, d.Differing, d.Reworded)
	for _, note := range d.Notes {
		fmt.Fprintf(&text, "Note: %s.\n", describe.Clean(note))
	}
	_, writeErr := io.WriteString(out, text.String())
	return cmp.Or(err, writeErr)
}
