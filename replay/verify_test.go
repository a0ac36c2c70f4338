package replay

import (
	"errors"
	"fmt"
	"io"
	"os"
	"os/exec"
	"path/filepath"
	"slices"
	"strings"
	"testing"

	"google.golang.org/protobuf/proto"

	"github.com/karp-sh/karp/eventlog"
	"github.com/karp-sh/karp/internal/core/model"
	"github.com/karp-sh/karp/internal/core/state"
	"github.com/karp-sh/karp/internal/core/step"
	"github.com/karp-sh/karp/internal/logio/journal"
	pb "github.com/karp-sh/karp/proto"
	"github.com/karp-sh/karp/reducer"
	"github.com/karp-sh/karp/replay/internal/walk"
	"github.com/karp-sh/karp/scheduler"
)

// supply adds a pool that can launch three sizes.
func (s *script) supply() {
	catalog := &pb.Catalog{Zones: []*pb.Zone{{Name: "a", Labels: []*pb.Label{{Key: model.LabelZone, Value: "a"}}}}}
	sizes := &pb.ClassSizes{NodeClass: "default", Zones: []string{"a"}}
	for _, cpus := range []int64{2, 4, 8} {
		name, room := fmt.Sprint("size-", cpus), &pb.Resources{CpuMillis: cpus * 1000, MemoryBytes: cpus << 32, Pods: 30}
		catalog.Types = append(catalog.Types, &pb.InstanceType{
			Name: name, Labels: []*pb.Label{{Key: model.LabelInstanceType, Value: name}},
			Offerings: []*pb.Offering{{Zone: "a", CapacityType: pb.CapacityType_CAPACITY_TYPE_ON_DEMAND, PriceMicros: cpus*50_000 + 1000}},
		})
		sizes.Sizes = append(sizes.Sizes, &pb.Size{InstanceType: name, Capacity: room, Allocatable: room})
	}
	ready := []*pb.Condition{{Type: model.ConditionReady, Status: pb.Truth_TRUTH_TRUE}}
	s.add(&pb.Event{Kind: &pb.Event_Catalog{Catalog: catalog}})
	s.add(&pb.Event{Kind: &pb.Event_ClassSizes{ClassSizes: sizes}})
	s.add(&pb.Event{Kind: &pb.Event_NodeClass{NodeClass: &pb.NodeClass{Name: "default", Conditions: ready}}})
	s.add(&pb.Event{Kind: &pb.Event_Pool{Pool: &pb.Pool{Name: "general", NodeClass: "default"}}})
	s.add(&pb.Event{Kind: &pb.Event_Settings{Settings: &pb.Settings{LaunchTimeoutMs: model.Hour, RegistrationTimeoutMs: model.Hour}}})
}

// settle runs the passes that are due. Claims get created, and no other action ever ends.
func (s *script) settle(decider step.Decider) {
	for events := step.Decide(s.state, decider, s.nowMs); events != nil; events = step.Decide(s.state, decider, s.nowMs) {
		for _, event := range events {
			s.add(event)
		}
		for _, event := range events {
			if claim := proto.CloneOf(event.GetDecision().GetCreateClaim().GetClaim()); claim != nil {
				claim.Uid, claim.CreatedMs, claim.Finalizer = claim.Name, s.nowMs, true
				s.add(&pb.Event{Kind: &pb.Event_Claim{Claim: claim}})
				s.add(&pb.Event{Kind: &pb.Event_Outcome{Outcome: &pb.Outcome{Intent: event.Seq}}})
			}
		}
	}
}

// decided records the real scheduler, never restarted, over three segments with a wave of pods in each.
func decided(t *testing.T, role pb.Epoch_Role) string {
	t.Helper()
	s, decider := newScript(t, "karp-0", role), scheduler.New()
	s.supply()
	s.sync()
	for wave := range int64(3) {
		if wave > 0 {
			s.segment()
		}
		template := &pb.PodTemplate{Id: uint64(wave + 1), Namespace: "shop", Requests: &pb.Resources{CpuMillis: 1500 + 700*wave, Pods: 1}}
		s.at(2 * wave).add(&pb.Event{Kind: &pb.Event_Template{Template: template}})
		for range 9 {
			id := state.Open(s.state).LastPod + 1
			s.add(&pb.Event{Kind: &pb.Event_Pod{Pod: &pb.Pod{Id: id, Name: fmt.Sprint("web-", id), Template: template.Id, Phase: pb.PodPhase_POD_PHASE_UNSCHEDULABLE}}})
		}
		s.at(2*wave + 1).settle(decider)
		s.add(&pb.Event{Kind: &pb.Event_Checkpoint{Checkpoint: &pb.Checkpoint{StateHash: reducer.Hash(s.state)}}})
	}
	return s.close()
}

// rewrite copies a log, with valid checksums, and lets edit change each entry on the way.
func rewrite(t *testing.T, path string, edit func(journal.Entry)) string {
	t.Helper()
	r, err := journal.OpenReader(path)
	must(t, err)
	defer r.Close()
	dir := t.TempDir()
	w, err := journal.OpenWriter(dir, eventlog.Options{NoSync: true}, nil)
	must(t, err)
	for entry, err := r.Next(); !errors.Is(err, io.EOF); entry, err = r.Next() {
		must(t, err)
		if edit(entry); entry.Snapshot != nil {
			must(t, w.StartSegment(entry.Snapshot))
		} else {
			must(t, w.Append([]*pb.Event{entry.Event}))
		}
	}
	must(t, w.Close())
	return dir
}

func verify(t *testing.T, path string) *Verification {
	t.Helper()
	result, err := Verify(t.Context(), Source{Paths: []string{path}})
	must(t, err)
	return result
}

func claimSeqs(t *testing.T, path string) (seqs []uint64) {
	t.Helper()
	must(t, Events(t.Context(), Source{Paths: []string{path}}, Filter{Kinds: []string{"create-claim"}}, func(e Event) error {
		seqs = append(seqs, e.Seq)
		return nil
	}))
	if len(seqs) < 3 {
		t.Fatalf("the log has only %d new claims", len(seqs))
	}
	return seqs
}

func TestAnHonestLogVerifies(t *testing.T) {
	for _, role := range []pb.Epoch_Role{pb.Epoch_ROLE_LEADER, pb.Epoch_ROLE_SHADOW} {
		dir := decided(t, role)
		v := verify(t, dir)
		if v.Divergences != 0 || v.Decisions < len(claimSeqs(t, dir)) || v.Checkpoints != 3 || v.Snapshots != 2 || len(v.VersionDifferences) > 0 {
			t.Errorf("%v: got %+v", role, v)
		}
	}
}

func TestTamperingIsLocated(t *testing.T) {
	dir := decided(t, pb.Epoch_ROLE_LEADER)
	claim := claimSeqs(t, dir)[1]
	for _, c := range []struct {
		kind, field string
		// tamper reports whether it changed the entry. It is not called again after that.
		tamper func(journal.Entry) bool
	}{
		{"decision", "decision.create_claim.claim.planned.price_micros: recorded 1, replayed", func(e journal.Entry) bool {
			if e.Event.GetSeq() == claim {
				e.Event.GetDecision().GetCreateClaim().Claim.Planned.PriceMicros = 1
			}
			return e.Event.GetSeq() == claim
		}},
		{"pass", "pass.decisions: recorded 99, replayed", func(e journal.Entry) bool {
			if pass := e.Event.GetPass(); pass != nil {
				pass.Decisions = 99
			}
			return e.Event.GetPass() != nil
		}},
		{"checkpoint", "", func(e journal.Entry) bool {
			if checkpoint := e.Event.GetCheckpoint(); checkpoint != nil {
				checkpoint.StateHash[31]++
			}
			return e.Event.GetCheckpoint() != nil
		}},
		{"snapshot", `pods[4].name: recorded "other", replayed "web-5"`, func(e journal.Entry) bool {
			if pods := e.Snapshot.GetPods(); pods != nil {
				pods[4].Name = "other"
			}
			return e.Snapshot.GetPods() != nil
		}},
	} {
		var at uint64
		v := verify(t, rewrite(t, dir, func(e journal.Entry) {
			if at == 0 && c.tamper(e) {
				at = e.Event.GetSeq() + e.Snapshot.GetSeq()
			}
		}))
		if v.Divergences == 0 || v.First[0].Seq != at || string(v.First[0].Kind) != c.kind || !strings.HasPrefix(strings.Join(v.First[0].Fields, "\n"), c.field) {
			t.Errorf("a %s was changed at %d: got %+v", c.kind, at, v.First)
		}
	}
}

// changedScheduler is the real one, with a change to each pass that creates claims.
type changedScheduler struct {
	*scheduler.Scheduler
	change func([]*pb.Decision) []*pb.Decision
}

func (c changedScheduler) Decide(on reducer.State, nowMs int64) (*pb.Pass, []*pb.Decision) {
	pass, decisions := c.Scheduler.Decide(on, nowMs)
	if slices.ContainsFunc(decisions, func(d *pb.Decision) bool { return d.GetCreateClaim() != nil }) {
		decisions = c.change(decisions)
	}
	return pass, decisions
}

func TestAChangedSchedulerIsLocatedInEachPassThatItChanges(t *testing.T) {
	dir := decided(t, pb.Epoch_ROLE_LEADER)
	first := claimSeqs(t, dir)[0]
	extra := &pb.Decision{Kind: &pb.Decision_Keep{Keep: &pb.Keep{Claim: "extra"}}}
	for want, change := range map[string]func([]*pb.Decision) []*pb.Decision{
		"as size-64": func(d []*pb.Decision) []*pb.Decision {
			d[0] = proto.CloneOf(d[0])
			d[0].GetCreateClaim().Claim.Planned.InstanceType = "size-64"
			return d
		},
		"no further decision":              func([]*pb.Decision) []*pb.Decision { return nil },
		"nothing keeps extra":              func(d []*pb.Decision) []*pb.Decision { return append(d, extra) },
		"the scheduler failed: panic: bug": func([]*pb.Decision) []*pb.Decision { panic("bug") },
	} {
		v, err := verifyWith(t.Context(), Source{Paths: []string{dir}}, func() step.Decider { return changedScheduler{scheduler.New(), change} })
		must(t, err)
		if v.Divergences != 3 || !strings.Contains(v.First[0].Replayed, want) || want == "as size-64" && v.First[0].Seq != first {
			t.Errorf("want %q in three passes from %d on: got %+v", want, first, v.First)
		}
	}
}

func TestAnotherVersionIsNamed(t *testing.T) {
	v := verify(t, rewrite(t, decided(t, pb.Epoch_ROLE_LEADER), func(e journal.Entry) {
		for _, epoch := range []*pb.Epoch{e.Event.GetEpoch(), e.Snapshot.GetEpoch()} {
			if epoch != nil {
				epoch.Versions.Reducer = 99
			}
		}
		if e.Snapshot != nil {
			e.Snapshot.Versions.Reducer = 99
		}
		// What this build would do otherwise is no divergence.
		if create := e.Event.GetDecision().GetCreateClaim(); create != nil {
			create.Claim.Planned.PriceMicros++
		}
	}))
	if len(v.VersionDifferences) != 1 || !strings.Contains(v.VersionDifferences[0], "reducer version 99") || v.Checkpoints != 0 || v.Divergences != 0 ||
		v.Decisions == 0 || v.Uncompared != v.Decisions {
		t.Errorf("got %+v", v)
	}
}

func TestADamagedLogNeverVerifies(t *testing.T) {
	dir := decided(t, pb.Epoch_ROLE_LEADER)
	must(t, os.Truncate(filepath.Join(dir, "0000000002.seg"), 9000))
	v, err := Verify(t.Context(), Source{Paths: []string{dir}})
	if err == nil || !strings.Contains(err.Error(), "0000000002.seg, after sequence") || !v.Damaged || v.Checkpoints != 2 || v.Divergences != 0 {
		t.Errorf("got %+v, %v", v, err)
	}
}

func TestReplayFromASnapshotEqualsReplayFromTheStartInAnotherProcess(t *testing.T) {
	const variable = "REPLAY_TEST_SEGMENT"
	if path := os.Getenv(variable); path != "" {
		log, err := walk.Open(path)
		must(t, err)
		defer log.Close()
		must(t, log.Walk(t.Context(), walk.From{}, walk.Visitor{}))
		v := verify(t, path)
		fmt.Printf("hash %x, decided %v, divergences %d\n", reducer.Hash(log.Handle()), v.Decisions > 0, v.Divergences)
		return
	}
	dir, fromStart := decided(t, pb.Epoch_ROLE_LEADER), reducer.New()
	must(t, Events(t.Context(), Source{Paths: []string{dir}}, Filter{}, func(e Event) error { return reducer.Apply(fromStart, e.Event) }))

	child := exec.CommandContext(t.Context(), os.Args[0], "-test.run=^"+t.Name()+"$")
	child.Env = append(os.Environ(), variable+"="+filepath.Join(dir, "0000000003.seg"))
	out, err := child.CombinedOutput()
	if want := fmt.Sprintf("hash %x, decided true, divergences 0\n", reducer.Hash(fromStart)); err != nil || !strings.Contains(string(out), want) {
		t.Errorf("the other process gave %v: %s\nwant %s", err, out, want)
	}
}

func TestStateAt(t *testing.T) {
	log, err := walk.Open(twoHours(t))
	must(t, err)
	defer log.Close()
	for minute, pods := range map[int64]int{29: 0, 30: 2, 60: 2, 89: 1, 90: 1, 500: 2} {
		must(t, log.StateAt(t.Context(), startMs+minute*model.Minute))
		if got := log.State().Pods.Len(); got != pods {
			t.Errorf("at minute %d there are %d pods, want %d", minute, got, pods)
		}
	}
}
