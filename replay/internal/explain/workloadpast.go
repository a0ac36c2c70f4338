package explain

import (
	"cmp"
	"slices"

	"github.com/karp-sh/karp/internal/core/model"
	"github.com/karp-sh/karp/internal/text/phrase"
	"github.com/karp-sh/karp/replay/internal/tell"
	"github.com/karp-sh/karp/replay/internal/workloads"
)

const (
	// casesShown bounds each list of outages, evictions and waits.
	casesShown = 10
	// burstsKept is many more than are shown, since a burst may turn out long only with its last pod.
	burstsKept = 200
	// drainsKept is how many nodes may lose pods side by side, with each still told as one.
	drainsKept = 200
	// togetherMs is how close the starts of waits are that are told as one burst.
	togetherMs = 30 * model.Second
	// workloadsKept bounds the workloads of a namespace that are ranked.
	workloadsKept = 10_000
)

// history adds up what a ledger reports, in bounded memory.
type history struct {
	outages, waits     sum
	longestOutages     []workloads.Outage
	open               []workloads.Outage
	endings, waitKinds model.Table[string, *sum]
	displaced, drains  int
	daemonsWent        bool
	lastDrains         []*drain
	bursts             []*burst
	harm               model.Table[workloads.Workload, *harm]
}

// sum counts like cases.
type sum struct {
	noun, words   string
	displacing    bool
	n             int
	ms, longestMs int64
	last          tell.Mark
}

func (s *sum) add(at tell.Mark, ms int64) {
	if s.n, s.ms, s.longestMs = s.n+1, s.ms+ms, max(s.longestMs, ms); at.TimeMs >= s.last.TimeMs {
		s.last = at
	}
}

// sumOf puts what a full table has no room for under other.
func sumOf(sums *model.Table[string, *sum], key, words, other string) *sum {
	if !sums.Has(key) && sums.Len() >= totalsKept {
		key, words = other, other
	}
	if !sums.Has(key) {
		sums.Put(key, &sum{})
	}
	s := sums.Get(key)
	s.words = words
	return s
}

// A burst is pods of one workload that began to wait together, for one cause.
type burst struct {
	cause   string
	longest workloads.Wait
	from    tell.Mark
	pods    int
}

// A drain is the pods that lost one node for one cause.
type drain struct {
	first workloads.End
	pods  []string
}

type harm struct {
	workload  workloads.Workload
	outageMs  int64
	displaced int
}

func (h *history) reports() workloads.Reports {
	return workloads.Reports{Wait: h.waited, End: h.ended, Outage: h.wasOut}
}

func (h *history) harmTo(w workloads.Workload) *harm {
	if h.harm.Has(w) {
		return h.harm.Get(w)
	}
	fresh := &harm{workload: w}
	if h.harm.Len() < workloadsKept {
		h.harm.Put(w, fresh)
	}
	return fresh
}

func (h *history) wasOut(o workloads.Outage) {
	h.outages.add(o.From, o.Ms())
	h.harmTo(o.Workload).outageMs += o.Ms()
	if o.Open {
		h.open = append(h.open, o)
	}
	h.longestOutages = append(h.longestOutages, o)
	slices.SortStableFunc(h.longestOutages, func(a, b workloads.Outage) int { return cmp.Or(trueFirst(a.Open, b.Open), cmp.Compare(b.Ms(), a.Ms())) })
	h.longestOutages = h.longestOutages[:min(len(h.longestOutages), casesShown)]
}

func (h *history) ended(e workloads.End) {
	noun := phrase.Either(e.Pod.Daemon(), "daemon pod", "pod")
	s := sumOf(&h.endings, noun+e.Words(), e.Words(), "ended in other ways ("+phrase.When(e.Pod.Daemon(), "daemons, ")+e.Cause.String()+")")
	s.noun = noun
	h.daemonsWent = h.daemonsWent || e.Pod.Daemon() && (e.Cause == workloads.Evicted || e.Cause == workloads.Lost)
	if s.add(e.At, 0); !e.Displaced() {
		return
	}
	s.displacing = true
	h.displaced++
	h.harmTo(e.Pod.Workload).displaced++
	for _, d := range h.lastDrains {
		if d.first.Pod.Node == e.Pod.Node && d.first.Claim == e.Claim && d.first.Words() == e.Words() {
			d.pods = append(d.pods, e.Pod.Name)
			return
		}
	}
	h.drains++
	h.lastDrains = append(h.lastDrains[max(0, len(h.lastDrains)+1-drainsKept):], &drain{e, []string{e.Pod.Name}})
}

func whyWaited(w workloads.Wait) (cause, words string) {
	switch r := foremost(w.Refusal); {
	case r != nil:
		return causeOf(r), "because " + refusalText(r)
	case w.NewNode:
		words = "for a new node to start"
	case w.Pod.Node != "":
		words = "until a running node had room"
	case w.Claim != "":
		words = "for room that karp had planned"
	default:
		words = "with no refusal by karp"
	}
	return words, words
}

func (h *history) waited(w workloads.Wait) {
	cause, words := whyWaited(w)
	h.waits.add(w.From, w.Ms())
	sumOf(&h.waitKinds, cause, words, "for other reasons").add(w.From, w.Ms())
	for _, b := range slices.Backward(h.bursts) {
		if apart := w.From.TimeMs - b.from.TimeMs; max(apart, -apart) <= togetherMs && b.cause == cause && b.longest.Pod.Workload == w.Pod.Workload {
			if b.pods++; w.Ms() > b.longest.Ms() {
				b.longest = w
			}
			if apart < 0 {
				b.from = w.From
			}
			return
		}
	}
	if len(h.bursts) == 2*burstsKept {
		h.bursts = longestBursts(h.bursts, burstsKept)
	}
	h.bursts = append(h.bursts, &burst{cause, w, w.From, 1})
}

func longestBursts(bursts []*burst, n int) []*burst {
	slices.SortStableFunc(bursts, func(a, b *burst) int { return cmp.Compare(b.longest.Ms(), a.longest.Ms()) })
	return bursts[:min(len(bursts), n)]
}
