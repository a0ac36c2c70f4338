package main

import (
	"errors"
	"fmt"
	"io"
	"strconv"

	"github.com/spf13/cobra"

	"github.com/karp-sh/karp/internal/cli"
	"github.com/karp-sh/karp/internal/text/describe"
	"github.com/karp-sh/karp/internal/text/phrase"
	"github.com/karp-sh/karp/internal/text/units"
	"github.com/karp-sh/karp/replay/whatif"
)

func newAdviseCommand() *cobra.Command {
	cmd := &cobra.Command{
		Use:   "advise LOG...",
		Short: "Try changes in the simulator, and rank those that help",
		Long: `Advise replays the recorded demand in the simulator, with each change that the log gives reason for:
a pool's consolidation policy, the price of an eviction, wider requirements, spot, and a
PodDisruptionBudget, budget or limit that was in the way. It ranks the few that help by the bill plus
a price on each eviction and launch, and gives the patch for each. It changes nothing itself.

On the log of a shadow, it first sets karp beside the autoscaler that was watched.

The result is an estimate, and is best from a day's log.`,
		Example: `  karp-replay advise karp-log --since -24h
  karp-replay advise karp-log --skip spot --eviction-price 0.05`,
		Args: cobra.MinimumNArgs(1),
	}
	format := cli.OutputFlag(cmd)
	var options whatif.AdviceOptions
	flags := cmd.Flags()
	flags.StringVar(&options.Since, "since", "", "where to begin: 2026-03-01T03:12:00Z, 03:12, +10m or -24h (default the log's start)")
	flags.StringVar(&options.Until, "until", "", "where to stop (default the log's end)")
	flags.StringVar(&options.EvictionPrice, "eviction-price", "", "the `dollars` that an eviction counts for in the ranking (default karp's own, 0.01)")
	flags.StringSliceVar(&options.Skip, "skip", nil, "`kinds` of change not to try: policy, eviction-price, requirements, spot, pdb, budget, limit")
	cmd.RunE = func(cmd *cobra.Command, logs []string) error {
		progress := cli.NewProgress(cmd.ErrOrStderr(), "trying changes")
		advice, err := whatif.Advise(cmd.Context(), sourceOf(cmd, logs, progress.Set), options)
		progress.Done()
		if err != nil {
			return err
		}
		if format.JSON() {
			return cli.WriteJSON(cmd.OutOrStdout(), advice)
		}
		return writeAdvice(cmd.OutOrStdout(), advice)
	}
	return cmd
}

func writeAdvice(out io.Writer, a *whatif.Advice) error {
	var text prose
	var errs []error
	if a.Shadow {
		text.paragraph("", fmt.Sprintf("karp would have cost %s and evicted %s, where Karpenter cost %s and evicted %d.",
			billOf(a.Baseline), describe.Count(a.Baseline.Evictions, "pod"), billOf(a.Recorded), a.Recorded.Evictions))
		text.gap()
		headers, columns := []string{"", "KARPENTER, RECORDED", "KARP, SIMULATED"}, []whatif.AdviceFigures{a.Recorded, a.Baseline}
		if a.Unchanged != a.Baseline {
			headers, columns = append(headers, "KARP AS THE SHADOW WAS, SIMULATED"), append(columns, a.Unchanged)
		}
		errs = append(errs, writeAdviceFigures(&text, headers, columns))
		text.gap()
	}
	text.paragraph("", fmt.Sprintf("An estimate for %s to %s, from %s of the recorded demand.",
		describe.Time(a.Start.UnixMilli()), describe.Time(a.End.UnixMilli()), describe.Count(a.Simulations, "simulation")))
	text.paragraph("", "A change is judged by the bill plus "+describe.Dollars(units.Micros(a.EvictionPrice))+" for each eviction and launch."+
		phrase.When(len(a.Suggestions) > 1, " Each was tried alone, so their gains do not add up."))
	if a.Doubtful {
		text.paragraph("", fmt.Sprintf("Do not rely on it: without a change the simulation costs %s, and the log has %s.", billOf(a.Unchanged), billOf(a.Recorded)))
	}
	if len(a.Suggestions) == 0 {
		text.gap()
		text.paragraph("", phrase.Either(len(a.Rejected) > 0, "Nothing helps: no change that was tried does better by more than the simulator's noise.",
			"Nothing helps: the log gives reason for none of the changes that can be tried."))
	}
	for n, s := range a.Suggestions {
		writeSuggestion(&text, n+1, s)
	}
	if len(a.Rejected) > 0 {
		text.WriteString("\nTried, and not advised:\n")
	}
	for _, r := range a.Rejected {
		text.paragraph("  - ", fmt.Sprintf("%s: %s (%s)", r.Title, gainText(r.GainPercent), r.Reason))
	}
	writeAdviceNotes(&text, "Not tried:", a.NotTried)
	if !a.Shadow {
		text.WriteString("\nHow near the simulation comes to the record:\n")
		errs = append(errs, writeAdviceFigures(&text, []string{"", "RECORDED", "SIMULATED, NO CHANGE"}, []whatif.AdviceFigures{a.Recorded, a.Unchanged}))
	}
	writeAdviceNotes(&text, "The simulation assumes:", a.Assumptions)
	_, err := io.WriteString(out, text.String())
	return errors.Join(append(errs, err)...)
}

func billOf(f whatif.AdviceFigures) string   { return describe.Dollars(units.Micros(f.Cost)) }
func waitedOf(f whatif.AdviceFigures) string { return describe.Duration(f.WaitSeconds * 1000) }

func gainText(percent float64) string {
	if percent < 0 {
		return fmt.Sprintf("loses %.1f%%", -percent)
	}
	return fmt.Sprintf("gains %.1f%%", max(percent, 0))
}

func writeSuggestion(text *prose, rank int, s whatif.Suggestion) {
	text.gap()
	text.paragraph("", fmt.Sprintf("%d. %s: %s", rank, s.Title, gainText(s.GainPercent)))
	var billChange string
	if s.Before.Cost > 0 {
		billChange = fmt.Sprintf(" (%+.0f%%)", 100*(s.After.Cost/s.Before.Cost-1))
	}
	text.paragraph("   Bill         ", billOf(s.Before)+" to "+billOf(s.After)+billChange)
	text.paragraph("   Evictions    ", fmt.Sprintf("%d to %d", s.Before.Evictions, s.After.Evictions))
	text.paragraph("   Pods waited  ", waitedOf(s.Before)+" to "+waitedOf(s.After))
	text.paragraph("   Why          ", s.Why)
	text.paragraph("   Risk         ", s.Risk)
	for n, patch := range s.Patches {
		text.paragraph(phrase.Either(n == 0, "   Apply        ", "                "), patch.Command)
	}
}

func writeAdviceFigures(text *prose, headers []string, columns []whatif.AdviceFigures) error {
	table := cli.NewTable(text, headers...)
	row := func(title string, cell func(whatif.AdviceFigures) string) {
		table.Row(append([]string{title}, phrase.Each(columns, cell)...)...)
	}
	row("Bill", billOf)
	row("Evictions", func(f whatif.AdviceFigures) string { return strconv.Itoa(f.Evictions) })
	row("Launches", func(f whatif.AdviceFigures) string { return strconv.Itoa(f.Launches) })
	row("Pods waited", waitedOf)
	return table.Flush()
}

func writeAdviceNotes(text *prose, heading string, notes []string) {
	if len(notes) > 0 {
		text.WriteString("\n" + heading + "\n")
	}
	for _, note := range notes {
		text.paragraph("  - ", note)
	}
}
