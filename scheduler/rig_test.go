package scheduler_test

import (
	"fmt"
	"maps"
	"slices"
	"strconv"

	pb "github.com/karp-sh/karp/proto"
	"github.com/karp-sh/karp/reducer"
	"github.com/karp-sh/karp/scheduler"
)

const (
	zoneKey     = "topology.kubernetes.io/zone"
	hostKey     = "kubernetes.io/hostname"
	typeKey     = "node.kubernetes.io/instance-type"
	capacityKey = "karpenter.sh/capacity-type"
	archKey     = "kubernetes.io/arch"
	poolKey     = "karpenter.sh/nodepool"
	cpuKey      = "karpenter.k8s.aws/instance-cpu"
	gpu         = "nvidia.com/gpu"
	gib         = int64(1) << 30
	startMs     = int64(1_800_000_000_000)
)

type failer interface {
	Helper()
	Fatalf(format string, args ...any)
}

// rig feeds events to a state and runs the scheduler on it.
type rig struct {
	t       failer
	state   reducer.State
	decider *scheduler.Scheduler
	seq     uint64
	nowMs   int64
	lastPod uint64
}

func defaultSettings() *pb.Settings {
	return &pb.Settings{BatchIdleMs: 1000, BatchMaxMs: 10_000, Guard: true, MinSavingPercent: 5, LaunchTimeoutMs: 300_000, RegistrationTimeoutMs: 900_000}
}

func newRig(t failer, settings *pb.Settings, catalog *pb.Catalog, sizes *pb.ClassSizes) *rig {
	r := &rig{t: t, state: reducer.New(), decider: scheduler.New(), nowMs: startMs}
	r.apply(
		&pb.Event{Kind: &pb.Event_Epoch{Epoch: &pb.Epoch{Id: 1, Role: pb.Epoch_ROLE_LEADER}}},
		&pb.Event{Kind: &pb.Event_Settings{Settings: settings}},
		&pb.Event{Kind: &pb.Event_Catalog{Catalog: catalog}},
		&pb.Event{Kind: &pb.Event_ClassSizes{ClassSizes: sizes}},
		&pb.Event{Kind: &pb.Event_NodeClass{NodeClass: &pb.NodeClass{Name: sizes.NodeClass, Conditions: conditions("Ready")}}},
	)
	return r
}

func (r *rig) apply(events ...*pb.Event) {
	r.t.Helper()
	for _, event := range events {
		r.seq++
		event.Seq, event.TimeMs = r.seq, r.nowMs
		if err := reducer.Apply(r.state, event); err != nil {
			r.t.Fatalf("%v", err)
		}
	}
}

func (r *rig) sync() {
	for kind := pb.ObjectKind_OBJECT_KIND_POD; kind <= pb.ObjectKind_OBJECT_KIND_CATALOG; kind++ {
		r.apply(&pb.Event{Kind: &pb.Event_Sync{Sync: &pb.Sync{Kind: kind}}})
	}
}

// addPods adds pods that run on a node or, if node is empty, are unschedulable.
func (r *rig) addPods(template *pb.PodTemplate, n int, node string) {
	phase := pb.PodPhase_POD_PHASE_READY
	if node == "" {
		phase = pb.PodPhase_POD_PHASE_UNSCHEDULABLE
	}
	r.apply(&pb.Event{Kind: &pb.Event_Template{Template: template}})
	for range n {
		r.lastPod++
		name := "pod-" + strconv.FormatUint(r.lastPod, 10)
		r.apply(&pb.Event{Kind: &pb.Event_Pod{Pod: &pb.Pod{Id: r.lastPod, Uid: name, Name: name, Template: template.Id, Phase: phase, Node: node}}})
	}
}

// runUntil applies the passes that come first, and returns a stage's next pass without applying it.
func (r *rig) runUntil(stage pb.Pass_Stage) (*pb.Pass, []*pb.Decision) {
	r.t.Helper()
	for range 100 {
		due := scheduler.NextDue(r.state)
		if due == 0 {
			break
		}
		r.nowMs = max(r.nowMs, due)
		pass, decisions := r.decider.Decide(r.state, r.nowMs)
		if pass.Stage == stage {
			return pass, decisions
		}
		r.record(pass, decisions)
	}
	r.t.Fatalf("no pass of %v came", stage)
	return nil, nil
}

// record applies a pass, and has every action succeed with no effect.
func (r *rig) record(pass *pb.Pass, decisions []*pb.Decision) {
	r.apply(&pb.Event{Kind: &pb.Event_Pass{Pass: pass}})
	first := r.seq + 1
	for _, d := range decisions {
		r.apply(&pb.Event{Kind: &pb.Event_Decision{Decision: d}})
	}
	for i, d := range decisions {
		if d.GetUpdatePool() != nil {
			r.apply(&pb.Event{Kind: &pb.Event_Outcome{Outcome: &pb.Outcome{Intent: first + uint64(i)}}})
		}
	}
}

func conditions(types ...string) []*pb.Condition {
	var all []*pb.Condition
	for _, conditionType := range types {
		all = append(all, &pb.Condition{Type: conditionType, Status: pb.Truth_TRUTH_TRUE, SinceMs: startMs - 3_600_000})
	}
	return all
}

func labelList(labels map[string]string) []*pb.Label {
	var list []*pb.Label
	for _, key := range slices.Sorted(maps.Keys(labels)) {
		list = append(list, &pb.Label{Key: key, Value: labels[key]})
	}
	return list
}

func labelMap(lists ...[]*pb.Label) map[string]string {
	labels := map[string]string{}
	for _, label := range slices.Concat(lists...) {
		labels[label.Key] = label.Value
	}
	return labels
}

func in(key string, values ...string) *pb.Requirement {
	return &pb.Requirement{Key: key, Operator: pb.Operator_OPERATOR_IN, Values: values}
}

func selecting(requirements ...*pb.Requirement) *pb.Selector {
	return &pb.Selector{Requirements: requirements}
}

func nameOf(prefix string, i int) string { return fmt.Sprintf("%s%d", prefix, i) }
