package acceptance

import (
	"errors"
	"fmt"
	"maps"
	"path/filepath"
	"slices"
	"strings"
	"testing"

	"google.golang.org/protobuf/proto"

	"github.com/karp-sh/karp/eventlog"
	"github.com/karp-sh/karp/internal/core/model"
	"github.com/karp-sh/karp/internal/core/state"
	"github.com/karp-sh/karp/internal/core/step"
	"github.com/karp-sh/karp/internal/settings"
	pb "github.com/karp-sh/karp/proto"
	"github.com/karp-sh/karp/reducer"
	"github.com/karp-sh/karp/replay"
	"github.com/karp-sh/karp/replay/internal/walk"
	"github.com/karp-sh/karp/scheduler"
)

// besideKarpenter is the first release's log of 15 minutes beside Karpenter v1.14.1. The API server's audit log had 83 evictions.
func besideKarpenter(t *testing.T) run {
	return run{t: t, source: replay.Source{Paths: []string{"../../testdata/beside-karpenter.karp"}}}
}

// shadowed gives the log that this build would keep as a shadow that saw the same. Unless it is nil, says gives
// the Events that follow each observation.
func (r run) shadowed(evictionMicros int64, says func(*pb.Event) []*pb.KarpenterEvent) run {
	r.t.Helper()
	var events []*pb.Event
	s := step.New(reducer.New(), scheduler.New(), func(e *pb.Event) { events = append(events, e) })
	inForce := settings.Default()
	inForce.EvictionMicros = evictionMicros
	err := replay.Events(r.t.Context(), r.source, replay.Filter{}, func(e replay.Event) error {
		for passes := 0; scheduler.NextDue(s.State()) != 0 && scheduler.NextDue(s.State()) < e.TimeMs; passes++ {
			if must(s.Pass(scheduler.NextDue(s.State())))(r.t); passes > 1000 {
				return fmt.Errorf("the scheduler does not come to rest before event %d", e.Seq)
			}
		}
		seen := []*pb.Event{proto.CloneOf(e.Event)}
		switch k := seen[0].Kind.(type) {
		case *pb.Event_Pass, *pb.Event_Decision, *pb.Event_Proposal, *pb.Event_Outcome, *pb.Event_Checkpoint, *pb.Event_Interruption:
			return nil
		case *pb.Event_Epoch:
			k.Epoch.Role, k.Epoch.Versions = pb.Epoch_ROLE_SHADOW, &pb.Versions{Format: eventlog.Format, Reducer: reducer.Version, Policy: scheduler.Version}
		case *pb.Event_Settings:
			k.Settings = inForce
		}
		if says != nil {
			for _, said := range says(e.Event) {
				seen = append(seen, &pb.Event{Kind: &pb.Event_KarpenterEvent{KarpenterEvent: said}})
			}
		}
		return s.Apply(e.TimeMs, seen...)
	})
	must(0, errors.Join(err, s.Checkpoint()))(r.t)
	return r.holding(events)
}

func (r run) each(visit func(*state.State, *pb.Event)) {
	r.t.Helper()
	log := must(walk.Open(r.source.Paths[0]))(r.t)
	defer log.Close()
	must(0, log.Walk(r.t.Context(), walk.From{}, walk.Visitor{Before: func(e *pb.Event) error { visit(log.State(), e); return nil }}))(r.t)
}

// longestStale returns how far past its consolidateAfter a node was ever said to be within it.
func (r run) longestStale() (ms int64, claim string) {
	r.each(func(s *state.State, e *pb.Event) {
		for _, h := range s.Hosts.All() {
			for _, kept := range h.Memory.Kept {
				over := e.TimeMs - max(h.Memory.PodEventMs, h.InitializedMs()) - kept.Limit
				if kept.Code == pb.Reason_CODE_TOO_RECENT && !h.MarkedForDeletion() && over > ms {
					ms, claim = over, h.Claim.Name
				}
			}
		}
	})
	return ms, claim
}

func TestAShadowsSummaryCountsWhatKarpenterDid(t *testing.T) {
	s := must(replay.Summarize(t.Context(), besideKarpenter(t).source))(t)
	if s.PodsDisplaced != 83 || s.Evictions != 83 || s.EvictionsByKarpenter != 83 {
		t.Errorf("got %d pods displaced and %d evictions, %d by Karpenter; want 83 of each", s.PodsDisplaced, s.Evictions, s.EvictionsByKarpenter)
	}
	if want := map[string]int{"underutilized": 16, "empty": 2}; !maps.Equal(s.RemovalsByReason, want) {
		t.Errorf("the removals are %v, want %v", s.RemovalsByReason, want)
	}
}

// proposals counts them, and those that name no node or pod that was new to their kind.
func (r run) proposals() (all, removals, repeats int) {
	seen := map[string]bool{}
	r.each(func(s *state.State, e *pb.Event) {
		d := e.GetProposal()
		if d == nil {
			return
		}
		if all++; d.GetCreateClaim().GetMove() != 0 {
			return
		}
		subjects := slices.Clone(d.GetStartMove().GetClaims())
		if len(subjects) > 0 {
			removals++
		}
		// A pod waits a second time when its node is drained.
		for _, pod := range d.GetReserve().GetPods() {
			subjects = append(subjects, fmt.Sprint("room for ", pod, s.Pods.Get(pod).Node))
		}
		for _, pod := range d.GetCreateClaim().GetPods() {
			subjects = append(subjects, fmt.Sprint("a claim for ", pod, s.Pods.Get(pod).Node))
		}
		before := len(seen)
		for _, subject := range subjects {
			seen[subject] = true
		}
		if len(seen) == before {
			repeats++
		}
	})
	return all, removals, repeats
}

func (r run) verifies() {
	r.t.Helper()
	if v := must(replay.Verify(r.t.Context(), r.source))(r.t); v.Divergences > 0 || v.Uncompared > 0 || v.Decisions == 0 {
		r.t.Errorf("the log does not verify: %+v", v)
	}
}

func TestAShadowProposesEachThingOnceAndKnowsWhenANodeIsQuiet(t *testing.T) {
	// With no price on evictions there is a move at every turn; with one, sweeps are minutes apart.
	for _, evictionMicros := range []int64{0, settings.Default().EvictionMicros} {
		r := besideKarpenter(t).shadowed(evictionMicros, nil)
		all, removals, repeats := r.proposals()
		staleMs, claim := r.longestStale()
		t.Logf("eviction price %d: %d proposals, %d to remove nodes; a quiet spell was over for %d ms", evictionMicros, all, removals, staleMs)
		if all > 250 || removals == 0 || repeats > 0 {
			t.Errorf("%d proposals, of which %d are to remove nodes and %d repeat one", all, removals, repeats)
		}
		if staleMs > 11*model.Second {
			t.Errorf("%s was said to be within its consolidateAfter for %d ms too long", claim, staleMs)
		}
		if evictionMicros > 0 {
			r.verifies()
		}
	}
}

func TestTheFirstReleasesProposalsEndAQuietSpell(t *testing.T) {
	r := besideKarpenter(t)
	// That release looked again every 10 to 15 seconds.
	if ms, claim := r.longestStale(); ms > 15*model.Second {
		t.Errorf("%s is said to be within its consolidateAfter for %d ms too long", claim, ms)
	}
	says(t, r.explain("claim", "default-rrzrh", "end"), "For 36.9s karp would have kept it: a pod came or went", "karp first proposed to remove it", "For 3m karp would have removed it")
}

// shrinking has the pods of six nodes dwindle, and then loses a node.
func shrinking(t *testing.T) run {
	return simulate(t, parse(t, `
duration: 25m
settings: {eviction-price: 0}
timeline:
  - {at: 5m, scale: {object: deployment/web, replicas: 8}}
  - {at: 8m, scale: {object: deployment/web, replicas: 4}}
  - {at: 20m, interrupt: {first: 1, notice: terminating}}`,
		pool(`disruption: {consolidateAfter: 30s, budgets: [{nodes: "100%"}]},`, "m5.xlarge"), deployment("web", 18, "1")), true)
}

func TestAShadowOfKarpCountsWhatKarpDid(t *testing.T) {
	led := shrinking(t)
	own := must(replay.Summarize(t.Context(), led.source))(t)
	if n := len(led.Evictions); n == 0 || own.Evictions != n || own.PodsDisplaced != n || own.EvictionsByKarpenter != 0 {
		t.Errorf("the cluster had %d evictions, and the summary is %+v", len(led.Evictions), own)
	}
	r := led.shadowed(0, nil)
	seen := must(replay.Summarize(t.Context(), r.source))(t)
	if seen.Evictions != own.Evictions || seen.PodsDisplaced != own.PodsDisplaced || seen.RemovalsByReason["underutilized"] != own.RemovalsByReason["underutilized"] {
		t.Errorf("the shadow counts %+v, and the leader %+v", seen, own)
	}
	if all, _, repeats := r.proposals(); all == 0 || repeats > 0 {
		t.Errorf("%d of %d proposals repeat one", repeats, all)
	}
	r.verifies()
}

func TestPodsThatAreLostWithTheirNodeAreDisplacedToo(t *testing.T) {
	const guarded = `
  - {apiVersion: policy/v1, kind: PodDisruptionBudget, metadata: {name: db}, spec: {maxUnavailable: 0, selector: {matchLabels: {app: db}}}}`
	r := simulate(t, parse(t, "duration: 15m\ntimeline: [{at: 5m, interrupt: {}}]",
		pool("", "m5.xlarge"), deployment("web", 4, "500m"), deployment("db", 2, "500m"), guarded), true)
	if s := must(replay.Summarize(t.Context(), r.source))(t); s.Evictions != 4 || s.PodsDisplaced != 6 {
		t.Errorf("got %d evictions and %d pods displaced, want 4 and 6", s.Evictions, s.PodsDisplaced)
	}
}

func TestKarpentersEventsAreToldAndRedacted(t *testing.T) {
	var claim string
	about := func(reason, message string) *pb.KarpenterEvent {
		return &pb.KarpenterEvent{Object: &pb.ObjectRef{Kind: pb.ObjectKind_OBJECT_KIND_CLAIM, Name: claim}, Reason: reason, Message: message}
	}
	r := shrinking(t).shadowed(0, func(e *pb.Event) []*pb.KarpenterEvent {
		switch c := e.GetClaim(); {
		case c != nil && claim == "":
			claim = c.Name
			pod := &pb.ObjectRef{Kind: pb.ObjectKind_OBJECT_KIND_POD, Name: "secret/secret-1"}
			return []*pb.KarpenterEvent{
				{Object: pod, Reason: "Nominated", Message: "Pod should schedule on: nodeclaim/" + claim, Nominee: &pb.HostRef{Claim: claim}},
				about("DisruptionBlocked", "Pdb prevents pod evictions (PodDisruptionBudget=[secret/secret])"),
			}
		case c.GetName() == claim && c.GetDeletedMs() != 0:
			return []*pb.KarpenterEvent{about("TerminatingOnInterruption", "Interrupted")}
		}
		return nil
	})
	says(t, r.explain("claim", claim, "end"), "Which pods caused", "Karpenter nominated it for secret/secret-1",
		"Why did Karpenter keep it?", "Pdb prevents pod evictions", "Who cordoned or removed it?", "Karpenter said: Interrupted")
	if reasons := must(replay.Summarize(t.Context(), r.source))(t).RemovalsByReason; reasons["interrupted"] != 1 {
		t.Errorf("the removals are %v, want one for an interruption", reasons)
	}
	listed := func(source replay.Source, objects ...string) (text string) {
		must(0, replay.Events(t.Context(), source, replay.Filter{Kinds: []string{"karpenter-event"}, Objects: objects}, func(e replay.Event) error {
			text += e.Text + "\n"
			return nil
		}))(t)
		return text
	}
	says(t, listed(r.source, claim), "Karpenter says of pod secret/secret-1: Pod should schedule on", "of claim "+claim+": Pdb prevents")

	redacted := run{t: t, source: replay.Source{Paths: []string{filepath.Join(t.TempDir(), "redacted.karp")}}}
	must(replay.Redact(t.Context(), r.source, redacted.source.Paths[0]))(t)
	text := listed(redacted.source)
	if says(t, text, "(Nominated)", "prevents pod evictions", "(DisruptionBlocked)"); strings.Contains(text, "secret") || strings.Contains(text, claim) {
		t.Errorf("a name is left in:\n%s", text)
	}
	redacted.verifies()
}
