// Package simulate is what `karp simulate` does: run a scenario, verify its log, and tell the story.
package simulate

import (
	"bufio"
	"context"
	"fmt"
	"io"
	"os"
	"strconv"
	"strings"
	"time"

	"github.com/karp-sh/karp/internal/cli"
	"github.com/karp-sh/karp/internal/sim"
	"github.com/karp-sh/karp/internal/sim/scenario"
	"github.com/karp-sh/karp/internal/text/describe"
	"github.com/karp-sh/karp/internal/text/units"
	"github.com/karp-sh/karp/replay"
)

// A long story is cut to its beginning and its end. The log has the rest.
const (
	firstLines = 150
	lastLines  = 50
)

// Report is the outcome of a simulation.
type Report struct {
	Launches     int `json:"launches"`
	Terminations int `json:"terminations"`
	Evictions    int `json:"evictions"`
	// PendingPods, Nodes and PricePerHour are as of the end.
	PendingPods  int     `json:"pendingPods"`
	Nodes        int     `json:"nodes"`
	PricePerHour float64 `json:"pricePerHour"`
	// Cost is in dollars, over the whole run.
	Cost               float64 `json:"cost"`
	PodsWaited         int     `json:"podsWaited"`
	PodsWaitedTwice    int     `json:"podsWaitedTwice"`
	LongestWaitSeconds float64 `json:"longestWaitSeconds"`
	// WaitSeconds is the sum of the waits that PodsWaited counts.
	WaitSeconds float64 `json:"waitSeconds"`
	// LastChangeSeconds is when the running instances or their prices last changed.
	LastChangeSeconds float64 `json:"lastChangeSeconds"`
	// ReservedHours sums the time that instances ran in reservations, which Cost leaves out.
	ReservedHours float64 `json:"reservedHours"`
	// Reservations is sorted by ID, and Buffers and StaticPools by name.
	Reservations []Reservation `json:"reservations,omitempty"`
	Buffers      []Buffer      `json:"buffers,omitempty"`
	StaticPools  []StaticPool  `json:"staticPools,omitempty"`
	// Events, Decisions and Divergences come from verifying the log.
	Events      int `json:"events"`
	Decisions   int `json:"decisions"`
	Divergences int `json:"divergences"`
	// Logs is empty unless a folder was named.
	Logs []string `json:"logs"`

	FirstDivergence string   `json:"-"`
	Warnings        []string `json:"-"`

	result *sim.Result
	story  []line
	// untold counts the lines cut out after the first ones.
	untold int
}

type line struct {
	at   time.Duration
	text string
}

// Simulate runs a scenario and verifies its log, which goes to a temporary folder unless the options name one.
func Simulate(ctx context.Context, s *scenario.Scenario, options sim.Options) (*Report, error) {
	r, keepLog := &Report{Logs: []string{}}, options.LogDir != ""
	if !keepLog {
		dir, err := os.MkdirTemp("", "karp-simulation-")
		if err != nil {
			return nil, err
		}
		defer func() { _ = os.RemoveAll(dir) }() // What is left in a temporary folder does no harm.
		options.LogDir = dir
	}
	options.Narrate = r.tell
	result, err := sim.Run(ctx, s, options)
	if err != nil {
		return nil, err
	}
	verified, err := replay.Verify(ctx, replay.Source{Paths: result.Logs})
	if err != nil {
		return nil, fmt.Errorf("verifying the log: %w", err)
	}
	r.result, r.Warnings = result, result.Warnings
	r.Launches, r.Terminations, r.Evictions = len(result.Launches), len(result.Terminations), len(result.Evictions)
	r.PendingPods, r.Nodes = len(result.Pending), result.Cluster.Nodes.Len()
	r.PricePerHour, r.Cost = units.Dollars(result.PriceMicros()), units.Dollars(result.SpentMicros())
	r.PodsWaited, r.PodsWaitedTwice, r.LongestWaitSeconds = len(result.Waits), result.WaitedTwice(), result.LongestWait().Seconds()
	for _, wait := range result.Waits {
		r.WaitSeconds += (wait.Bound - wait.Since).Seconds()
	}
	r.LastChangeSeconds = result.Fleet[len(result.Fleet)-1].At.Seconds()
	r.sumUpStanding()
	r.Events, r.Decisions, r.Divergences = verified.Events, verified.Decisions, verified.Divergences
	if len(verified.First) > 0 {
		first := verified.First[0]
		r.FirstDivergence = fmt.Sprintf("at event %d it has %q, and the replay %q", first.Seq, first.Recorded, first.Replayed)
	}
	if keepLog {
		r.Logs = result.Logs
	}
	return r, nil
}

func (r *Report) tell(at time.Duration, text string) {
	if len(r.story) == firstLines+lastLines {
		r.story = append(r.story[:firstLines], r.story[firstLines+1:]...)
		r.untold++
	}
	r.story = append(r.story, line{at, text})
}

func clockTime(d time.Duration) string {
	seconds := int64(d / time.Second)
	return fmt.Sprintf("%d:%02d:%02d", seconds/3600, seconds/60%60, seconds%60)
}

// WriteText writes the story, and then the figures.
func (r *Report) WriteText(w io.Writer) error {
	// The buffer keeps the first error for Flush.
	out := bufio.NewWriter(w)
	width := len(clockTime(r.result.Duration))
	for i, l := range r.story {
		if i == firstLines && r.untold > 0 {
			_, _ = fmt.Fprintf(out, "%*s  (%s more; karp-replay events shows all of a log kept with --log)\n", width, "...", describe.Count(r.untold, "line"))
		}
		_, _ = fmt.Fprintf(out, "%*s  %s\n", width, clockTime(l.at), describe.Clean(l.text))
	}
	_, _ = fmt.Fprintf(out, "\nAfter %s:\n", describe.Duration(r.result.Duration.Milliseconds()))
	table := cli.NewTable(out)
	table.Row("  Launches", strconv.Itoa(r.Launches))
	table.Row("  Terminations", strconv.Itoa(r.Terminations))
	table.Row("  Evictions", strconv.Itoa(r.Evictions))
	table.Row("  Pending pods", r.pending())
	table.Row("  Nodes", fmt.Sprintf("%d, at %s", r.Nodes, describe.Price(r.result.PriceMicros())))
	table.Row("  Cost", describe.Dollars(r.result.SpentMicros()))
	r.writeStanding(table)
	if r.PodsWaited > 0 {
		table.Row("  Waits", fmt.Sprintf("%s, for %s at most; %d needed a second round of nodes",
			describe.Count(r.PodsWaited, "pod"), describe.Duration(r.result.LongestWait().Milliseconds()), r.PodsWaitedTwice))
	}
	table.Row("  Replay", fmt.Sprintf("%s, %s, %s", describe.Count(r.Events, "event"), describe.Count(r.Decisions, "decision"), describe.Count(r.Divergences, "divergence")))
	if len(r.Logs) > 0 {
		table.Row("  Log", strings.Join(r.Logs, ", "))
	}
	if err := table.Flush(); err != nil {
		return err
	}
	return out.Flush()
}

func (r *Report) pending() string {
	if r.PendingPods == 0 {
		return "0"
	}
	names := make([]string, r.PendingPods)
	for i, pod := range r.result.Pending {
		names[i] = pod.Namespace + "/" + pod.Name
	}
	return fmt.Sprintf("%d (%s)", r.PendingPods, describe.List(names))
}
