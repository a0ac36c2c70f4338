package kubeevents

import (
	"cmp"
	"fmt"
	"maps"
	"slices"

	"github.com/karp-sh/karp/internal/core/model"
	"github.com/karp-sh/karp/internal/core/state"
	"github.com/karp-sh/karp/internal/text/describe"
	"github.com/karp-sh/karp/internal/text/phrase"
	pb "github.com/karp-sh/karp/proto"
	"github.com/karp-sh/karp/reducer"
)

// karp plans for numbers of like pods, and kube-scheduler chooses which of them get the room. So what a waiting pod was
// told can become false with no decision that names it. This file remembers what each was told, and puts it right.

const (
	reviewMs = model.Second
	// podsPerSecond keeps within what the writer can send, so that it drops nothing. A burst may reach perKind.
	podsPerSecond = 50
	// firstWordsPerClass leaves room for the other classes in a review.
	firstWordsPerClass = 20
	// A pod's Events are spaced, since their times count in seconds. The space doubles, for a pod whose lot keeps changing.
	leastSpaceMs, mostSpaceMs = 2 * model.Second, 2 * model.Minute
	// repeatMs is a little less than the hour after which Kubernetes forgets an Event.
	repeatMs = 50 * model.Minute
)

// A verdict is that a pod has room on a host, or that karp has no node for it.
type verdict struct {
	// host is a claim's name, or a node's that has none. cause tells one refusal from another.
	host, cause string
}

type told struct {
	verdict
	seq   uint64
	atMs  int64
	words int32
}

type waitingPods struct {
	told map[uint64]told
	// changed is set by any event since the last review, and dueMs is when something that it put off can be said.
	changed           bool
	reviewedMs, dueMs int64
	// spentMs is the time up to which the rate of Events has been used.
	spentMs int64
}

const podCostMs = model.Second / podsPerSecond

// nextWordMs returns when a pod may be told something.
func (w *waitingPods) nextWordMs(pod uint64) int64 {
	atMs := w.spentMs + podCostMs
	if last, known := w.told[pod]; known {
		atMs = max(atMs, last.atMs+model.Doubling(leastSpaceMs, last.words-1, mostSpaceMs))
	}
	return atMs
}

func (a author) tell(p *state.Pod, v verdict, word func() string) {
	b, nowMs := a.board, a.event.TimeMs
	if atMs := b.nextWordMs(p.ID); atMs > nowMs {
		b.dueMs = model.Earliest(b.dueMs, atMs)
		return
	}
	last := b.told[p.ID]
	if last.atMs+2*mostSpaceMs < nowMs {
		last.words = 0
	}
	b.spentMs = max(b.spentMs, nowMs-perKind*podCostMs) + podCostMs
	b.told[p.ID] = told{v, a.event.Seq, nowMs, last.words + 1}
	refused := v.host == ""
	b.posted = append(b.posted, posting{Event: Event{podObject(p.Ref()), refused, phrase.Either(refused, "FailedScheduling", "Nominated"), clip(word())}, seq: a.event.Seq})
}

// nominate leaves out the pods that are to be evicted: not they but their successors will be scheduled.
func (a author) nominate(host *pb.HostRef, pods []uint64) {
	v := verdict{host: cmp.Or(host.GetClaim(), host.GetNode())}
	word := func() string {
		return "the pod should schedule on " + describe.Clean(cmp.Or(phrase.With("node/", host.GetNode()), "nodeclaim/"+v.host))
	}
	for _, id := range pods {
		if p := a.Pods.Get(id); p != nil && p.Node == "" && !a.board.told[id].holds(v, a.event.TimeMs) {
			a.tell(p, v, word)
		}
	}
}

func (t told) holds(v verdict, nowMs int64) bool { return t.verdict == v && nowMs < t.atMs+repeatMs }

// Review tells waiting pods what has changed for them. It returns when to call it again even if nothing happens, or 0.
func (b *Board) Review(now reducer.State, nowMs int64) (againMs int64) {
	s := state.Open(now)
	if s.Epoch.GetRole() != pb.Epoch_ROLE_LEADER || !s.Synced() || s.Demand.Len()+len(b.told) == 0 {
		return 0
	}
	if againMs = b.nextReviewMs(); againMs == 0 || againMs > nowMs {
		return againMs
	}
	b.changed, b.reviewedMs, b.dueMs = false, nowMs, 0
	maps.DeleteFunc(b.told, func(id uint64, _ told) bool {
		p := s.Pods.Get(id)
		return p == nil || p.Finished() || p.Node != "" && (p.Host() == nil || !p.Host().Deleting())
	})
	a := author{State: s, board: b, event: &pb.Event{Seq: s.Seq, TimeMs: nowMs}}
	var news []func()
	for _, class := range slices.SortedFunc(slices.Values(s.Demand.Values()), state.ByOrder) {
		news = append(news, a.reviewClass(class))
	}
	// A false Event is worse than none, so every correction has had its turn by now.
	for _, tell := range news {
		tell()
	}
	return b.nextReviewMs()
}

func (w *waitingPods) nextReviewMs() int64 {
	if w.changed {
		return max(1, w.reviewedMs+reviewMs)
	}
	if w.dueMs != 0 {
		return max(w.dueMs, w.reviewedMs+reviewMs)
	}
	return 0
}

// reviewClass corrects what is false, and returns a function that tells the refused pods that have no Event, or soon will not.
func (a author) reviewClass(class *state.PodClass) func() {
	b, reasons := a.board, a.Refusals.Get(class.Template.Id).GetReasons()
	if reasons == nil && len(b.told) == 0 {
		return func() {}
	}
	roomless := a.shareRoom(class)
	if reasons == nil || len(roomless) == 0 {
		return func() {} // karp is about to plan for them.
	}
	v, message := verdict{cause: causeOf(reasons)}, ""
	word := func() string {
		if message == "" {
			message = describe.Refusal(describe.TellingFirst(reasons)) + ". So karp can launch no node for the pod"
		}
		return message
	}
	var untold []*state.Pod
	for _, p := range roomless {
		switch last, known := b.told[p.ID]; {
		case last.holds(v, a.event.TimeMs):
			b.dueMs = model.Earliest(b.dueMs, last.atMs+repeatMs)
		case known && last.verdict != v:
			a.tell(p, v, word)
		case len(untold) < firstWordsPerClass:
			untold = append(untold, p)
		}
	}
	return func() {
		for _, p := range untold {
			a.tell(p, v, word)
			b.dueMs = model.Earliest(b.dueMs, a.event.TimeMs+reviewMs)
		}
	}
}

// shareRoom deals a class's nominated room out so that as few pods as may be need a new Event, and returns those left without.
func (a author) shareRoom(class *state.PodClass) (roomless []*state.Pod) {
	hosts, left, room := a.Nomination(class.Template.Id).Hosts, a.PendingRoom(class), map[string]int{}
	nameOf := func(h *state.Host) string { return cmp.Or(h.Spec().GetName(), h.Node.GetName()) }
	for _, h := range hosts {
		room[nameOf(h)] = h.Nominated(class.Template.Id)
	}
	var others, refused, leaving []*state.Pod
	for _, p := range class.WaitingPods() {
		switch last := a.board.told[p.ID]; {
		case p.NeedsRoomFor() != state.Pending || p.DeadlineMs != 0:
		case p.Node != "":
			leaving = append(leaving, p)
		case left > 0 && room[last.host] > 0:
			room[last.host]--
			left--
		case last.cause != "":
			refused = append(refused, p)
		default:
			others = append(others, p)
		}
	}
	roomless = slices.Concat(others, refused, leaving)
	for _, h := range hosts {
		n := min(room[nameOf(h)], left, len(roomless))
		for _, p := range roomless[:n] {
			if _, known := a.board.told[p.ID]; known {
				a.nominate(h.Ref(), []uint64{p.ID})
			}
		}
		roomless, left = roomless[n:], left-n
	}
	return roomless
}

// causeOf leaves out how much of a limit is in use, which changes with every node.
func causeOf(reasons []*pb.Reason) string {
	var text []byte
	for _, r := range model.Decisive(reasons) {
		text = fmt.Appendln(text, int32(r.Code), r.Pool, r.Subject, r.Limit, r.UntilMs)
	}
	return string(text)
}
