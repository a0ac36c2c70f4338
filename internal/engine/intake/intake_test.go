package intake

import (
	"fmt"
	"strconv"
	"strings"
	"testing"

	"google.golang.org/protobuf/proto"

	pb "github.com/karp-sh/karp/proto"
)

const (
	kindPod      = pb.ObjectKind_OBJECT_KIND_POD
	kindNode     = pb.ObjectKind_OBJECT_KIND_NODE
	kindInstance = pb.ObjectKind_OBJECT_KIND_INSTANCE
	pending      = pb.PodPhase_POD_PHASE_UNSCHEDULABLE
	failed       = pb.PodPhase_POD_PHASE_FAILED
)

func pod(name, uid string, version, template uint64, phase pb.PodPhase) Observation {
	return Observation{
		Kind: kindPod, Name: "ns/" + name, UID: uid, Version: version, Template: &pb.PodTemplate{Id: template, Namespace: "ns"},
		Object: &pb.Event{Kind: &pb.Event_Pod{Pod: &pb.Pod{Uid: uid, Name: name, CreatedMs: 1, Phase: phase}}},
	}
}

func node(name, uid string, version uint64, cordoned bool) Observation {
	return Observation{Kind: kindNode, Name: name, UID: uid, Version: version,
		Object: &pb.Event{Kind: &pb.Event_Node{Node: &pb.Node{Name: name, Uid: uid, Cordoned: cordoned}}}}
}

func instance(id string) Observation {
	return Observation{Kind: kindInstance, Name: id, Object: &pb.Event{Kind: &pb.Event_Instance{Instance: &pb.Instance{ProviderId: id}}}}
}

func gone(o Observation) Observation {
	o.Removed = true
	return o
}

func quarantined(q *pb.Quarantine) Report {
	return Report{&pb.Event{Kind: &pb.Event_Quarantine{Quarantine: q}}}
}

func brief(event *pb.Event) string {
	switch kind := event.Kind.(type) {
	case *pb.Event_Pod:
		return fmt.Sprintf("pod%d(%s,%d)", kind.Pod.Id, kind.Pod.Name, kind.Pod.Template)
	case *pb.Event_PodRemoved:
		return fmt.Sprintf("-pod%d", kind.PodRemoved)
	case *pb.Event_Template:
		return fmt.Sprintf("template%d", kind.Template.Id)
	case *pb.Event_Node:
		return kind.Node.Name
	case *pb.Event_Removed:
		return "-" + kind.Removed.Name
	case *pb.Event_Sync:
		return map[bool]string{false: "sync", true: "lost"}[kind.Sync.Lost]
	}
	message := event.ProtoReflect()
	return string(message.WhichOneof(message.Descriptor().Oneofs().Get(0)).Name())
}

func take(in *Intake, nowMs int64, inputs ...Input) string {
	var words []string
	for _, input := range inputs {
		for _, event := range in.Take(nil, nowMs, input) {
			words = append(words, brief(event))
		}
	}
	return strings.Join(words, " ")
}

func TestTake(t *testing.T) {
	launched := Report{&pb.Event{Kind: &pb.Event_Outcome{Outcome: &pb.Outcome{Instances: []*pb.Instance{{ProviderId: "i-1"}, {ProviderId: "i-2"}}}}}}
	for _, c := range []struct {
		name   string
		inputs []Input
		want   string
	}{
		{"no change", []Input{node("a", "u", 1, false), node("a", "u", 2, false), node("a", "u", 3, true)}, "a a"},
		{"stale", []Input{node("a", "u", 5, true), node("a", "u", 4, false)}, "a"},
		{"an update that changed nothing still counts", []Input{node("a", "u", 1, true), node("a", "u", 5, true), node("a", "u", 4, false)}, "a"},
		{"unknown version", []Input{node("a", "u", 5, true), node("a", "u", 0, false), node("a", "u", 4, true)}, "a a"},
		{"no resurrection", []Input{node("a", "u", 1, false), gone(node("a", "u", 0, false)), node("a", "u", 2, true)}, "a -a"},
		{"gone before it was seen", []Input{gone(node("a", "u", 0, false)), node("a", "u", 2, true)}, ""},
		{"new UID", []Input{node("a", "u", 1, false), node("a", "v", 3, false), node("a", "u", 0, true), gone(node("a", "u", 2, false))}, "a -a a"},
		{"an earlier namesake", []Input{node("a", "v", 3, false), node("a", "u", 1, false)}, "a"},
		{"short form", []Input{pod("p", "u", 1, 7, pending), pod("p", "u", 2, 7, pending), pod("p", "u", 3, 7, failed)}, "template7 pod1(p,7) pod1(,0)"},
		{"a template goes with its last pod", []Input{
			pod("p", "u", 1, 7, pending), pod("q", "v", 2, 7, pending), gone(pod("p", "u", 3, 7, pending)), pod("r", "w", 4, 7, pending),
			gone(pod("q", "v", 5, 7, pending)), gone(pod("r", "w", 6, 7, pending)), pod("p", "x", 7, 7, pending),
		}, "template7 pod1(p,7) pod2(q,7) -pod1 pod3(r,7) -pod2 -pod3 template7 pod4(p,7)"},
		{"a template changes", []Input{pod("p", "u", 1, 7, pending), pod("p", "u", 2, 8, pending), pod("q", "v", 3, 7, pending)},
			"template7 pod1(p,7) template8 pod1(,8) template7 pod2(q,7)"},
		{"last state", []Input{pod("p", "u", 1, 7, pending), gone(pod("p", "u", 2, 7, failed))}, "template7 pod1(p,7) pod1(,0) -pod1"},
		{"listing", []Input{
			node("d", "1", 1, false), node("c", "2", 2, false), node("b", "3", 3, false), node("a", "4", 4, false), node("new", "5", 11, false),
			ListBegin{kindNode}, node("b", "3", 2, true), ListEnd{kindNode, 10},
		}, "d c b a new -d -c -a sync"},
		{"a listing rules out only what is older", []Input{
			node("a", "u", 1, false), ListBegin{kindNode}, ListEnd{kindNode, 10}, node("a", "u", 9, true), ListEnd{kindNode, 0}, node("a", "u", 11, true),
		}, "a -a sync sync a"},
		{"a broken listing removes nothing", []Input{node("a", "u", 1, false), ListBegin{kindNode}, WatchLost{kindNode}, WatchLost{kindNode}, ListEnd{kindNode, 5}}, "a lost sync"},
		{"launched instances are known", []Input{launched, ListBegin{kindInstance}, instance("i-1"), ListEnd{Kind: kindInstance}}, "outcome -i-2 sync"},
		{"quarantine", []Input{
			node("a", "u", 1, false), quarantined(&pb.Quarantine{Object: &pb.ObjectRef{Kind: kindNode, Name: "a"}, Uid: "u"}),
			ListBegin{kindNode}, node("a", "u", 2, true), ListEnd{kindNode, 5}, node("a", "v", 6, true),
		}, "a quarantine sync -a a"},
		{"quarantined class", []Input{quarantined(&pb.Quarantine{Template: 7}), pod("p", "u", 1, 7, pending), pod("q", "v", 1, 8, pending)}, "quarantine template8 pod1(q,8)"},
	} {
		if got := take(New(nil), 1, c.inputs...); got != c.want {
			t.Errorf("%s:\n got %s\nwant %s", c.name, got, c.want)
		}
	}
}

func TestARelistAfterARestartLogsOnlyDifferences(t *testing.T) {
	in := New(&pb.Snapshot{
		LastPod:   9,
		Templates: []*pb.PodTemplate{{Id: 7, Namespace: "ns"}},
		Pods:      []*pb.Pod{{Id: 2, Uid: "u", Name: "same", Template: 7, Phase: pending}, {Id: 4, Uid: "v", Name: "gone", Template: 7}},
		Hosts:     []*pb.Host{{Node: &pb.Node{Name: "a", Uid: "n"}}},
	})
	got := take(in, 1, ListBegin{kindPod}, pod("same", "u", 5, 7, pending), pod("new", "w", 6, 7, pending), ListEnd{kindPod, 6}, node("a", "n", 1, false))
	if want := "pod10(new,7) -pod4 sync"; got != want {
		t.Errorf("got %s, want %s", got, want)
	}
}

func TestRewindKeepsVersionsAndListings(t *testing.T) {
	in := New(nil)
	take(in, 1, ListBegin{kindNode}, node("a", "u", 5, false), node("b", "v", 6, false))
	in.Rewind(&pb.Snapshot{Hosts: []*pb.Host{{Node: &pb.Node{Name: "a", Uid: "u"}}}})
	if got := take(in, 1, node("b", "v", 6, false), ListEnd{kindNode, 9}, node("a", "u", 4, true)); got != "b sync" {
		t.Errorf("got %s", got)
	}
}

func TestSchedulerMessagesAreRateLimited(t *testing.T) {
	in := New(nil)
	take(in, 0, pod("p", "u", 0, 7, pending))
	for _, c := range []struct {
		atMs    int64
		message string
		logged  bool
	}{{1, "cpu", true}, {2, "memory", false}, {messagePeriodMs + 1, "cpu", false}, {messagePeriodMs + 2, "memory", true}} {
		o := pod("p", "u", 0, 7, pending)
		o.SchedulerMessage = c.message
		if got := take(in, c.atMs, o); (got == "scheduler_message") != c.logged {
			t.Errorf("%+v: got %q", c, got)
		}
	}
}

func TestACatalogWithNewPricesBecomesPrices(t *testing.T) {
	in := New(nil)
	observe := func(zone string, price int64) []*pb.Event {
		catalog := &pb.Catalog{Types: []*pb.InstanceType{{Name: "m", Offerings: []*pb.Offering{{Zone: "a", PriceMicros: 1}, {Zone: zone, PriceMicros: price}}}}}
		return in.Take(nil, 1, Observation{Kind: pb.ObjectKind_OBJECT_KIND_CATALOG, Object: &pb.Event{Kind: &pb.Event_Catalog{Catalog: catalog}}})
	}
	first, same, cheaper, moved := observe("b", 5), observe("b", 5), observe("b", 4), observe("c", 4)
	want := &pb.Prices{Offerings: []*pb.Offering{{InstanceType: "m", Zone: "b", PriceMicros: 4}}}
	if first[0].GetCatalog() == nil || len(same) > 0 || !proto.Equal(cheaper[0].GetPrices(), want) || moved[0].GetCatalog() == nil {
		t.Errorf("got %v, %v, %v, %v", first, same, cheaper, moved)
	}
}

func TestTombstonesAreBounded(t *testing.T) {
	var gone tombstones
	for i := range 3 * tombstonesKept {
		gone.add(strconv.Itoa(i), forEver)
	}
	if gone.covers("0", 1) || !gone.covers(strconv.Itoa(2*tombstonesKept-1), 1) {
		t.Error("the oldest should be forgotten, and the recent ones kept")
	}
}

func TestErrorTextCanAlwaysBeEncoded(t *testing.T) {
	events := New(nil).Take(nil, 1, Report{&pb.Event{Kind: &pb.Event_Outcome{Outcome: &pb.Outcome{Error: "cut \xe2\x82"}}}})
	if _, err := proto.Marshal(events[0]); err != nil {
		t.Error(err)
	}
}

// These are compared or indexed field by field, so a new field would go unnoticed. A catalog's offerings have no reservation or partition.
func TestHandWrittenComparisonsCoverTheSchema(t *testing.T) {
	for message, want := range map[proto.Message]int{&pb.Pod{}: 10, &pb.ContainerExit{}: 4, &pb.Catalog{}: 4, &pb.InstanceType{}: 3, &pb.Offering{}: 6} {
		if descriptor := message.ProtoReflect().Descriptor(); descriptor.Fields().Len() != want {
			t.Errorf("%s has changed: bring podDigest or sameButForPrices up to date", descriptor.Name())
		}
	}
}

func BenchmarkNewPods(b *testing.B) {
	const pods = 150_000
	inputs := make([]Input, pods)
	for i := range inputs {
		inputs[i] = pod("web-5d8f7c9b6-"+strconv.Itoa(i), strconv.Itoa(i), 1, uint64(i/100+1), pending)
	}
	var events []*pb.Event
	for b.Loop() {
		in := New(nil)
		for _, input := range inputs {
			events = in.Take(events[:0], 1, input)
		}
	}
	b.ReportMetric(float64(b.Elapsed().Nanoseconds())/float64(b.N*pods), "ns/pod")
}

func TestTombstonesExpire(t *testing.T) {
	var gone tombstones
	gone.add("a", forEver)
	for generation, want := range []bool{true, true, false} {
		if gone.expire(1 + int64(generation)*tombstoneLifeMs); gone.covers("a", 1) != want {
			t.Errorf("remembered after %d lives: %t", generation, !want)
		}
	}
}
