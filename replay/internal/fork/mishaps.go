package fork

import (
	"cmp"
	"slices"

	"github.com/karp-sh/karp/internal/controller/observer"
	"github.com/karp-sh/karp/internal/core/model"
	"github.com/karp-sh/karp/internal/core/state"
	"github.com/karp-sh/karp/internal/sim/scenario"
	"github.com/karp-sh/karp/internal/text/describe"
	pb "github.com/karp-sh/karp/proto"
	"github.com/karp-sh/karp/replay/internal/tell"
)

const (
	// shortageMs is how long a shortage is taken to last after the last launch that met it. karp tries
	// again a little sooner, so one that goes on is met again in time.
	shortageMs = 4 * model.Minute
	// Like mishaps that come this close together are one wave.
	waveMs = 2 * model.Minute
	// silenceMs is how long a kubelet has been silent when its node stops being Ready.
	silenceMs = 50 * model.Second
)

type mishapKind uint8

const (
	shortage mishapKind = iota
	interruption
	claimDeleted
	nodeDeleted
	nodeSilent
	reclaimed
)

// A mishap is something that the cloud or a person did to a node or a launch, within the span.
type mishap struct {
	kind   mishapKind
	notice scenario.Notice
	// where has the offering, and the pool if there is one.
	where       scenario.Offerings
	pool        string
	node        string
	reservation string
	// untilMs is zero while it goes on.
	ms, untilMs int64
}

// noteMishap takes an event and the state that it meets.
func (f *Fork) noteMishap(s *state.State, event *pb.Event) {
	befall := func(kind mishapKind, h *state.Host, notice scenario.Notice) {
		o := h.Offering
		f.mishaps = append(f.mishaps, mishap{
			kind: kind, notice: notice, where: offeringsOf(o.GetInstanceType(), o.GetZone(), o.GetCapacityType()), pool: h.Pool, node: h.Node.GetName(), ms: event.TimeMs,
		})
	}
	// In a shadow's log, deletions are the other autoscaler's decisions.
	unasked := func(h *state.Host) bool {
		return h != nil && h.Claim != nil && !h.Deleting() && s.Epoch.GetRole() == pb.Epoch_ROLE_LEADER
	}
	switch k := event.Kind.(type) {
	case *pb.Event_Outcome:
		f.noteShortages(s, k.Outcome, event.TimeMs)
	case *pb.Event_Interruption:
		notices := []scenario.Notice{scenario.SpotWarning, scenario.ScheduledChange, scenario.Stopping, scenario.Terminating,
			scenario.InstanceImpaired, scenario.SystemImpaired, scenario.Retirement}
		i := slices.IndexFunc(notices, func(n scenario.Notice) bool { return n.Kind() == k.Interruption.Kind })
		if h := s.ClaimOfInstance(k.Interruption.InstanceId); i >= 0 && h != nil && !h.Deleting() {
			befall(interruption, h, notices[i])
		} else if k.Interruption.Kind == pb.Interruption_KIND_RESERVATION_WARNING && h != nil && !h.Deleting() {
			f.mishaps = append(f.mishaps, mishap{kind: reclaimed, reservation: h.Offering.GetReservation(), ms: event.TimeMs})
		}
	case *pb.Event_Claim:
		if h := s.HostOfClaim(k.Claim.Name); k.Claim.DeletedMs != 0 && unasked(h) {
			befall(claimDeleted, h, "")
		}
	case *pb.Event_Node:
		switch h, ready := s.HostOfNode(k.Node.Name), model.IsTrue(k.Node.Conditions, model.ConditionReady); {
		case h == nil || h.Claim == nil:
		case k.Node.DeletedMs != 0 && unasked(h):
			befall(nodeDeleted, h, "")
		case h.Ready() && !ready && h.Memory.TerminatedMs == 0 && h.Memory.Interruption == nil && (!h.Deleting() || h.NonDaemonPods() > 0):
			befall(nodeSilent, h, "")
		case !h.Ready() && ready && h.Initialized():
			f.endMishaps(event.TimeMs, func(m *mishap) bool { return m.kind == nodeSilent && m.node == k.Node.Name })
		}
	}
}

func (f *Fork) endMishaps(nowMs int64, over func(*mishap) bool) {
	for i := range f.mishaps {
		if m := &f.mishaps[i]; (m.untilMs == 0 || m.untilMs > nowMs) && over(m) {
			m.untilMs = nowMs
		}
	}
}

func (f *Fork) noteShortages(s *state.State, outcome *pb.Outcome, nowMs int64) {
	askedMs := s.Intents.Get(outcome.Intent).GetTimeMs()
	for _, instance := range outcome.Instances {
		f.endMishaps(askedMs, func(m *mishap) bool { return m.kind == shortage && m.where.InCloud().Include(instance.Offering) })
	}
	for _, short := range outcome.Shortages {
		if short.Reservation != "" || tell.GroupLimitBehind(s, outcome, short) != tell.NoGroupLimit {
			continue // The simulated cloud has these limits itself.
		}
		where := offeringsOf(short.InstanceType, short.Zone, short.CapacityType)
		if i := slices.IndexFunc(f.mishaps, func(m mishap) bool { return m.kind == shortage && m.where == where && m.untilMs >= askedMs }); i >= 0 {
			f.mishaps[i].untilMs = nowMs + shortageMs
		} else {
			// The fork's launch may come a little sooner than the recorded one.
			f.mishaps = append(f.mishaps, mishap{kind: shortage, where: where, ms: askedMs - model.Minute, untilMs: nowMs + shortageMs})
		}
	}
}

func (b *builder) addMishaps() {
	type waveKey struct {
		kind       mishapKind
		notice     scenario.Notice
		where      scenario.Offerings
		pool, node string
	}
	type wave struct {
		ms    int64
		nodes *scenario.Nodes
	}
	waves := map[waveKey]wave{}
	for _, m := range b.mishaps {
		if m.kind == shortage {
			b.addShortage(m)
			continue
		}
		if m.kind == reclaimed {
			if st := b.stocks.Get(m.reservation); st != nil && b.offered[st.InstanceType] {
				b.step(m.ms, scenario.Step{ReclaimReservation: &scenario.Reclaim{ID: m.reservation, Count: 1}})
			}
			continue
		}
		nodes := b.victimOf(m)
		key := waveKey{m.kind, m.notice, nodes.Offerings, nodes.Pool, nodes.Labels[model.LabelHostname]}
		if last := waves[key]; last.nodes != nil && m.ms < last.ms+waveMs {
			last.nodes.First++ // Another step would pick the same node again.
		} else {
			waves[key] = wave{m.ms, b.addMishap(m, nodes)}
		}
	}
}

func (b *builder) addShortage(m mishap) {
	if (m.where.InstanceType == "" || b.offered[m.where.InstanceType]) && b.offset(m.untilMs) > b.offset(m.ms) {
		cloud := &b.scenario.World.Cloud
		cloud.Shortages = append(cloud.Shortages, scenario.Shortage{Offerings: m.where, From: b.offset(m.ms), Until: b.offset(m.untilMs)})
		b.note("an offering is short for %s after a recorded launch failed for want of it, and no other ever is", describe.Duration(shortageMs))
	}
}

// victimOf selects the very node where the fork began with it, and otherwise the oldest of its kind.
func (b *builder) victimOf(m mishap) scenario.Nodes {
	nodes := scenario.Nodes{First: 1}
	switch {
	case b.nodes[m.node] && m.kind != claimDeleted:
		nodes.Labels = map[string]string{model.LabelHostname: cmp.Or(b.at.HostOfNode(m.node).Labels.Value(model.LabelHostname), m.node)}
	case (m.kind == interruption || b.nodes[m.node]) && b.offered[m.where.InstanceType]:
		nodes.Offerings = m.where
	case slices.ContainsFunc(b.allPools(), func(pool *pb.Pool) bool { return pool.Name == m.pool }):
		nodes.Pool = m.pool
	}
	return nodes
}

// addMishap returns the step's selection of nodes.
func (b *builder) addMishap(m mishap, nodes scenario.Nodes) *scenario.Nodes {
	switch m.kind {
	case interruption:
		notice := &scenario.Interruption{Nodes: nodes, Notice: m.notice}
		if state.IsFailedCheck(m.notice.Kind()) {
			m.ms -= observer.FailureTolerated.Milliseconds()
		}
		b.step(m.ms, scenario.Step{Interrupt: notice})
		return &notice.Nodes
	case nodeSilent:
		outage := &scenario.Outage{Nodes: nodes}
		if m.untilMs != 0 {
			outage.For = durationOf(m.untilMs - m.ms + silenceMs)
		}
		b.step(m.ms-silenceMs, scenario.Step{NotReady: outage})
		return &outage.Nodes
	case claimDeleted:
		b.step(m.ms, scenario.Step{DeleteClaims: &nodes})
	default:
		b.step(m.ms, scenario.Step{DeleteNodes: &nodes})
	}
	return &nodes
}
