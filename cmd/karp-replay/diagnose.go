package main

import (
	"cmp"
	"fmt"
	"io"
	"strings"

	"github.com/spf13/cobra"

	"github.com/karp-sh/karp/internal/cli"
	"github.com/karp-sh/karp/internal/text/describe"
	"github.com/karp-sh/karp/replay"
)

func newDiagnoseCommand() *cobra.Command {
	cmd := &cobra.Command{
		Use:   "diagnose LOG...",
		Short: "Find incidents and their causes",
		Long: `Diagnose finds what hurt workloads (no ready pod, crashes after a move, a lost pool, repeated evictions,
a daemon without room), what kept pods waiting (limits, shortages, nodes that never join, the churn guard)
and what wasted money (loops, idle nodes, stuck drains, disruptions that were called off or did not pay,
unused reservations). It also finds overlays that are dropped, and buffers and static pools that stay short.
Each finding has a cause, a loss and a remedy, and the worst comes first.
It goes by what was observed, so it also judges another autoscaler in a log of karp run --shadow.

It exits 0 whether or not it finds anything.`,
		Example: "  karp-replay diagnose karp-log\n  karp-replay diagnose karp-0.karp karp-1.karp -o json",
		Args:    cobra.MinimumNArgs(1),
	}
	format := cli.OutputFlag(cmd)
	cmd.RunE = func(cmd *cobra.Command, logs []string) error {
		progress := cli.NewProgress(cmd.ErrOrStderr(), "reading")
		findings, err := replay.Diagnose(cmd.Context(), sourceOf(cmd, logs, progress.Set))
		progress.Done()
		switch {
		case findings == nil:
			return err
		case format.JSON():
			return cmp.Or(err, cli.WriteJSON(cmd.OutOrStdout(), map[string][]replay.Finding{"findings": findings}))
		}
		return cmp.Or(err, writeFindings(cmd.OutOrStdout(), findings))
	}
	return cmd
}

func writeFindings(out io.Writer, findings []replay.Finding) error {
	var page prose
	if len(findings) == 0 {
		page.paragraph("", "No findings.")
	}
	for i, f := range findings {
		span := fmt.Sprintf("%s to %s", describe.Time(f.Start.UnixMilli()), describe.Time(f.End.UnixMilli()))
		if f.Ongoing {
			span += ", and still going on when the log ends"
		}
		page.gap()
		page.paragraph(fmt.Sprintf("%d. ", i+1), string(f.Kind)+": "+f.Summary)
		page.paragraph("   When      ", span)
		page.paragraph("   Cause     ", f.Cause)
		page.paragraph("   Lost      ", f.Loss)
		page.paragraph("   Remedy    ", f.Remedy)
		page.paragraph("   Evidence", "")
		page.lines(strings.Repeat(" ", 5), f.Facts)
	}
	_, err := io.WriteString(out, page.String())
	return err
}
