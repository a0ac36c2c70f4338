//go:build e2e

package live

import (
	"fmt"
	"io"
	"strconv"
	"time"

	"github.com/karp-sh/karp/internal/cli"
)

// WriteText writes a table for each demand, and one for the sums if there are several.
func (r *Result) WriteText(w io.Writer) error {
	for _, o := range r.Demands {
		if err := o.writeTable(w, string(o.Demand)); err != nil {
			return err
		}
	}
	if len(r.Demands) == 1 {
		return nil
	}
	return r.writeTable(w, "all demands")
}

func (o *Outcome) writeTable(w io.Writer, title string) error {
	fmt.Fprintf(w, "\n%s, seed %d, %v\n", title, o.Seed, time.Duration(o.Seconds*float64(time.Second)))
	table := cli.NewTable(w, "", "karp", "Karpenter", "karp/Karpenter", "Balanced", "karp/Balanced", "simulated karp", "simulated/live")
	row := func(name string, decimals int, figure func(*Figures) float64, simulated *float64) {
		text := func(value float64) string { return strconv.FormatFloat(value, 'f', decimals, 64) }
		karp, karpenter, balanced := figure(&o.Karp), figure(&o.Karpenter), figure(&o.KarpenterBalanced)
		foretold, agreement := "-", "-"
		if simulated != nil {
			foretold, agreement = text(*simulated), ratio(*simulated, karp)
		}
		table.Row(name, text(karp), text(karpenter), ratio(karp, karpenter), text(balanced), ratio(karp, balanced), foretold, agreement)
	}
	row("Dollars", 3, func(f *Figures) float64 { return f.Cost }, &o.Simulated.Cost)
	row("Launches", 0, func(f *Figures) float64 { return float64(f.Launches) }, new(float64(o.Simulated.Launches)))
	row("Evictions", 0, func(f *Figures) float64 { return float64(f.Evictions) }, new(float64(o.Simulated.Evictions)))
	row("Seconds that pods waited", 0, func(f *Figures) float64 { return f.WaitSeconds }, nil)
	row("  of those that got a node", 0, func(f *Figures) float64 { return f.BoundWaitSeconds }, o.Simulated.WaitSeconds)
	row("API requests", 0, func(f *Figures) float64 { return float64(f.APIRequests) }, nil)
	row("CPU seconds", 1, func(f *Figures) float64 { return f.CPUSeconds }, nil)
	row("Peak MiB", 0, func(f *Figures) float64 { return f.PeakMiB }, nil)
	row("Dollars an hour at the end", 2, func(f *Figures) float64 { return f.PricePerHour }, nil)
	row("Pods pending at the end", 0, func(f *Figures) float64 { return float64(f.PendingPods) }, nil)
	row("Latest step, seconds late", 1, func(f *Figures) float64 { return f.LateSeconds }, nil)
	if err := table.Flush(); err != nil {
		return err
	}
	fmt.Fprintf(w, "The machine was %.0f%% busy.\n", 100*o.Karp.MachineBusy)
	if o.Karp.MachineBusy > tooBusy {
		fmt.Fprintln(w, "That slows Karpenter more than karp: do not quote these figures.")
	}
	return nil
}

func ratio(a, b float64) string {
	if b == 0 {
		return "-"
	}
	return strconv.FormatFloat(a/b, 'f', 2, 64)
}
