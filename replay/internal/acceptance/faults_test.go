package acceptance

import (
	"errors"
	"strings"
	"testing"

	"github.com/karp-sh/karp/eventlog"
	"github.com/karp-sh/karp/internal/core/model"
	"github.com/karp-sh/karp/internal/logio/journal"
	"github.com/karp-sh/karp/internal/sim"
	"github.com/karp-sh/karp/internal/sim/apiserver"
	pb "github.com/karp-sh/karp/proto"
	"github.com/karp-sh/karp/replay"
)

func wordsOf(f replay.Finding) string {
	return strings.Join([]string{f.Summary, f.Cause, f.Loss, f.Remedy}, "\n")
}

func TestNodesThatDriftAtBirthAreFoundWithTheGuardAndWithout(t *testing.T) {
	born := parse(t, "duration: 1h\nworld: {cloud: {extraSecurityGroup: sg-firewall}}", pool(eager, "m5.large"), deployment("web", 1, "1"))
	says(t, wordsOf(simulate(t, born, false).diagnose("churn-drift")[0]), "replaced as drifted", "sg-firewall", "churn guard")

	r := simulate(t, born, true)
	f := r.diagnose("born-drifted")[0]
	if says(t, wordsOf(f), "1 node (m5.large) of NodePool main", "churn guard", "sg-firewall", "Find what changes new instances"); !f.Ongoing {
		t.Errorf("it is over: %+v", f)
	}
	says(t, r.explain("claim", f.Claims[0], ""), "not meant to save", "Which field drifted?", "sg-firewall", "Why was it not replaced", "the churn guard keeps it until")
}

func TestLaunchesThatKeepFailing(t *testing.T) {
	refuse := func(call apiserver.Call) sim.Fault {
		if call.Method == "Launch" {
			return sim.Refuse
		}
		return sim.NoFault
	}
	dir, s := t.TempDir(), parse(t, "duration: 2m", pool(eager, "m5.large"), deployment("web", 1, "1"))
	r := run{must(sim.Run(t.Context(), s, sim.Options{LogDir: dir, Hooks: sim.Hooks{Call: refuse}}))(t), t, replay.Source{Paths: []string{dir}}}
	says(t, wordsOf(r.diagnose("cloud-errors")[0]), "launches for NodePool main failed", "refused", "permissions")
}

// written gives a log that has an event a minute.
func written(t *testing.T, events ...*pb.Event) run {
	t.Helper()
	const startMs = 1_772_334_000_000
	for i, event := range events {
		event.Seq, event.TimeMs = uint64(i+1), startMs+int64(i)*model.Minute
	}
	dir := t.TempDir()
	writer := must(journal.OpenWriter(dir, eventlog.Options{NoSync: true}, nil))(t)
	must(0, errors.Join(writer.StartSegment(&pb.Snapshot{}), writer.Append(events), writer.Close()))(t)
	return run{t: t, source: replay.Source{Paths: []string{dir}}}
}

func TestABackgroundCallMustFailForMinutes(t *testing.T) {
	health := func(failure string) *pb.Event {
		return &pb.Event{Kind: &pb.Event_CloudHealth{CloudHealth: &pb.CloudHealth{Operation: "prices", Error: failure}}}
	}
	outage := func(minutes int, last string) run {
		var events []*pb.Event
		for range minutes {
			events = append(events, health("AccessDenied"))
		}
		return written(t, append(events, health(last))...)
	}
	outage(4, "").diagnose()
	over, lasting := outage(5, "").diagnose("cloud-errors")[0], outage(6, "Throttled").diagnose("cloud-errors")[0]
	says(t, wordsOf(over), "prices failed for 5m", "AccessDenied", "credentials")
	says(t, wordsOf(lasting), "prices failed for 6m", "Throttled")
	if over.Ongoing || !lasting.Ongoing {
		t.Errorf("ongoing: %v and %v", over.Ongoing, lasting.Ongoing)
	}
}

func TestAQuarantinedObject(t *testing.T) {
	quarantine := &pb.Quarantine{Object: &pb.ObjectRef{Kind: pb.ObjectKind_OBJECT_KIND_NODE, Name: "odd"}, Uid: "1", Failure: "index out of range"}
	f := written(t, &pb.Event{Kind: &pb.Event_Quarantine{Quarantine: quarantine}}).diagnose("quarantine")[0]
	says(t, wordsOf(f), "The node odd made karp fail", "index out of range", "restart karp")
}

func TestAnUnusableFieldLastsUntilItIsPutRight(t *testing.T) {
	withFlaws := func(flaws ...*pb.Flaw) *pb.Event {
		return &pb.Event{Kind: &pb.Event_Pool{Pool: &pb.Pool{Name: "main", NodeClass: "default", Flaws: flaws}}}
	}
	static := &pb.Flaw{Kind: pb.Flaw_KIND_UNSUPPORTED, Field: "spec.replicas", Message: "karp has no static pools"}
	suspect := &pb.Flaw{Kind: pb.Flaw_KIND_SUSPECT, Field: "spec.limits"}
	lasting := written(t, withFlaws(static, suspect)).diagnose("unusable-field")[0]
	says(t, wordsOf(lasting), "NodePool main", "spec.replicas is unsupported", "no static pools", "karp lint")
	over := written(t, withFlaws(static), withFlaws(), withFlaws(suspect)).diagnose("unusable-field")[0]
	if !lasting.Ongoing || lasting.NodePool != "main" || over.Ongoing || over.End.Sub(over.Start).Minutes() != 1 {
		t.Errorf("got %+v and %+v", lasting, over)
	}
}
