package main

import (
	"cmp"
	"fmt"
	"io"
	"maps"
	"slices"
	"strconv"

	"github.com/spf13/cobra"

	"github.com/karp-sh/karp/internal/cli"
	"github.com/karp-sh/karp/internal/text/describe"
	"github.com/karp-sh/karp/internal/text/phrase"
	"github.com/karp-sh/karp/internal/text/units"
	"github.com/karp-sh/karp/replay"
)

func newSummaryCommand() *cobra.Command {
	cmd := &cobra.Command{
		Use:   "summary LOG...",
		Short: "Say what a log covers and what happened in it",
		Long: `Summary gives a log's span, epochs, versions and gaps, and counts launches, removals, evictions, cost
and the pods that lost their node. In a shadow's log these are Karpenter's doing.
Several replicas' logs are read as one history that follows the leader.`,
		Example: "  karp-replay summary karp-log\n  karp-replay summary karp-0.karp karp-1.karp -o json",
		Args:    cobra.MinimumNArgs(1),
	}
	format := cli.OutputFlag(cmd)
	cmd.RunE = func(cmd *cobra.Command, logs []string) error {
		progress := cli.NewProgress(cmd.ErrOrStderr(), "reading")
		summary, err := replay.Summarize(cmd.Context(), sourceOf(cmd, logs, progress.Set))
		progress.Done()
		switch {
		case summary == nil:
			return err
		case format.JSON():
			return cmp.Or(err, cli.WriteJSON(cmd.OutOrStdout(), summary))
		}
		return cmp.Or(err, writeTotals(cmd.OutOrStdout(), summary), writeEpochs(cmd.OutOrStdout(), summary.Epochs))
	}
	return cmd
}

func writeTotals(out io.Writer, s *replay.Summary) error {
	table := cli.NewTable(out)
	table.Row("Span", fmt.Sprintf("%s to %s (%s)", describe.Time(s.Start.UnixMilli()), describe.Time(s.End.UnixMilli()), describe.Duration(s.End.Sub(s.Start).Milliseconds())))
	table.Row("Events", fmt.Sprintf("%d in %s, with %s", s.Events, describe.Count(s.Segments, "segment"), describe.Count(s.Decisions, "decision")))
	if s.Proposals > 0 {
		table.Row("Proposals", strconv.Itoa(s.Proposals))
	}
	if len(s.Gaps) == 0 {
		table.Row("Gaps", "none")
	}
	for _, gap := range s.Gaps {
		table.Row("Gap", gapText(gap))
	}
	table.Row("Launches", tally(s.Launches, s.LaunchesByType))
	table.Row("Removals", tally(s.Removals, s.RemovalsByReason))
	table.Row("Evictions", strconv.Itoa(s.Evictions)+phrase.When(s.EvictionsByKarpenter > 0, fmt.Sprintf(" (%d by Karpenter)", s.EvictionsByKarpenter)))
	table.Row("Displaced", describe.Count(s.PodsDisplaced, "pod"))
	table.Row("Cost", fmt.Sprintf("%s, with at most %s at once", describe.Dollars(units.Micros(s.Cost)), describe.Count(s.PeakNodes, "node")))
	table.Row("At the end", fmt.Sprintf("%s at %s, %s", describe.Count(s.Nodes, "node"), hourly(s.PricePerHour), describe.Count(s.PendingPods, "pending pod")))
	return table.Flush()
}

// tally gives a total and its largest parts.
func tally(total int, parts map[string]int) string {
	if total == 0 {
		return "0"
	}
	names := slices.SortedFunc(maps.Keys(parts), func(a, b string) int { return cmp.Or(parts[b]-parts[a], cmp.Compare(a, b)) })
	for i, name := range names {
		names[i] = fmt.Sprintf("%d %s", parts[name], name)
	}
	return fmt.Sprintf("%d (%s)", total, describe.List(names))
}

func gapText(g replay.Gap) string {
	return fmt.Sprintf("%s to %s, after sequence %d and up to %d (%s)",
		describe.Time(g.Start.UnixMilli()), describe.Time(g.End.UnixMilli()), g.AfterSeq, g.ResumeSeq, g.Cause)
}

func writeEpochs(out io.Writer, epochs []replay.Epoch) error {
	if _, err := fmt.Fprintln(out); err != nil {
		return err
	}
	table := cli.NewTable(out, "EPOCH", "AFTER", "SEQ", "START", "ROLE", "REPLICA", "CLUSTER", "BUILD", "VERSIONS")
	for _, e := range epochs {
		table.Row(e.ID, cmp.Or(e.Predecessor, "-"), strconv.FormatUint(e.Seq, 10), describe.Time(e.Start.UnixMilli()), e.Role, cmp.Or(e.Replica, "-"),
			phrase.Either(e.Simulation, "virtual", "real"), cmp.Or(e.Build, "-"),
			fmt.Sprintf("format %d, reducer %d, policy %d", e.Versions.Format, e.Versions.Reducer, e.Versions.Policy))
	}
	return table.Flush()
}
