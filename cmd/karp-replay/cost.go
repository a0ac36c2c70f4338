package main

import (
	"cmp"
	"encoding/csv"
	"errors"
	"fmt"
	"io"
	"slices"
	"strings"

	"github.com/spf13/cobra"

	"github.com/karp-sh/karp/internal/cli"
	"github.com/karp-sh/karp/internal/text/describe"
	"github.com/karp-sh/karp/internal/text/phrase"
	"github.com/karp-sh/karp/internal/text/units"
	"github.com/karp-sh/karp/replay"
)

func newCostCommand() *cobra.Command {
	cmd := &cobra.Command{
		Use:   "cost LOG...",
		Short: "Say who used the money, what was idle, and what kept it idle",
		Long: `Cost splits each node's price among its pods, by what they request. The rest is idle, and is put down to
whatever kept the node. The parts add up to summary's cost, at the recorded prices, NodeOverlays included.
Nodes in capacity reservations are shown beside the bill, at what they would have cost on demand.

With label:KEY a pod goes by its own label, or else its namespace's, or else its node's.

A time is 2026-03-01T03:12:00Z, 03:12 (UTC), +10m from the log's start, or -10m from its end.`,
		Example: `  karp-replay cost karp-log
  karp-replay cost karp-log --by workload --since -6h
  karp-replay cost karp-log --by label:team -o csv > teams.csv`,
		Args: cobra.MinimumNArgs(1),
	}
	var query replay.CostQuery
	flags := cmd.Flags()
	flags.StringVar(&query.By, "by", "namespace", "what a row is: namespace, workload, pool, type or label:KEY")
	flags.StringVar(&query.Since, "since", "", "the earliest `time`")
	flags.StringVar(&query.Until, "until", "", "the latest `time`")
	top := flags.Int("top", 20, "the most `rows` in each table, or 0 for all; JSON and CSV have all")
	format := cli.OutputFlag(cmd, cli.FormatCSV)
	cmd.RunE = func(cmd *cobra.Command, logs []string) error {
		if *top < 0 {
			return errors.New("--top is a number of rows, or 0 for all")
		}
		progress := cli.NewProgress(cmd.ErrOrStderr(), "reading")
		costs, err := replay.Cost(cmd.Context(), sourceOf(cmd, logs, progress.Set), query)
		progress.Done()
		switch {
		case costs == nil:
			return err
		case format.JSON():
			return cmp.Or(err, cli.WriteJSON(cmd.OutOrStdout(), costs))
		case *format == cli.FormatCSV:
			return cmp.Or(err, writeCostCSV(cmd.OutOrStdout(), costs))
		}
		return cmp.Or(err, writeCosts(cmd.OutOrStdout(), costs, *top))
	}
	return cmd
}

const idleName = "(idle)"

func writeCosts(out io.Writer, c *replay.Costs, top int) error {
	money := func(dollars float64) string { return describe.Dollars(units.Micros(dollars)) }
	share := func(dollars float64) string { return fmt.Sprintf("%.1f%%", 100*dollars/cmp.Or(c.Total, 1)) }
	fmt.Fprintf(out, "%s from %s to %s (%s)\n", money(c.Total), describe.Time(c.Start.UnixMilli()), describe.Time(c.End.UnixMilli()),
		describe.Duration(c.End.Sub(c.Start).Milliseconds()))
	for _, gap := range c.Gaps {
		fmt.Fprintf(out, "Not counted: the gap from %s\n", gapText(gap))
	}
	if c.Reserved > 0 {
		fmt.Fprintf(out, "Not counted: nodes in capacity reservations, which would have cost %s on demand\n", money(c.Reserved))
	}
	if c.Total+c.Reserved == 0 {
		return nil
	}
	fmt.Fprintln(out)
	headers := []string{strings.ToUpper(strings.TrimPrefix(c.By, "label:")), "USED", "OF THE BILL"}
	withIdle := slices.ContainsFunc(c.Rows, func(r replay.CostRow) bool { return r.Idle > 0 })
	if withIdle {
		headers = append(headers, "ITS IDLE ROOM")
	}
	if c.Reserved > 0 {
		headers = append(headers, "IN RESERVATIONS")
	}
	used := cli.NewTable(out, headers...)
	for _, r := range firstAndRest(c.Rows, top, func(rest, r replay.CostRow, name string) replay.CostRow {
		return replay.CostRow{Name: name, Cost: rest.Cost + r.Cost, Idle: rest.Idle + r.Idle, Reserved: rest.Reserved + r.Reserved}
	}) {
		cells := []string{r.Name, money(r.Cost), share(r.Cost)}
		if withIdle {
			cells = append(cells, money(r.Idle))
		}
		used.Row(append(cells, money(r.Reserved))[:len(headers)]...)
	}
	used.Row(idleName, money(c.Idle), share(c.Idle))
	if err := used.Flush(); err != nil || len(c.IdleCauses) == 0 {
		return err
	}
	fmt.Fprintln(out)
	idle := cli.NewTable(out, "KEPT IDLE BY", "OF", "IDLE", "OF THE BILL", "MEANING")
	for _, r := range firstAndRest(c.IdleCauses, top, func(rest, r replay.IdleRow, name string) replay.IdleRow {
		return replay.IdleRow{Subject: name, Cost: rest.Cost + r.Cost}
	}) {
		idle.Row(cmp.Or(string(r.Cause), "-"), cmp.Or(r.Subject, "-"), money(r.Cost), share(r.Cost), cmp.Or(r.Cause.Meaning(), "-"))
	}
	return idle.Flush()
}

// firstAndRest keeps the first rows, and adds the others up as one.
func firstAndRest[Row replay.CostRow | replay.IdleRow](rows []Row, top int, add func(rest, row Row, name string) Row) []Row {
	if top == 0 || len(rows) <= top {
		return rows
	}
	var rest Row
	for _, row := range rows[top:] {
		rest = add(rest, row, fmt.Sprintf("(%d more)", len(rows)-top))
	}
	return append(rows[:top:top], rest)
}

// writeCostCSV has a column of money that adds up to the bill, and one for reservations.
func writeCostCSV(out io.Writer, c *replay.Costs) error {
	decimal := func(dollars float64) string { return units.Decimal(units.Micros(dollars)) }
	records := [][]string{{"name", "cost", "cause", "subject", "reserved"}}
	for _, r := range c.Rows {
		records = append(records, []string{asText(r.Name), decimal(r.Cost), "", "", phrase.When(r.Reserved > 0, decimal(r.Reserved))})
	}
	for _, r := range c.IdleCauses {
		records = append(records, []string{idleName, decimal(r.Cost), string(r.Cause), asText(r.Subject), ""})
	}
	return csv.NewWriter(out).WriteAll(records)
}

// asText keeps a spreadsheet from taking a name for a formula.
func asText(name string) string {
	name = describe.Clean(name)
	return phrase.When(strings.IndexAny(strings.TrimSpace(name), "=+-@") == 0, "'") + name
}
