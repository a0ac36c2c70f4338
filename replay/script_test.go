package replay

import (
	"fmt"
	"testing"

	"github.com/karp-sh/karp/eventlog"
	"github.com/karp-sh/karp/internal/core/model"
	"github.com/karp-sh/karp/internal/core/state"
	"github.com/karp-sh/karp/internal/logio/journal"
	pb "github.com/karp-sh/karp/proto"
	"github.com/karp-sh/karp/reducer"
	"github.com/karp-sh/karp/scheduler"
)

// 2026-03-01T03:00:00Z
const startMs = 1_772_334_000_000

func must(t testing.TB, err error) {
	t.Helper()
	if err != nil {
		t.Fatal(err)
	}
}

// script writes a log by hand, so that a test knows exactly what is in it.
type script struct {
	t      *testing.T
	dir    string
	writer *journal.Writer
	state  reducer.State
	nowMs  int64
	// diskDown makes events reach the state but not the log.
	diskDown bool
}

func newScript(t *testing.T, replica string, role pb.Epoch_Role) *script {
	t.Helper()
	s := &script{t: t, dir: t.TempDir(), state: reducer.New(), nowMs: startMs}
	var err error
	s.writer, err = journal.OpenWriter(s.dir, eventlog.Options{NoSync: true}, nil)
	must(t, err)
	s.epoch(replica, role)
	s.add(&pb.Event{Kind: &pb.Event_Settings{Settings: &pb.Settings{}}})
	s.price(1_000_000)
	return s
}

func (s *script) at(minutes int64) *script {
	s.nowMs = startMs + minutes*model.Minute
	return s
}

func (s *script) add(event *pb.Event) uint64 {
	event.Seq, event.TimeMs = state.Open(s.state).Seq+1, s.nowMs
	must(s.t, reducer.Apply(s.state, event))
	if !s.diskDown {
		must(s.t, s.writer.Append([]*pb.Event{event}))
	}
	return event.Seq
}

func (s *script) segment() {
	s.diskDown = false
	must(s.t, s.writer.StartSegment(reducer.Snapshot(s.state)))
}

func (s *script) close() string {
	must(s.t, s.writer.Close())
	return s.dir
}

func (s *script) epoch(replica string, role pb.Epoch_Role) {
	s.segment()
	versions := &pb.Versions{Format: eventlog.Format, Reducer: reducer.Version, Policy: scheduler.Version}
	s.add(&pb.Event{Kind: &pb.Event_Epoch{Epoch: &pb.Epoch{Id: uint64(s.nowMs) + uint64(role), Replica: replica, Role: role, Versions: versions}}})
}

func (s *script) sync() {
	for kind := pb.ObjectKind_OBJECT_KIND_POD; kind <= pb.ObjectKind_OBJECT_KIND_CATALOG; kind++ {
		s.add(&pb.Event{Kind: &pb.Event_Sync{Sync: &pb.Sync{Kind: kind}}})
	}
}

func (s *script) price(micros int64) {
	offering := &pb.Offering{Zone: "a", CapacityType: pb.CapacityType_CAPACITY_TYPE_SPOT, PriceMicros: micros}
	s.add(&pb.Event{Kind: &pb.Event_Catalog{Catalog: &pb.Catalog{Types: []*pb.InstanceType{{Name: "m5.large", Offerings: []*pb.Offering{offering}}}}}})
}

// machine adds instance i-NAME with claim NAME and node node-NAME.
func (s *script) machine(name, pool string) {
	id := "aws:///a/i-" + name
	offering := &pb.Offering{InstanceType: "m5.large", Zone: "a", CapacityType: pb.CapacityType_CAPACITY_TYPE_SPOT}
	s.add(&pb.Event{Kind: &pb.Event_Instance{Instance: &pb.Instance{ProviderId: id, Offering: offering, Pool: pool}}})
	s.add(&pb.Event{Kind: &pb.Event_Claim{Claim: &pb.Claim{Name: name, Uid: name, Pool: pool, ProviderId: id}}})
	s.add(&pb.Event{Kind: &pb.Event_Node{Node: &pb.Node{Name: "node-" + name, Uid: name, ProviderId: id}}})
}

func (s *script) remove(kind pb.ObjectKind, name string) {
	s.add(&pb.Event{Kind: &pb.Event_Removed{Removed: &pb.ObjectRef{Kind: kind, Name: name}}})
}

func (s *script) decide(d *pb.Decision) uint64 {
	return s.add(&pb.Event{Kind: &pb.Event_Decision{Decision: d}})
}

// pod adds shop/web-ID.
func (s *script) pod(id uint64, node string) *pb.PodRef {
	if !state.Open(s.state).PodClasses.Has(7) {
		s.add(&pb.Event{Kind: &pb.Event_Template{Template: &pb.PodTemplate{Id: 7, Namespace: "shop", Owner: &pb.Owner{Kind: "Job", Name: "web"}}}})
	}
	pod := &pb.Pod{Id: id, Name: fmt.Sprint("web-", id), Template: 7, Node: node, Phase: pb.PodPhase_POD_PHASE_READY}
	if node == "" {
		pod.Phase = pb.PodPhase_POD_PHASE_UNSCHEDULABLE
	}
	s.add(&pb.Event{Kind: &pb.Event_Pod{Pod: pod}})
	return &pb.PodRef{Id: id, Namespace: "shop", Name: pod.Name}
}

// twoHours has one machine throughout and a second from 03:30 to 04:30. Their price doubles at 04:00.
func twoHours(t *testing.T) string {
	t.Helper()
	s := newScript(t, "karp-0", pb.Epoch_ROLE_LEADER)
	s.machine("old", "general")
	s.sync()
	s.at(30).machine("new", "batch")
	pods := []*pb.PodRef{s.pod(1, "node-new"), s.pod(2, "node-new")}
	// A listing misses the new instance, and the next one has it again.
	s.at(31).remove(pb.ObjectKind_OBJECT_KIND_INSTANCE, "aws:///a/i-new")
	s.at(32).machine("new", "batch")
	s.at(60).price(2_000_000)
	s.segment()
	s.at(89).decide(&pb.Decision{Kind: &pb.Decision_DeleteClaim{DeleteClaim: &pb.DeleteClaim{Claim: "new", Uid: "new", Reason: pb.RemovalReason_REMOVAL_REASON_EXPIRED}}})
	evict := s.decide(&pb.Decision{Kind: &pb.Decision_Evict{Evict: &pb.Evict{Claim: "new", Node: "node-new", Pods: pods}}})
	s.add(&pb.Event{Kind: &pb.Event_Outcome{Outcome: &pb.Outcome{Intent: evict, Refusals: []*pb.EvictionRefusal{{Pod: 2, Status: 429}}}}})
	s.add(&pb.Event{Kind: &pb.Event_PodRemoved{PodRemoved: 1}})
	s.at(90).remove(pb.ObjectKind_OBJECT_KIND_INSTANCE, "aws:///a/i-new")
	s.remove(pb.ObjectKind_OBJECT_KIND_NODE, "node-new")
	s.remove(pb.ObjectKind_OBJECT_KIND_CLAIM, "new")
	s.segment()
	s.at(120).pod(3, "")
	return s.close()
}
