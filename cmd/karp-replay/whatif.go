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
	"github.com/karp-sh/karp/internal/text/units"
	"github.com/karp-sh/karp/replay/whatif"
)

func newWhatIfCommand() *cobra.Command {
	cmd := &cobra.Command{
		Use:   "whatif LOG...",
		Short: "Estimate what a change would have led to, in the simulator",
		Long: `Whatif starts the simulator from the recorded state at some moment, and drives it with the recorded
demand and with the way in which machines, pods and the cloud were seen to behave. It runs once
without the change and once with it, and sets both beside what happened.

The result is an estimate. The run without the change shows how good a one. For what a change
will do to the cluster as it is now, use preview.`,
		Example: `  karp-replay whatif incident.karp --guard
  karp-replay whatif incident.karp -f pool.yaml --since 03:00 --out regression.yaml`,
		Args: cobra.MinimumNArgs(1),
	}
	format := cli.OutputFlag(cmd)
	readQuestion := questionFlags(cmd, "where to fork: 2026-03-01T03:12:00Z, 03:12, +10m or -10m (default the log's start)")
	file := cmd.Flags().String("out", "", "write the fork, with the change, to this new file as a scenario for karp simulate")
	cmd.RunE = func(cmd *cobra.Command, logs []string) error {
		question, err := readQuestion()
		if err != nil {
			return err
		}
		progress := cli.NewProgress(cmd.ErrOrStderr(), "simulating")
		estimate, err := whatif.Fork(cmd.Context(), sourceOf(cmd, logs, progress.Set), question, *file)
		progress.Done()
		if err != nil {
			return err
		}
		if format.JSON() {
			return cli.WriteJSON(cmd.OutOrStdout(), estimate)
		}
		return writeEstimate(cmd.OutOrStdout(), estimate, *file)
	}
	return cmd
}

func writeEstimate(out io.Writer, e *whatif.Estimate, saved string) error {
	var text strings.Builder
	fmt.Fprintf(&text, "An estimate for %s to %s, from a simulation of the recorded demand.\n\n", describe.Time(e.Start.UnixMilli()), describe.Time(e.End.UnixMilli()))
	headers, columns := []string{"", "RECORDED", "SIMULATED, NO CHANGE"}, []whatif.Figures{e.Recorded, e.Unchanged}
	changed := "SIMULATED, CHANGED"
	if e.Shadow {
		headers, changed = []string{"", "KARPENTER, RECORDED", "KARP, SIMULATED"}, "KARP, SIMULATED AND CHANGED"
	}
	if e.Changed != nil {
		headers, columns = append(headers, changed), append(columns, *e.Changed)
	}
	table := cli.NewTable(&text, headers...)
	row := func(title string, cell func(whatif.Figures) string) {
		cells := []string{title}
		for _, figures := range columns {
			cells = append(cells, cell(figures))
		}
		table.Row(cells...)
	}
	row("Launches", func(f whatif.Figures) string { return launchesOf(f.Launches, f.LaunchesByType) })
	row("Evictions", func(f whatif.Figures) string { return strconv.Itoa(f.Evictions) })
	row("Pods failed", func(f whatif.Figures) string { return strconv.Itoa(f.FailedPods) })
	row("Pods waited", func(f whatif.Figures) string { return describe.Duration(f.WaitSeconds * 1000) })
	row("Cost", func(f whatif.Figures) string { return describe.Dollars(units.Micros(f.Cost)) })
	row("At the end", func(f whatif.Figures) string {
		return fmt.Sprintf("%s, %d pending", describe.Count(f.Nodes, "node"), f.PendingPods)
	})
	err := table.Flush()
	for _, note := range e.Notes {
		fmt.Fprintf(&text, "\nNote: %s.\n", describe.Clean(note))
	}
	if len(e.Assumptions) > 0 {
		text.WriteString("\nThe simulation assumes:\n")
	}
	for _, assumption := range e.Assumptions {
		fmt.Fprintf(&text, "  - %s\n", describe.Clean(assumption))
	}
	if saved != "" {
		fmt.Fprintf(&text, "\nSaved the fork as %s, for karp simulate.\n", describe.Clean(saved))
	}
	_, writeErr := io.WriteString(out, text.String())
	return cmp.Or(err, writeErr)
}
