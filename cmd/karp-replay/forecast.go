package main

import (
	"cmp"
	"fmt"
	"math"
	"slices"
	"strconv"
	"strings"

	"github.com/karp-sh/karp/internal/core/model"
	"github.com/karp-sh/karp/internal/text/describe"
	"github.com/karp-sh/karp/internal/text/phrase"
	"github.com/karp-sh/karp/replay/whatif"
)

func inWords(seconds int64) string { return describe.Duration(seconds * model.Second) }

func pageOf(f *whatif.Forecast, mostRows int) *page {
	p := &page{title: "Preview from " + describe.Time(f.Start.UnixMilli()) + ": an estimate, by simulation", mostRows: mostRows, lead: verdictOf(f)}
	p.list("Mind", f.Warnings)
	p.table("The edit", []string{"Changes", "In"}, rowsOf(f.Changes, func(c whatif.Change) []string {
		return []string{c.Subject, phrase.Either(c.Added, "all: it is new", strings.Join(c.Fields, ", "))}
	}))
	p.table("Nodes replaced or removed", []string{"Node", "Pool", "Type", "Gone after", "Why"}, rowsOf(f.Replaced, func(n whatif.Node) []string {
		return []string{n.Name, n.NodePool, n.InstanceType, inWords(n.Seconds), n.Why}
	}))
	p.table("Nodes that have to go, and cannot", []string{"Node", "Pool", "Type", "Why"}, rowsOf(f.Blocked, goingRow))
	p.table("In the way", []string{"Nodes", "For", "What"}, rowsOf(f.Obstacles, func(o whatif.Obstacle) []string {
		return []string{strconv.Itoa(o.Nodes), phrase.Either(o.Lasting, "to the end", inWords(o.Seconds)), o.Text}
	}))
	p.table("Pods evicted", []string{"Workload", "Evictions", "Pods"}, evictionRows(f.Evicted))
	p.table("Pods left without a node", []string{"Workload", "Pods", "Why"}, rowsOf(f.Pending, func(pending whatif.Pending) []string {
		return []string{pending.Workload, strconv.Itoa(pending.Pods), pending.Why}
	}))
	p.table("Nodes that the edit keeps", []string{"Node", "Pool", "Type", "Why it would go"}, rowsOf(f.Spared, goingRow))
	p.table("Nodes that go, or wait to, without the edit too", []string{"Node", "Pool", "Type", "Why"}, rowsOf(f.Anyway, func(n whatif.Node) []string {
		n.Why += phrase.With(", but ", strings.Join(n.BlockedBy, "; "))
		return goingRow(n)
	}))
	if len(f.Changes) > 0 {
		p.sections = append(p.sections, section{title: "All that happens", headers: []string{"", "Without the edit", "With it"}, rows: outcomeRows(f)})
	}
	p.list("The simulation assumes", f.Assumptions)
	return p
}

func rowsOf[T any](items []T, row func(T) []string) (rows [][]string) {
	for _, item := range items {
		rows = append(rows, row(item))
	}
	return rows
}

func goingRow(n whatif.Node) []string { return []string{n.Name, n.NodePool, n.InstanceType, n.Why} }

// verdictOf holds none of the cluster's names.
func verdictOf(f *whatif.Forecast) (sentences []string) {
	say := func(holds bool, format string, args ...any) {
		if holds {
			sentences = append(sentences, fmt.Sprintf(format, args...))
		}
	}
	if len(f.Changes) == 0 {
		return []string{fmt.Sprintf("The edit changes nothing that the log records. The cluster has %s, at $%.2f a month.", describe.Count(f.NodesNow, "node"), f.MonthlyCostNow)}
	}
	for _, breach := range f.Breaches {
		say(true, "Over a limit: %s.", breach)
	}
	say(f.NodesReplaced > 0, "The edit replaces or removes %d of %s and evicts %s, in %s.",
		f.NodesReplaced, describe.Count(f.NodesNow, "node"), describe.Count(f.Evictions, "pod"), inWords(f.Seconds))
	say(f.NodesReplaced == 0, "The edit replaces no node%s and evicts %s%s.", phrase.When(f.NodesBlocked > 0, " for now"),
		phrase.Either(f.Evictions == 0, "no pod", describe.Count(f.Evictions, "pod")), phrase.When(f.Seconds > 0, ", and takes "+inWords(f.Seconds)))
	say(f.NodesBlocked > 0, "%s will have to go, and cannot.", describe.Count(f.NodesBlocked, phrase.Either(f.NodesReplaced > 0, "more node", "node")))
	say(f.PodsPending > 0, "It leaves %s without a node.", describe.Count(f.PodsPending, "pod"))
	say(f.MonthlyCostIncrease == 0, "The monthly cost stays at $%.2f.", f.MonthlyCostAfter)
	say(f.MonthlyCostIncrease != 0, "The monthly cost %s by $%.2f%s, from $%.2f to $%.2f.", phrase.Either(f.MonthlyCostIncrease > 0, "rises", "falls"), math.Abs(f.MonthlyCostIncrease),
		phrase.When(f.MonthlyCostBefore > 0, fmt.Sprintf(" (%.1f%%)", 100*math.Abs(f.MonthlyCostIncrease)/f.MonthlyCostBefore)), f.MonthlyCostBefore, f.MonthlyCostAfter)
	say(f.Without.Launches+f.Without.Removals > 0, "Even without the edit, karp launches %s, removes %d and evicts %s, and the monthly cost goes from $%.2f to $%.2f.",
		describe.Count(f.Without.Launches, "node"), f.Without.Removals, describe.Count(f.Without.Evictions, "pod"), f.MonthlyCostNow, f.MonthlyCostBefore)
	say(f.Without.Evictions > 0 && f.MonthlyCostIncrease != 0, "Which nodes it consolidates is partly chance, so a small difference may be too.")
	say(!f.Settled, "The cluster has not settled within the horizon of %s, so more would follow: see --horizon.", inWords(f.HorizonSeconds))
	return sentences
}

func evictionRows(evicted []whatif.Eviction) (rows [][]string) {
	var byWorkload model.Table[string, []string]
	for _, e := range evicted {
		_, name, _ := strings.Cut(e.Pod, "/")
		byWorkload.Put(e.Workload, append(byWorkload.Get(e.Workload), name+phrase.When(e.Forced, " (forced)")+phrase.When(e.Undrained, " (goes down with its node)")))
	}
	var workloads []string
	for workload := range byWorkload.All() {
		workloads = append(workloads, workload)
	}
	slices.SortStableFunc(workloads, func(a, b string) int { return cmp.Compare(len(byWorkload.Get(b)), len(byWorkload.Get(a))) })
	for _, workload := range workloads {
		const named = 3
		pods := byWorkload.Get(workload)
		more := phrase.When(len(pods) > named, fmt.Sprintf(" and %d more", len(pods)-named))
		rows = append(rows, []string{workload, strconv.Itoa(len(pods)), strings.Join(pods[:min(named, len(pods))], ", ") + more})
	}
	return rows
}

func outcomeRows(f *whatif.Forecast) (rows [][]string) {
	row := func(title string, cell func(whatif.Outcome) string) {
		rows = append(rows, []string{title, cell(f.Without), cell(f.With)})
	}
	row("Launches", func(o whatif.Outcome) string { return launchesOf(o.Launches, o.LaunchesByType) })
	row("Removals", func(o whatif.Outcome) string { return strconv.Itoa(o.Removals) })
	row("Evictions", func(o whatif.Outcome) string { return strconv.Itoa(o.Evictions) })
	row("Longest wait for a node", func(o whatif.Outcome) string { return inWords(o.LongestWaitSeconds) })
	row("At rest after", func(o whatif.Outcome) string {
		return phrase.Either(o.Settled, inWords(o.Seconds), "not within "+inWords(f.HorizonSeconds))
	})
	row("At the end", func(o whatif.Outcome) string {
		return fmt.Sprintf("%s, %d pending", describe.Count(o.Nodes, "node"), o.PendingPods)
	})
	row("Monthly cost", func(o whatif.Outcome) string { return fmt.Sprintf("$%.2f", o.MonthlyCost) })
	return rows
}

func launchesOf(launches int, byType map[string]int) string {
	if len(byType) > 2 {
		return fmt.Sprintf("%d (%d types)", launches, len(byType))
	}
	return tally(launches, byType)
}
