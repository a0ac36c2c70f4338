// Package fork turns the rest of a log from some moment on, or what will follow its end, into a scenario for the simulator: the
// cluster as it stood, the demand that followed, and the ways of its machines and pods. What the
// autoscaler did about these is left for the simulation to find out.
package fork

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"maps"
	"slices"
	"time"

	"github.com/karp-sh/karp/eventlog"
	"github.com/karp-sh/karp/internal/core/model"
	"github.com/karp-sh/karp/internal/core/state"
	"github.com/karp-sh/karp/internal/engine/projection"
	"github.com/karp-sh/karp/internal/sim/scenario"
	"github.com/karp-sh/karp/internal/text/describe"
	pb "github.com/karp-sh/karp/proto"
	"github.com/karp-sh/karp/reducer"
	"github.com/karp-sh/karp/replay/internal/change"
	"github.com/karp-sh/karp/replay/internal/tell"
	"github.com/karp-sh/karp/replay/internal/walk"
)

// Fork is what a log says about a span of its time.
type Fork struct {
	// Span begins no sooner than the first moment at which the whole cluster was known.
	Span walk.Span

	// at is the state at the span's start.
	at *state.State
	// later holds the observations within the span that karp does not cause.
	later []*pb.Event
	// sizes has the first that each node class had, from the span's start on.
	sizes    map[string]*pb.ClassSizes
	podsAway map[string]int32
	demand   demand
	world    world
	mishaps  []mishap
	stocks   model.Table[string, *stock]
	// lastMs is the end of the log. Pods and machines are studied up to there, whatever the span.
	lastMs int64
	notes  []string
	// pods has those of at, by UID.
	pods map[string]*state.Pod
	// ahead means that the span lies past the log's end, so demand stands still. covered is set only then.
	ahead   bool
	covered map[string]coverage
}

// Read walks the whole log.
func Read(ctx context.Context, log *walk.Log, span walk.Span, progress func(done, total int64)) (*Fork, error) {
	f := newFork(log, span)
	switch err := log.Walk(ctx, walk.From{}, f.visitor(log, progress)); {
	case err != nil:
		return nil, err
	case f.at == nil || f.Span.EndMs-f.Span.StartMs < model.Second:
		return nil, errors.New("the log has nothing to simulate in that time, once the whole cluster is known")
	}
	return f, nil
}

func newFork(log *walk.Log, span walk.Span) *Fork {
	f := &Fork{Span: span, sizes: map[string]*pb.ClassSizes{}, podsAway: map[string]int32{}, lastMs: log.Span().EndMs}
	f.world.types = map[string]bool{}
	f.world.extras = extras{map[inPool]model.Resources{}, map[inPool]bool{}}
	return f
}

func (f *Fork) visitor(log *walk.Log, progress func(done, total int64)) walk.Visitor {
	return walk.Visitor{
		Before:        func(event *pb.Event) error { return f.before(log, event) },
		After:         func(event *pb.Event) error { f.after(log.State(), event); return nil },
		BeforeRestore: func(r walk.Restore) error { return f.branch(log, r.Snapshot.TimeMs) },
		AfterRestore:  func(r walk.Restore) error { f.restored(log.State(), r); return nil },
		Progress:      progress,
	}
}

// State returns the recorded state at the span's start. It must not be changed.
func (f *Fork) State() *state.State { return f.at }

// Shadow reports whether another autoscaler ran the cluster, so that every simulation is of karp in its place.
func (f *Fork) Shadow() bool { return f.at.Epoch.GetRole() == pb.Epoch_ROLE_SHADOW }

// branch keeps the state, if time is about to pass the span's start.
func (f *Fork) branch(log *walk.Log, nextMs int64) error {
	s := log.State()
	if f.at != nil || !s.Synced() || nextMs <= max(s.NowMs, f.Span.StartMs) {
		return nil
	}
	copied, err := reducer.Restore(reducer.Snapshot(log.Handle()))
	if err != nil {
		return err
	}
	f.begin(state.Open(copied))
	return nil
}

func (f *Fork) begin(s *state.State) {
	f.at, f.Span.StartMs = s, max(s.NowMs, f.Span.StartMs)
	maps.Insert(f.sizes, s.NodeClassSizes.All())
	f.noteStocks(s)
	f.pods = make(map[string]*state.Pod, s.Pods.Len())
	for _, p := range s.Pods.All() {
		f.pods[p.UID] = p
	}
}

func (f *Fork) within(ms int64) bool { return f.at != nil && ms > f.Span.StartMs && ms <= f.Span.EndMs }

func (f *Fork) offset(ms int64) time.Duration { return durationOf(max(ms-f.Span.StartMs, 0)) }

func durationOf(ms int64) time.Duration { return time.Duration(ms) * time.Millisecond }

func (f *Fork) before(log *walk.Log, event *pb.Event) error {
	if err := f.branch(log, event.TimeMs); err != nil {
		return err
	}
	s := log.State()
	if p := s.Pods.Get(event.GetPodRemoved()); p != nil {
		f.demand.removed(p.UID, event.TimeMs)
	}
	f.world.before(s, event)
	if f.within(event.TimeMs) {
		f.noteMishap(s, event)
		if isGiven(s, event) {
			f.later = append(f.later, event)
		}
	}
	return nil
}

// isGiven is true of what people, other controllers and the market did to the cluster.
func isGiven(s *state.State, event *pb.Event) bool {
	switch k := event.Kind.(type) {
	case *pb.Event_Settings, *pb.Event_Prices, *pb.Event_Catalog, *pb.Event_ClassSizes, *pb.Event_ZoneShifts, *pb.Event_BufferSource:
		return true
	case *pb.Event_VolumeClaim:
		return !s.VolumeClaims.Has(k.VolumeClaim.Name) && k.VolumeClaim.Volume == ""
	case *pb.Event_Node:
		return isUnmanaged(k.Node) && model.IsTrue(k.Node.Conditions, model.ConditionReady)
	case *pb.Event_Removed:
		host := s.HostOfNode(k.Removed.Name)
		return k.Removed.Kind != pb.ObjectKind_OBJECT_KIND_NODE || host != nil && isUnmanaged(host.Node)
	case *pb.Event_Pod, *pb.Event_PodRemoved:
		return false
	default:
		kind, _ := storedIn(event)
		return kind != nil && kind.Origin == projection.Declared
	}
}

func isUnmanaged(node *pb.Node) bool { return model.Labels(node.Labels).Value(model.LabelPool) == "" }

func (f *Fork) after(s *state.State, event *pb.Event) {
	switch k := event.Kind.(type) {
	case *pb.Event_Pod:
		p := s.Pods.Get(k.Pod.Id)
		f.demand.observe(s, p)
		f.world.observePod(s, p)
	case *pb.Event_Claim:
		f.world.observe(s, s.HostOfClaim(k.Claim.Name))
	case *pb.Event_Node:
		f.world.observe(s, s.HostOfNode(k.Node.Name))
	case *pb.Event_ZoneShifts:
		f.world.observeAll(s)
	case *pb.Event_ClassSizes:
		if name := k.ClassSizes.NodeClass; f.at != nil && len(f.sizes[name].GetSizes()) == 0 {
			f.sizes[name] = k.ClassSizes
		}
	case *pb.Event_PodBudget:
		f.podsAway[k.PodBudget.Name] = max(f.podsAway[k.PodBudget.Name], k.PodBudget.Allowed)
	}
	if f.within(event.TimeMs) && (event.GetClassSizes() != nil || event.GetReservationCounts() != nil) {
		f.noteStocks(s)
	}
}

func (f *Fork) restored(s *state.State, r walk.Restore) {
	if r.Segment.Join == eventlog.JoinContinuous {
		return
	}
	f.demand.catchUp(s)
	f.world.observeAll(s)
	if r.Segment.Join != eventlog.JoinFirst && f.within(s.NowMs) {
		f.notes = append(f.notes, fmt.Sprintf("the log has a gap before %s, and what happened in it is missing", describe.Time(s.NowMs)))
	}
}

// builder makes one scenario of a fork, which it does not change.
type builder struct {
	*Fork
	change   *change.Change
	scenario *scenario.Scenario
	notes    []string
	// settings are those that the scenario begins with.
	settings *pb.Settings
	// offered and nodes have the instance types and the first nodes of the scenario.
	offered, nodes map[string]bool
	// given has the objects that the change replaces, whose recorded versions are left out.
	given map[scenario.Target]bool
	// drifts is by claim.
	drifts map[string]change.Drift
	// startsBeforeEvicting is true if that setting is ever on, and asked has the Deployments added for it.
	startsBeforeEvicting bool
	asked                map[scenario.Target]bool
}

// Scenario returns the fork with a change, and what it had to assume.
func (f *Fork) Scenario(c *change.Change) (*scenario.Scenario, []string, error) {
	b := &builder{Fork: f, change: c, scenario: scenario.New(), notes: slices.Clone(f.notes), nodes: map[string]bool{}}
	b.given, b.asked = map[scenario.Target]bool{}, map[scenario.Target]bool{}
	b.scenario.Start, b.scenario.Duration = tell.Time(f.Span.StartMs), f.offset(f.Span.EndMs)
	b.scenario.Manifests = scenario.Objects()
	for _, object := range c.Objects {
		b.given[targetOf(object)] = !f.isRecordedJob(c, object)
	}
	var err error
	b.drifts, err = c.Drifts(f.at)
	if err := errors.Join(err, b.addCatalog(), b.addSettings()); err != nil {
		return nil, nil, err
	}
	b.addReservations()
	b.addPlacementGroups()
	b.addShifts()
	b.addCluster()
	b.addDemand()
	b.addRuns()
	b.addMachines()
	b.addExtras()
	b.addMishaps()
	slices.SortStableFunc(b.scenario.Timeline, func(x, y scenario.Step) int { return cmp.Compare(x.At, y.At) })
	if err := b.scenario.Check(); err != nil {
		return nil, nil, fmt.Errorf("the log cannot be simulated: %w", err)
	}
	return b.scenario, b.notes, nil
}

func (b *builder) note(format string, args ...any) {
	if text := describe.Clean(fmt.Sprintf(format, args...)); !slices.Contains(b.notes, text) {
		b.notes = append(b.notes, text)
	}
}

// step adds a step, unless its time is past the span.
func (b *builder) step(ms int64, step scenario.Step) {
	if step.At = b.offset(ms); ms <= b.Span.EndMs {
		b.scenario.Timeline = append(b.scenario.Timeline, step)
	}
}

// median returns zero for no values. It sorts them.
func median(values []int64) int64 {
	if len(values) == 0 {
		return 0
	}
	slices.Sort(values)
	return values[len(values)/2]
}
