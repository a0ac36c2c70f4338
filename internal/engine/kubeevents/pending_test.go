package kubeevents

import (
	"fmt"
	"strings"
	"testing"

	"github.com/karp-sh/karp/internal/core/model"
	pb "github.com/karp-sh/karp/proto"
)

// inbox holds each object's Events, by name.
type inbox map[string][]Event

// pass lets time go by, with a review whenever the board asks for one.
func (w *world) pass(ms int64, got inbox) {
	for endMs := w.nowMs + ms; ; {
		againMs := w.board.Review(w.step.State(), w.nowMs)
		for _, event := range w.board.Take() {
			got[event.Object.Name] = append(got[event.Object.Name], event)
		}
		if againMs == 0 || againMs > endMs {
			w.nowMs = endMs
			return
		}
		if againMs <= w.nowMs {
			w.t.Fatal("the board asks for a review at once, again")
		}
		w.nowMs = againMs
	}
}

func (in inbox) latest(t *testing.T, lead string, pods ...int) {
	t.Helper()
	for _, pod := range pods {
		if events := in[fmt.Sprint("p", pod)]; len(events) == 0 || !strings.HasPrefix(events[len(events)-1].Message, lead) {
			t.Fatalf("pod %d has %+v, and its latest should begin %q", pod, events, lead)
		}
	}
}

const atLimit, nominated = "NodePool pool: the pool's limit on cpu", "the pod should schedule on node/n"

func (w *world) refuse() {
	w.decide(&pb.Decision{Kind: &pb.Decision_Refuse{Refuse: &pb.Refuse{Template: 7, Count: 1}}, Reasons: []*pb.Reason{
		{Code: pb.Reason_CODE_TAINT, Pool: "gpu", Subject: "gpu"},
		{Code: pb.Reason_CODE_POOL_REQUIREMENT, Pool: "pool"}, {Code: pb.Reason_CODE_POOL_LIMIT, Pool: "pool", Subject: "cpu"},
	}})
}

func (w *world) reserve(pods ...uint64) {
	w.decide(&pb.Decision{Kind: &pb.Decision_Reserve{Reserve: &pb.Reserve{
		Host: &pb.HostRef{Claim: "c", Node: "n"}, Counts: []*pb.PodCount{{Template: 7, Count: int32(len(pods))}}, Pods: pods,
	}}})
}

func (w *world) release() {
	w.decide(&pb.Decision{Kind: &pb.Decision_Release{Release: &pb.Release{Host: &pb.HostRef{Claim: "c"}, Counts: []*pb.PodCount{{Template: 7, Count: 1}}}}})
}

func TestAPodWhoseRoomASiblingTookIsToldOfTheLimit(t *testing.T) {
	w, got := newWorld(t, pb.Epoch_ROLE_LEADER, 4), inbox{}
	w.reserve(1, 2)
	w.refuse()
	w.pass(0, got)
	got.latest(t, nominated, 1, 2)
	got.latest(t, atLimit, 3, 4)

	for _, id := range []uint64{3, 4} {
		w.apply(&pb.Event{Kind: &pb.Event_Pod{Pod: &pb.Pod{Id: id, Node: "n", Phase: pb.PodPhase_POD_PHASE_STARTING}}})
	}
	w.apply(&pb.Event{Kind: &pb.Event_Pod{Pod: &pb.Pod{Id: 5, Name: "p5", Template: 7, Phase: pb.PodPhase_POD_PHASE_UNSCHEDULABLE}}})
	w.pass(model.Second, got)
	got.latest(t, nominated, 1, 2) // Two Events of one second have no order.
	w.pass(model.Second, got)
	got.latest(t, atLimit, 1, 2, 5)
	if len(w.board.told) != 3 {
		t.Errorf("bound pods are remembered: %v", w.board.told)
	}
}

func TestAPodWhoseLotKeepsChangingGetsFewEventsAndATrueLastOne(t *testing.T) {
	w, got := newWorld(t, pb.Epoch_ROLE_LEADER, 1), inbox{}
	w.refuse()
	for range 100 {
		w.pass(3*model.Second, got)
		w.reserve(1)
		w.pass(3*model.Second, got)
		w.release()
	}
	w.pass(mostSpaceMs, got)
	got.latest(t, atLimit, 1)
	w.reserve(1)
	w.pass(mostSpaceMs, got)
	if got.latest(t, nominated, 1); len(got["p1"]) > 15 {
		t.Errorf("%d Events", len(got["p1"]))
	}
}

func TestEveryRefusedPodIsToldAtABoundedRateAndAgainBeforeKubernetesForgets(t *testing.T) {
	const pods = 500
	w, got := newWorld(t, pb.Epoch_ROLE_LEADER, pods), inbox{}
	w.refuse()
	if w.pass(5*model.Second, got); len(got) > 6*firstWordsPerClass {
		t.Errorf("%d pods were told in five seconds", len(got))
	}
	for want := 1; want <= 2; want++ {
		w.pass(30*model.Minute, got)
		for pod := 1; pod <= pods; pod++ {
			if got.latest(t, atLimit, pod); len(got[fmt.Sprint("p", pod)]) != want {
				t.Fatalf("pod %d has %d Events, want %d", pod, len(got[fmt.Sprint("p", pod)]), want)
			}
		}
	}
}

func TestTheOwnerOfAnEvictedPodIsToldOnceAMinute(t *testing.T) {
	w, got := newWorld(t, pb.Epoch_ROLE_LEADER, 0), inbox{}
	w.decide(remove(pb.RemovalReason_REMOVAL_REASON_EXPIRED))
	var id uint64
	evict := func(kind, owner string, labels ...*pb.Label) {
		id++
		w.apply(
			&pb.Event{Kind: &pb.Event_Template{Template: &pb.PodTemplate{Id: 100 + id, Namespace: "ns", Owner: &pb.Owner{Kind: kind, Name: owner}, Labels: labels}}},
			&pb.Event{Kind: &pb.Event_Pod{Pod: &pb.Pod{Id: id, Name: fmt.Sprint("p", id), Template: 100 + id, Node: "n"}}},
		)
		w.decide(&pb.Decision{Kind: &pb.Decision_Evict{Evict: &pb.Evict{Claim: "c", Node: "n", Pods: []*pb.PodRef{{Id: id, Name: fmt.Sprint("p", id)}}}}})
		w.apply(&pb.Event{Kind: &pb.Event_PodRemoved{PodRemoved: id}}, &pb.Event{Kind: &pb.Event_Outcome{Outcome: &pb.Outcome{Intent: w.seq()}}})
		w.pass(40*model.Second, got)
	}
	for range 3 {
		evict("ReplicaSet", "web-abc", &pb.Label{Key: model.LabelRevision, Value: "abc"})
	}
	evict("Job", "report", &pb.Label{Key: "batch.kubernetes.io/controller-uid", Value: "job-uid"})
	evict("DaemonSet", "agent")
	got.latest(t, "node n goes because it has expired, so karp evicted the pod", 1, 2, 3, 4, 5)
	want := Event{Object{OwnerKind: "Deployment", Namespace: "ns", Name: "web"}, false, "Evicted", "node n goes because it has expired, so karp evicted pod p3"}
	if web, job := got["web"], got["report"]; len(web) != 2 || web[1] != want || len(job) != 1 || job[0].Object.UID != "job-uid" || got["agent"] != nil {
		t.Errorf("got %+v", got)
	}
}
