package workloads

import (
	"fmt"
	"slices"
	"strings"
	"testing"

	"github.com/karp-sh/karp/internal/core/model"
	pb "github.com/karp-sh/karp/proto"
)

const (
	pending    = pb.PodPhase_POD_PHASE_UNSCHEDULABLE
	preempting = pb.PodPhase_POD_PHASE_PREEMPTING
	running    = pb.PodPhase_POD_PHASE_RUNNING
	ready      = pb.PodPhase_POD_PHASE_READY
	succeeded  = pb.PodPhase_POD_PHASE_SUCCEEDED
	failed     = pb.PodPhase_POD_PHASE_FAILED

	startMs    = model.Day
	providerID = "aws:///a/i-1"
)

// A world has the claim "c" with the node "n", on which the pod p1 is ready. Its reports give times in seconds.
type world struct {
	*Ledger
	template *pb.PodTemplate
	seq      uint64
	nowMs    int64
	reports  []string
}

func templateOf(kind, name string, labels ...*pb.Label) *pb.PodTemplate {
	return &pb.PodTemplate{Id: 7, Namespace: "ns", Owner: &pb.Owner{Kind: kind, Name: name}, Labels: labels}
}

func newWorld(role pb.Epoch_Role, kind string) *world {
	w := &world{nowMs: startMs, template: templateOf(kind, "web")}
	span := func(s Span) string {
		return fmt.Sprint((s.From.TimeMs-startMs)/1000, "-", (s.To.TimeMs-startMs)/1000, strings.Repeat(" open", difference(false, s.Open)))
	}
	w.Ledger = New(Reports{
		Wait: func(wait Wait) {
			w.reports = append(w.reports, fmt.Sprintf("%s waited %s refused %d", wait.Pod.Name, span(wait.Span), len(wait.Refusal)))
		},
		End:    func(e End) { w.reports = append(w.reports, e.Pod.Name+" "+e.Words()) },
		Outage: func(o Outage) { w.reports = append(w.reports, fmt.Sprint("outage ", span(o.Span), " ", o.Last.Cause)) },
	})
	w.list(role)
	return w
}

func (w *world) list(role pb.Epoch_Role) {
	w.event(&pb.Event{Kind: &pb.Event_Epoch{Epoch: &pb.Epoch{Role: role}}})
	w.claim(&pb.Claim{})
	w.node(&pb.Node{}, pb.Truth_TRUTH_TRUE)
	w.pod(1, ready, "n")
	w.event(&pb.Event{Kind: &pb.Event_Sync{Sync: &pb.Sync{Kind: pb.ObjectKind_OBJECT_KIND_POD}}})
}

func (w *world) event(e *pb.Event) {
	w.seq++
	e.Seq, e.TimeMs = w.seq, w.nowMs
	w.Observe(e)
}

func (w *world) at(seconds int64) *world {
	w.nowMs = startMs + seconds*model.Second
	return w
}

func (w *world) claim(c *pb.Claim) {
	c.Name, c.Pool, c.ProviderId = "c", "pool", providerID
	w.event(&pb.Event{Kind: &pb.Event_Claim{Claim: c}})
}

func (w *world) node(n *pb.Node, ready pb.Truth) {
	n.Name, n.ProviderId, n.Conditions = "n", providerID, []*pb.Condition{{Type: model.ConditionReady, Status: ready}}
	w.event(&pb.Event{Kind: &pb.Event_Node{Node: n}})
}

func (w *world) pod(id uint64, phase pb.PodPhase, node string) {
	w.event(&pb.Event{Kind: &pb.Event_Template{Template: w.template}})
	name := fmt.Sprint("p", id)
	w.event(&pb.Event{Kind: &pb.Event_Pod{Pod: &pb.Pod{Id: id, Uid: name, Name: name, Template: w.template.Id, Phase: phase, Node: node}}})
}

func (w *world) stop(id uint64) {
	w.event(&pb.Event{Kind: &pb.Event_Pod{Pod: &pb.Pod{Id: id, Phase: ready, Node: "n", DeadlineMs: w.nowMs + 1}}})
}

func (w *world) remove(id uint64) { w.event(&pb.Event{Kind: &pb.Event_PodRemoved{PodRemoved: id}}) }

func (w *world) removeObject(kind pb.ObjectKind, name string) {
	w.event(&pb.Event{Kind: &pb.Event_Removed{Removed: &pb.ObjectRef{Kind: kind, Name: name}}})
}

func (w *world) decide(d *pb.Decision) { w.event(&pb.Event{Kind: &pb.Event_Decision{Decision: d}}) }

func (w *world) evict(refusals ...*pb.EvictionRefusal) {
	w.decide(&pb.Decision{Kind: &pb.Decision_DeleteClaim{DeleteClaim: &pb.DeleteClaim{Claim: "c", Reason: pb.RemovalReason_REMOVAL_REASON_DRIFTED}}})
	w.decide(&pb.Decision{Kind: &pb.Decision_Evict{Evict: &pb.Evict{Claim: "c", Node: "n", Pods: []*pb.PodRef{{Id: 1}}}}})
	w.event(&pb.Event{Kind: &pb.Event_Outcome{Outcome: &pb.Outcome{Intent: w.seq, Refusals: refusals}}})
}

func TestWhatIsReported(t *testing.T) {
	const leader, shadow = pb.Epoch_ROLE_LEADER, pb.Epoch_ROLE_SHADOW
	const evicted, deleted = "p1 evicted by karp to replace a drifted node", "p1 deleted by the owner or by hand"
	underutilized := []*pb.Condition{{Type: model.ConditionDisruptionReason, Status: pb.Truth_TRUTH_TRUE, Reason: "Underutilized"}}
	for name, c := range map[string]struct {
		role pb.Epoch_Role
		kind string
		play func(*world)
		want []string
	}{
		"evicted, and its successor waits": {leader, "ReplicaSet", func(w *world) {
			w.at(10).evict()
			w.stop(1)
			w.pod(2, pending, "")
			w.decide(&pb.Decision{Reasons: []*pb.Reason{{Code: pb.Reason_CODE_POOL_LIMIT}}, Kind: &pb.Decision_Refuse{Refuse: &pb.Refuse{Template: 7, Count: 1}}})
			w.at(50).pod(2, running, "m")
			w.at(60).pod(2, ready, "m")
		}, []string{evicted, "p2 waited 10-50 refused 1", "outage 10-60 evicted"}},
		"of two refused pods, one takes room that was bought at once": {leader, "Job", func(w *world) {
			w.pod(2, pending, "")
			w.pod(3, pending, "")
			w.decide(&pb.Decision{Reasons: []*pb.Reason{{Code: pb.Reason_CODE_POOL_LIMIT}}, Kind: &pb.Decision_Refuse{Refuse: &pb.Refuse{Template: 7, Count: 1}}})
			w.at(40).node(&pb.Node{CreatedMs: w.nowMs}, pb.Truth_TRUTH_TRUE)
			w.at(50).pod(3, running, "n")
		}, []string{"p3 waited 0-50 refused 0", "p2 waited 0-100 open refused 1"}},
		"a refused eviction is none": {leader, "ReplicaSet", func(w *world) {
			w.evict(&pb.EvictionRefusal{Pod: 1, Status: 429})
			w.at(5).stop(1)
		}, []string{deleted}},
		"scaled to zero, and up again": {leader, "ReplicaSet", func(w *world) {
			w.stop(1)
			w.at(30).remove(1)
			w.at(60).pod(2, running, "n")
			w.at(70).pod(2, ready, "n")
		}, []string{deleted}},
		"a StatefulSet's successor comes after its pod is gone": {leader, "StatefulSet", func(w *world) {
			w.evict()
			w.stop(1)
			w.at(30).remove(1)
			w.at(31).pod(2, pending, "")
		}, []string{evicted, "p2 waited 31-100 open refused 0", "outage 0-100 open evicted"}},
		"crashing, and then scaled to zero": {leader, "ReplicaSet", func(w *world) {
			w.at(10).pod(1, running, "n")
			w.at(40).remove(1)
		}, []string{deleted, "outage 10-40 unready"}},
		"a Job goes from pod to pod": {leader, "Job", func(w *world) {
			w.pod(1, running, "n")
			w.at(2).pod(1, succeeded, "n")
			w.pod(2, running, "n")
			w.at(20).pod(2, ready, "n")
			w.at(30).pod(2, failed, "n")
		}, []string{"p1 finished", "p2 ended by a failure, with no recorded reason"}},
		"Karpenter drains, and the claim's watch is late": {shadow, "ReplicaSet", func(w *world) {
			w.stop(1)
			w.at(1).claim(&pb.Claim{DeletedMs: 1, Conditions: underutilized})
		}, []string{"p1 evicted by Karpenter to consolidate an underutilized node"}},
		"Karpenter has only tainted the node": {shadow, "ReplicaSet", func(w *world) {
			w.claim(&pb.Claim{Conditions: underutilized})
			w.node(&pb.Node{Taints: []*pb.Taint{model.DisruptedTaint()}}, pb.Truth_TRUTH_TRUE)
			w.stop(1)
		}, []string{deleted}},
		"the node dies": {leader, "ReplicaSet", func(w *world) {
			w.node(&pb.Node{}, pb.Truth_TRUTH_UNKNOWN)
			w.pod(1, running, "n")
			w.at(60).stop(1)
			w.pod(2, ready, "m")
		}, []string{"outage 0-60 lost", "p1 lost with a node that stopped being Ready"}},
		"the cloud takes the node before it is drained": {leader, "Job", func(w *world) {
			w.event(&pb.Event{Kind: &pb.Event_Interruption{Interruption: &pb.Interruption{Kind: pb.Interruption_KIND_SPOT_WARNING, InstanceId: "i-1"}}})
			w.removeObject(pb.ObjectKind_OBJECT_KIND_NODE, "n")
			w.at(40).pod(1, failed, "n")
		}, []string{"p1 lost with a node that the cloud took back"}},
		"drained by hand": {leader, "ReplicaSet", func(w *world) {
			w.node(&pb.Node{Cordoned: true, CordonedBy: "kubectl"}, pb.Truth_TRUTH_TRUE)
			w.stop(1)
		}, []string{"p1 deleted from a node that was cordoned or tainted by kubectl"}},
		"preempted": {leader, "ReplicaSet", func(w *world) {
			w.remove(1)
			w.template = &pb.PodTemplate{Id: 8, Priority: 1}
			w.at(1).pod(2, preempting, "")
			w.at(5).pod(2, running, "n")
		}, []string{"p1 preempted by a pod of higher priority", "p2 waited 1-5 refused 0"}},
		"a new log lists one pod again, and not the other": {leader, "ReplicaSet", func(w *world) {
			w.pod(2, ready, "n")
			w.at(20).Found(&pb.Snapshot{}, "")
			w.list(leader)
		}, []string{"p2 gone after a gap in the log"}},
	} {
		w := newWorld(c.role, c.kind)
		c.play(w)
		if w.CloseAt(w.at(100).nowMs); !slices.Equal(w.reports, c.want) {
			t.Errorf("%s:\n got %q\nwant %q", name, w.reports, c.want)
		}
	}
}

func TestNothingIsKeptOfWhatIsGone(t *testing.T) {
	w := newWorld(pb.Epoch_ROLE_LEADER, "Job")
	for id := range uint64(100) {
		w.template = templateOf("Job", fmt.Sprint("job", id))
		w.template.Id = 100 + id
		w.pod(id+2, preempting, "")
		w.pod(id+2, ready, fmt.Sprint("node", id))
		w.remove(id + 2)
	}
	w.evict()
	w.removeObject(pb.ObjectKind_OBJECT_KIND_NODE, "n")
	w.removeObject(pb.ObjectKind_OBJECT_KIND_CLAIM, "c")
	w.remove(1)
	w.at(60).event(&pb.Event{})
	kept := []int{
		len(w.classes), len(w.pods), len(w.evictions), len(w.nodes), len(w.claims), len(w.nodeOf), len(w.claimOf),
		len(w.unsettled), len(w.preemptors), len(w.tallies), len(w.idle),
	}
	if slices.Max(kept) > 0 {
		t.Errorf("kept %v", kept)
	}
}

func TestWorkloadsAreNamedAsTheirTeamsWould(t *testing.T) {
	revision := &pb.Label{Key: model.LabelRevision, Value: "6b67c"}
	for want, template := range map[string]*pb.PodTemplate{
		"Deployment ns/web":        templateOf("ReplicaSet", "web-6b67c", revision),
		"ReplicaSet ns/workload-3": templateOf("ReplicaSet", "workload-3", revision),
		"CronJob ns/report":        templateOf("Job", "report-29871360"),
		"Job ns/backup-20260301":   templateOf("Job", "backup-20260301"),
		"Job ns/29871360":          templateOf("Job", "29871360"),
		"DaemonSet ns/agent":       templateOf("DaemonSet", "agent"),
		"Pod ns/p":                 {Namespace: "ns"},
	} {
		if got := Of(template, "p").String(); got != want {
			t.Errorf("got %s, want %s", got, want)
		}
	}
}
