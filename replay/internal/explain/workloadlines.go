package explain

import (
	"cmp"
	"fmt"
	"slices"
	"strings"

	"github.com/karp-sh/karp/internal/text/describe"
	"github.com/karp-sh/karp/internal/text/phrase"
	"github.com/karp-sh/karp/replay/internal/tell"
	"github.com/karp-sh/karp/replay/internal/workloads"
)

func (h *history) summary(startMs int64, several bool) string {
	var parts []string
	if h.outages.n > 0 {
		parts = append(parts, fmt.Sprintf("%s no ready pod %s, for %s%s", phrase.Either(several, "a workload had", "it had"),
			phrase.Either(h.outages.n == 1, "once", describe.Count(h.outages.n, "time")), describe.Duration(h.outages.ms), phrase.When(h.outages.n > 1, " in all")))
	}
	if h.displaced == 0 {
		parts = append(parts, "no pod was evicted"+phrase.When(h.daemonsWent, ", daemons aside"))
	} else {
		most := h.rankedEndings()[0]
		parts = append(parts, describe.Count(most.n, "pod")+phrase.Either(most.n == 1, " was ", " were ")+most.words+
			phrase.When(h.displaced > most.n, fmt.Sprintf(", and %d more lost a node for other causes", h.displaced-most.n)))
	}
	if h.waits.n > 0 {
		parts = append(parts, fmt.Sprintf("%s waited for a node, for %s%s", describe.Count(h.waits.n, "pod"), phrase.When(h.waits.n > 1, "up to "), describe.Duration(h.waits.longestMs)))
	} else {
		parts = append(parts, "no pod waited for a node")
	}
	return "Since " + describe.Time(startMs) + ": " + strings.Join(parts, "; ")
}

func (h *history) answer(e *Explanation, several bool) {
	if several {
		e.answer("Which workloads were hurt most?", h.harmLines()...)
	}
	e.answer(phrase.Either(several, "When did a workload have no ready pod?", "When did it have no ready pod?"), h.outageLines(several)...)
	e.answer("Who ended its pods, and why?", h.endingLines()...)
	e.answer(phrase.Either(h.drains > casesShown, "Which pods lost their node last?", "Which pods lost their node?"), h.displacedLines()...)
	e.answer("Why did its pods wait?", h.waitLines()...)
	e.answer(phrase.Either(len(h.bursts) > casesShown, "When did they wait longest?", "When did they wait?"), h.burstLines(several)...)
}

func (h *history) harmLines() []tell.Line {
	ranked := slices.SortedStableFunc(slices.Values(h.harm.Values()), func(a, b *harm) int {
		return cmp.Or(cmp.Compare(b.outageMs, a.outageMs), cmp.Compare(b.displaced, a.displaced))
	})
	var lines []tell.Line
	for _, w := range ranked[:min(len(ranked), casesShown)] {
		lines = append(lines, tell.Say("%s: %s%s lost a node", w.workload,
			phrase.When(w.outageMs > 0, "no ready pod for "+describe.Duration(w.outageMs)+"; "), describe.Count(w.displaced, "pod")))
	}
	return andMore(lines, len(ranked), "workload")
}

func andMore(lines []tell.Line, all int, noun string) []tell.Line {
	if all > len(lines) {
		return append(lines, tell.Say("This leaves out %s", describe.Count(all-len(lines), noun)))
	}
	return lines
}

func (h *history) outageLines(several bool) []tell.Line {
	var lines []tell.Line
	for _, o := range h.longestOutages {
		lines = append(lines, o.From.Say("%s %s%s: its last, %s, was %s%s%s", phrase.Either(several, o.Workload.String()+", for", "For"),
			describe.Duration(o.Ms()), phrase.When(o.Open, " so far"), o.Last.Pod.Name, o.Last.Words(), whereAndWhy(o.Last),
			phrase.When(!o.Open && !o.Recovered, ". It ended when the workload had no pod left")))
	}
	slices.SortStableFunc(lines, tell.ByTime)
	return andMore(lines, h.outages.n, "shorter time")
}

// whereAndWhy names the node, and the decision that explain has more on.
func whereAndWhy(e workloads.End) string {
	facts := "node " + e.Pod.Node + phrase.With(", for pod ", e.Preemptor)
	if seq := cmp.Or(e.Removal.Move, e.Removal.Decision.Seq); seq != 0 {
		facts += fmt.Sprint(", decision ", seq)
	}
	return " (" + facts + ")"
}

// rankedEndings has those that displace pods first, and then the commonest.
func (h *history) rankedEndings() []*sum {
	return slices.SortedStableFunc(slices.Values(h.endings.Values()), func(a, b *sum) int {
		return cmp.Or(trueFirst(a.displacing, b.displacing), cmp.Compare(b.n, a.n))
	})
}

func (h *history) endingLines() []tell.Line {
	var lines []tell.Line
	for _, s := range h.rankedEndings() {
		lines = append(lines, tell.Say("%s %s, %s %s", describe.Count(s.n, s.noun), s.words, phrase.Either(s.n == 1, "at", "the last at"), describe.Time(s.last.TimeMs)))
	}
	return andMore(lines[:min(len(lines), casesShown)], len(lines), "rarer cause")
}

func (h *history) displacedLines() []tell.Line {
	var lines []tell.Line
	for _, d := range h.lastDrains[max(0, len(h.lastDrains)-casesShown):] {
		e := d.first
		lines = append(lines, cmp.Or(e.Eviction, e.At).Say("%s %s%s: %s", describe.Count(len(d.pods), "pod"), e.Words(), whereAndWhy(e), describe.List(d.pods)))
	}
	return lines
}

func (h *history) waitLines() []tell.Line {
	var lines []tell.Line
	for _, s := range slices.SortedStableFunc(slices.Values(h.waitKinds.Values()), func(a, b *sum) int { return cmp.Compare(b.ms, a.ms) }) {
		lines = append(lines, tell.Say("%s waited %s%s, %s", describe.Count(s.n, "pod"), describe.Duration(s.ms/int64(s.n)), phrase.When(s.n > 1, " on average"), s.words))
	}
	return andMore(lines[:min(len(lines), casesShown)], len(lines), "lesser cause")
}

func (h *history) burstLines(several bool) []tell.Line {
	var lines []tell.Line
	for _, b := range longestBursts(h.bursts, casesShown) {
		w := b.longest
		_, why := whyWaited(w)
		if w.Refusal == nil && b.pods == 1 {
			why += phrase.With(": ", cmp.Or(w.Pod.Node, w.Claim))
		}
		lines = append(lines, b.from.Say("%s%s waited %s%s%s, %s%s", phrase.Either(b.pods == 1, "Pod "+w.Pod.Name, describe.Count(b.pods, "pod")),
			phrase.When(several && b.pods > 1, " of "+w.Pod.Workload.String()), phrase.When(b.pods > 1, "up to "), describe.Duration(w.Ms()), phrase.When(w.Open, " so far"), why,
			phrase.When(!w.Open && w.Pod.Node == "", phrase.Either(b.pods == 1, ". It", ". The longest")+" went away without a node")))
	}
	slices.SortStableFunc(lines, tell.ByTime)
	return lines
}
