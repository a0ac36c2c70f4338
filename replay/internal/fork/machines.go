package fork

import (
	"cmp"
	"slices"
	"strings"
	"time"

	"github.com/karp-sh/karp/internal/core/model"
	"github.com/karp-sh/karp/internal/core/state"
	"github.com/karp-sh/karp/internal/engine/projection"
	"github.com/karp-sh/karp/internal/sim/scenario"
	"github.com/karp-sh/karp/internal/text/describe"
	pb "github.com/karp-sh/karp/proto"
)

const (
	// youthMs is how long after joining a cordon or taint is put down to the kind of node.
	youthMs = 30 * model.Minute
	// A machine that has not joined by this age is taken never to.
	hopelessMs = 10 * model.Minute
)

// machine is one instance that the log shows from before it was ready.
type machine struct {
	instanceType                                 string
	launchedMs, joinedMs, readyMs, initializedMs int64
	hasStartupTaints                             bool
	// doomedMs is when its removal began, askedMs and refusedMs the first and the last time that the
	// cloud was asked to end it and had not, and goneMs when it had.
	doomedMs, askedMs, refusedMs, goneMs int64
	// allocatable is set if it is not what was listed.
	allocatable *pb.Resources
	cordon      *scenario.Cordon
	taint       *scenario.Tainting
}

// world follows the machines of a whole log.
type world struct {
	// machines is by provider ID.
	machines model.Table[string, *machine]
	// types has every instance type that a claim had.
	types  map[string]bool
	extras extras
	// shiftsCordon is true if a node was cordoned while its zone was shifted.
	shiftsCordon bool
}

func (w *world) observeAll(s *state.State) {
	for _, h := range s.Hosts.All() {
		w.observe(s, h)
	}
}

func (w *world) observe(s *state.State, h *state.Host) {
	if h == nil || h.Claim == nil || !h.Launched() {
		return
	}
	w.types[h.Offering.GetInstanceType()] = true
	w.extras.observe(s, h)
	w.shiftsCordon = w.shiftsCordon || cordonedByShift(s, h)
	m := w.machines.Get(h.ProviderID())
	if m == nil {
		if h.Ready() || h.Initialized() {
			return
		}
		m = &machine{launchedMs: cmp.Or(s.Instances.Get(h.ProviderID()).GetLaunchedMs(), s.NowMs), hasStartupTaints: len(h.Claim.StartupTaints) > 0}
		w.machines.Put(h.ProviderID(), m)
	}
	m.instanceType = h.Offering.GetInstanceType()
	first := func(ms *int64, holds bool) {
		if holds && *ms == 0 {
			*ms = s.NowMs
		}
	}
	first(&m.joinedMs, h.Node != nil)
	first(&m.readyMs, h.Ready())
	first(&m.initializedMs, h.Initialized())
	first(&m.doomedMs, h.Deleting())
	if h.Node != nil && m.doomedMs == 0 {
		m.observeNode(s, h)
	}
}

func (m *machine) observeNode(s *state.State, h *state.Host) {
	real, listed := h.Node.Allocatable, s.Size(h.Claim.NodeClass, m.instanceType).GetAllocatable()
	// Huge pages are the pool's doing, and other pools' nodes of the type have that memory.
	memory := real.GetMemoryBytes() + hugePagesIn(real) - hugePagesIn(listed)
	if h.Ready() && listed != nil && (real.GetCpuMillis() != listed.CpuMillis || memory != listed.MemoryBytes || real.GetPods() != listed.Pods) {
		m.allocatable = &pb.Resources{CpuMillis: real.GetCpuMillis(), MemoryBytes: memory, Pods: real.GetPods()}
	}
	young := s.NowMs < m.joinedMs+youthMs
	if s.MetShift(h, s.NowMs) {
		m.cordon = nil // It can come before karp hears of the shift, and last longer.
	} else if h.Node.Cordoned && m.cordon == nil && young {
		m.cordon = &scenario.Cordon{After: durationOf(s.NowMs - cmp.Or(m.readyMs, s.NowMs)), By: h.Node.CordonedBy}
	}
	i := slices.IndexFunc(h.Node.Taints, func(t *pb.Taint) bool {
		return model.IsForeignTaint(h.Claim, t) && !model.HasTaint(h.Claim.StartupTaints, t) && t.Key != model.TaintReserved
	})
	switch age := durationOf(s.NowMs - m.joinedMs); {
	case i >= 0 && m.taint == nil && young:
		t := projection.KubeTaint(h.Node.Taints[i])
		m.taint = &scenario.Tainting{Key: t.Key, Value: t.Value, Effect: t.Effect, After: age, By: h.Node.TaintedBy}
	case i < 0 && m.taint != nil && m.taint.For == 0:
		m.taint.For = max(age-m.taint.After, time.Second)
	}
}

func hugePagesIn(resources *pb.Resources) (bytes int64) {
	for _, amount := range model.ResourcesOf(resources).Extended {
		if strings.HasPrefix(amount.Name, model.ResourceHugePagesPrefix) {
			bytes += amount.Value
		}
	}
	return bytes
}

// observePod notes that whoever cordoned a node also drains it.
func (w *world) observePod(s *state.State, p *state.Pod) {
	if h := s.HostOfNode(p.Node); p.DeadlineMs != 0 && h != nil && h.Node.Cordoned && !h.Deleting() {
		if m := w.machines.Get(h.ProviderID()); m != nil && m.cordon != nil {
			m.cordon.Drain = true
		}
	}
}

func (w *world) before(s *state.State, event *pb.Event) {
	outcome := event.GetOutcome()
	m := w.machines.Get(s.Intents.Get(outcome.GetIntent()).GetDecision().GetTerminate().GetProviderId())
	switch {
	case m == nil || outcome == nil || m.goneMs != 0:
	case outcome.Gone:
		m.goneMs = event.TimeMs
	default:
		m.askedMs, m.refusedMs = cmp.Or(m.askedMs, event.TimeMs), event.TimeMs
	}
}

// spans collects the lengths of time whose two ends were both seen.
func spans(machines []*machine, ends func(*machine) (fromMs, toMs int64)) (lengths []int64) {
	for _, m := range machines {
		if from, to := ends(m); from != 0 && to >= from {
			lengths = append(lengths, to-from)
		}
	}
	slices.Sort(lengths)
	return lengths
}

func bootOf(m *machine) (fromMs, toMs int64) { return m.launchedMs, m.readyMs }

func rounded(ms int64) time.Duration { return durationOf(ms).Round(100 * time.Millisecond) }

func (b *builder) addMachines() {
	world, all := &b.scenario.World, b.world.machines.Values()
	if boots := spans(all, bootOf); len(boots) > 0 {
		// Of an even spread, the middle half is as wide as the jitter.
		world.Boot, world.BootJitter = rounded(median(boots)), rounded(boots[len(boots)*3/4]-boots[len(boots)/4])
	} else {
		b.note("no node booted in the log, so a boot is taken to last %v", world.Boot)
	}
	if lengths := spans(all, func(m *machine) (int64, int64) {
		if !m.hasStartupTaints {
			return 0, 0
		}
		return m.readyMs, m.initializedMs
	}); len(lengths) > 0 {
		world.StartupTaintsLast = rounded(median(lengths))
	}
	// An instance ended at some time between the last two calls.
	if lengths := spans(all, func(m *machine) (int64, int64) { return m.askedMs, min(m.goneMs, (m.refusedMs+m.goneMs)/2) }); len(lengths) > 0 {
		world.Cloud.TerminationTime = rounded(median(lengths))
	}
	var byType model.Table[string, []*machine]
	for _, m := range all {
		if b.offered[m.instanceType] {
			byType.Put(m.instanceType, append(byType.Get(m.instanceType), m))
		}
	}
	for name, machines := range byType.All() {
		b.addType(name, machines)
	}
}

func (b *builder) addType(name string, machines []*machine) {
	world := &b.scenario.World
	general := scenario.NodeRule{}
	general.InstanceType = name
	if boot := rounded(median(spans(machines, bootOf))); boot > 0 && (boot-world.Boot).Abs() > max(2*world.BootJitter, world.Boot/2) {
		general.Boot = boot
	}
	if i := slices.IndexFunc(machines, func(m *machine) bool { return m.allocatable != nil }); i >= 0 {
		general.Allocatable = quantitiesOf(machines[i].allocatable)
	}
	if general.Boot != 0 || general.Allocatable != nil {
		world.Nodes = append(world.Nodes, general)
	}
	waited := func(m *machine, sinceMs int64) bool { return cmp.Or(m.doomedMs, b.lastMs) >= sinceMs+hopelessMs }
	b.addTrait(name, machines, func(m *machine) (scenario.NodeRule, string) {
		return scenario.NodeRule{NeverJoins: true}, when(m.readyMs == 0 && waited(m, m.launchedMs), "never join")
	})
	b.addTrait(name, machines, func(m *machine) (scenario.NodeRule, string) {
		return scenario.NodeRule{KeepStartupTaints: true}, when(m.hasStartupTaints && m.readyMs != 0 && m.initializedMs == 0 && waited(m, m.readyMs), "keep their start-up taints")
	})
	b.addTrait(name, machines, func(m *machine) (scenario.NodeRule, string) {
		if m.cordon == nil {
			return scenario.NodeRule{}, ""
		}
		return scenario.NodeRule{Cordon: m.cordon}, "are cordoned " + when(m.cordon.Drain, "and drained ") + describe.Duration(m.cordon.After.Milliseconds()) + " after they are ready"
	})
	b.addTrait(name, machines, func(m *machine) (scenario.NodeRule, string) {
		if m.taint == nil {
			return scenario.NodeRule{}, ""
		}
		return scenario.NodeRule{Taint: m.taint}, "get the taint " + m.taint.Key
	})
}

func when(holds bool, text string) string {
	if holds {
		return text
	}
	return ""
}

// addTrait adds a rule for what befell some machines of a type; trait gives no words for one that it
// spared. If it befell most, it befalls all in the fork, and otherwise as many as it did in the span.
func (b *builder) addTrait(name string, machines []*machine, trait func(*machine) (scenario.NodeRule, string)) {
	var rule scenario.NodeRule
	var words string
	hit, hitInSpan, spared := 0, 0, 0
	for _, m := range machines {
		own, text := trait(m)
		switch {
		case text != "":
			if hit++; words == "" {
				rule, words = own, text
			}
			if b.within(m.launchedMs) {
				hitInSpan++
			}
		case m.doomedMs != 0 || b.lastMs >= m.launchedMs+hopelessMs:
			spared++
		}
	}
	rule.InstanceType = name
	switch {
	case hit >= leastBadNodes && hit >= 2*spared:
		b.note("%s nodes %s, as %d of %d did in the log, and other types are spared unless named here", name, words, hit, hit+spared)
	case hitInSpan > 0:
		rule.First = hitInSpan
		b.note("%s nodes %s, but only the first %d", name, words, hitInSpan)
	default:
		return
	}
	b.scenario.World.Nodes = append(b.scenario.World.Nodes, rule)
}
