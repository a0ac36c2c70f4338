package explain

import (
	"cmp"
	"fmt"
	"slices"

	"github.com/karp-sh/karp/internal/core/model"
	"github.com/karp-sh/karp/internal/core/state"
	"github.com/karp-sh/karp/internal/text/describe"
	"github.com/karp-sh/karp/internal/text/phrase"
	pb "github.com/karp-sh/karp/proto"
	"github.com/karp-sh/karp/replay/internal/tell"
	"github.com/karp-sh/karp/replay/internal/workloads"
)

const examplesShown = 5

// present is a subject's pods at the end of the reading, without those that have finished or are stopping.
type present struct {
	pods, ready, pending int
	unready              []*state.Pod
	// groups has the refused first, and then the largest.
	groups []*pendingGroup
}

// pendingGroup is a workload's pods that are pending for one cause. A StatefulSet has a class for each pod.
type pendingGroup struct {
	workload workloads.Workload
	first    *state.Pod
	refusal  *pb.Reason
	pods     int
}

func (l *workloadStory) present(s *state.State) present {
	type key struct {
		workload workloads.Workload
		cause    string
	}
	var now present
	var groups model.Table[key, *pendingGroup]
	for _, p := range s.Pods.All() {
		t := p.Class.Template
		if p.Finished() || p.DeadlineMs != 0 || !l.has(t) {
			continue
		}
		switch now.pods++; {
		case p.Serving():
			now.ready++
		case p.Node != "":
			now.unready = append(now.unready, p)
		default:
			now.pending++
			k, refusal := key{workloads.Of(t, p.Name), p.Phase.String()}, foremost(s.Refusals.Get(t.Id).GetReasons())
			if k.cause += causeOf(refusal); !groups.Has(k) {
				groups.Put(k, &pendingGroup{workload: k.workload, first: p, refusal: refusal})
			}
			groups.Get(k).pods++
		}
	}
	now.groups = slices.SortedStableFunc(slices.Values(groups.Values()), func(a, b *pendingGroup) int {
		return cmp.Or(trueFirst(a.refusal != nil, b.refusal != nil), cmp.Compare(b.pods, a.pods))
	})
	slices.SortStableFunc(now.unready, func(a, b *state.Pod) int { return trueFirst(a.Exit != nil, b.Exit != nil) })
	return now
}

func trueFirst(a, b bool) int {
	switch {
	case a == b:
		return 0
	case a:
		return -1
	}
	return 1
}

// foremost returns the reason that says most of a refusal, or nil.
func foremost(reasons []*pb.Reason) *pb.Reason {
	if len(reasons) == 0 {
		return nil
	}
	return describe.TellingFirst(model.Decisive(reasons))[0]
}

func causeOf(r *pb.Reason) string {
	return fmt.Sprint(r.GetCode(), " ", r.GetPool(), " ", r.GetSubject())
}

func refusalText(r *pb.Reason) string {
	return describe.Reason(r) + phrase.When(r.Pool != "", " (NodePool "+r.Pool+")")
}

// summary follows the subject's name.
func (now present) summary(ongoing []workloads.Outage, several bool) string {
	text := phrase.Either(now.pods == 0, "has no running pod", fmt.Sprintf("has %d of %s ready", now.ready, describe.Count(now.pods, "pod")))
	switch {
	case len(ongoing) > 0 && several:
		text += ", and none in " + describe.List(phrase.Each(ongoing, func(o workloads.Outage) string { return o.Workload.Kind + " " + o.Workload.Name }))
	case len(ongoing) > 0:
		text = "has had no ready pod for " + describe.Duration(ongoing[0].Ms()) + ", since its last was " + ongoing[0].Last.Words()
	}
	if now.pending > 0 {
		text += ". " + describe.Count(now.pending, "pod") + phrase.Either(now.pending == 1, " is pending", " are pending")
		if g := now.groups[0]; g.refusal != nil {
			alike := 0
			for _, other := range now.groups {
				if causeOf(other.refusal) == causeOf(g.refusal) {
					alike += other.pods
				}
			}
			text += phrase.When(alike < now.pending, fmt.Sprintf(", %d of them", alike)) + " because " + refusalText(g.refusal)
		}
	}
	return text
}

func (now present) pendingLines(r *reading, s *state.State) []tell.Line {
	var lines []tell.Line
	for _, g := range now.groups[:min(len(now.groups), examplesShown)] {
		lines = append(lines, tell.Mark{TimeMs: g.first.CreatedMs}.Say("%s of %s, the oldest being %s", describe.Count(g.pods, "pod"), g.workload, g.first.Name))
		if p := r.pods[g.first.ID]; p != nil {
			lines = append(lines, whyPending(s, p, tell.Mark{})...)
		}
	}
	if more := len(now.groups) - examplesShown; more > 0 {
		lines = append(lines, tell.Say("And %s, which karp-replay state lists", describe.Count(more, "more group")))
	}
	return lines
}

func (now present) unreadyLines() []tell.Line {
	var lines []tell.Line
	for _, p := range now.unready[:min(len(now.unready), examplesShown)] {
		text := fmt.Sprintf("Pod %s is %s on node %s", p.Name, describe.Word(p.Phase), p.Node)
		if h := p.Host(); h != nil && !h.Ready() {
			text += ", which is not Ready"
		}
		if p.Exit != nil {
			text += fmt.Sprintf(". A container ended with %s, after %s", tell.Exit(p.Exit), describe.Count(p.Exit.Restarts, "restart"))
		}
		lines = append(lines, tell.Say("%s", text))
	}
	if more := len(now.unready) - examplesShown; more > 0 {
		lines = append(lines, tell.Say("And %d more", more))
	}
	return lines
}
