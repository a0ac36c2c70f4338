package report

import (
	"cmp"
	"context"
	"errors"
	"slices"

	"google.golang.org/protobuf/proto"

	"github.com/karp-sh/karp/eventlog"
	"github.com/karp-sh/karp/internal/core/model"
	"github.com/karp-sh/karp/internal/core/state"
	"github.com/karp-sh/karp/internal/text/describe"
	pb "github.com/karp-sh/karp/proto"
	"github.com/karp-sh/karp/replay/internal/diagnose"
	"github.com/karp-sh/karp/replay/internal/meter"
	"github.com/karp-sh/karp/replay/internal/spend"
	"github.com/karp-sh/karp/replay/internal/walk"
	"github.com/karp-sh/karp/replay/internal/workloads"
)

// seriesSteps bounds the points of a curve, at two for each step.
const seriesSteps = 20_000

// chart is what the page's script draws. Times are Unix milliseconds, and zero means never.
type chart struct {
	StartMs int64   `json:"start"`
	EndMs   int64   `json:"end"`
	Nodes   []*node `json:"nodes"`
	Pending series  `json:"pending"`
	// Price and its Idle part are in micro-dollars an hour.
	Price series `json:"price"`
	Idle  series `json:"idle"`
	// Gaps are spans of time.
	Gaps     [][2]int64 `json:"gaps"`
	Findings []finding  `json:"findings"`
}

type finding struct {
	Kind    diagnose.Kind `json:"kind"`
	Summary string        `json:"summary"`
	FromMs  int64         `json:"from"`
	ToMs    int64         `json:"to"`
	// Nodes holds indexes into the chart's. More is set if they are only the first.
	Nodes []int `json:"nodes"`
	More  bool  `json:"more,omitempty"`
}

// node is the life of one claim, or of a node that has none.
type node struct {
	Claim    string `json:"claim,omitempty"`
	Node     string `json:"node,omitempty"`
	Instance string `json:"instance,omitempty"`
	Pool     string `json:"pool,omitempty"`
	Type     string `json:"type"`
	// Offering and Removal are in words.
	Offering string `json:"offering"`
	Removal  string `json:"removal,omitempty"`

	FromMs    int64 `json:"from"`
	ReadyMs   int64 `json:"ready,omitempty"`
	LeavingMs int64 `json:"leaving,omitempty"`
	GoneMs    int64 `json:"gone,omitempty"`

	index int
	// mergedInto is set for a node that turned out to be a claim's.
	mergedInto *node
}

// series is pairs of a time and the value from then on.
type series [][2]int64

// set keeps the peak and the last of the values that come within one step.
func (s *series) set(ms, value, stepMs int64) {
	points := *s
	switch n := len(points); {
	case n > 0 && points[n-1][1] == value:
	case n > 1 && ms-points[n-2][0] < stepMs:
		points[n-2][1], points[n-1] = max(points[n-2][1], points[n-1][1]), [2]int64{ms, value}
	default:
		*s = append(*s, [2]int64{ms, value})
	}
}

type hostKey struct{ claim, node string }

// plotter follows a log.
type plotter struct {
	chart
	log    *walk.Log
	spend  *spend.Tracker
	ledger *workloads.Ledger
	roster *roster
	live   model.Table[hostKey, *node]
	clock  meter.Clock
}

// plot goes on after damage, and returns it beside the result.
func plot(ctx context.Context, log *walk.Log, podLimit int, progress func(done, total int64)) (p *plotter, damage, err error) {
	span := log.Span()
	p = &plotter{log: log, spend: spend.New(spend.Grouping{}), roster: newRoster(podLimit), chart: chart{StartMs: span.StartMs, EndMs: span.EndMs}}
	p.clock = meter.Clock{Elapse: p.elapse, StartMs: span.StartMs, NowMs: span.StartMs}
	p.ledger = workloads.New(workloads.Reports{Bound: p.roster.bound, End: p.roster.end})
	err = log.Walk(ctx, walk.From{}, walk.Visitor{
		Before: p.before, After: p.after, BeforeRestore: p.beforeRestore, AfterRestore: p.afterRestore, Progress: progress,
		Damage: func(err error) error { damage = errors.Join(damage, err); return nil },
	})
	p.sample()
	p.ledger.Close()
	p.spend.Close()
	p.Nodes = slices.DeleteFunc(p.Nodes, func(n *node) bool { return n.mergedInto != nil })
	for i, n := range p.Nodes {
		n.index = i
	}
	return p, damage, err
}

func (p *plotter) sample() {
	stepMs := (p.EndMs - p.StartMs) / seriesSteps
	p.Pending.set(p.clock.NowMs, int64(meter.Pending(p.log.State())), stepMs)
	p.Price.set(p.clock.NowMs, p.spend.PriceMicros, stepMs)
	p.Idle.set(p.clock.NowMs, p.spend.IdleMicros(p.log.State()), stepMs)
}

func (p *plotter) elapse(ms int64) {
	p.sample()
	p.spend.Elapse(p.log.State(), ms)
}

func (p *plotter) before(event *pb.Event) error {
	p.clock.Advance(event.TimeMs)
	p.spend.Before(p.log.State(), event)
	return nil
}

func (p *plotter) after(event *pb.Event) error {
	s := p.log.State()
	p.spend.After(s, event)
	p.ledger.Observe(event)
	switch k := event.Kind.(type) {
	case *pb.Event_Claim:
		p.observe(s, s.HostOfClaim(k.Claim.Name))
	case *pb.Event_Node:
		p.observe(s, s.HostOfNode(k.Node.Name))
	case *pb.Event_Removed:
		switch k.Removed.Kind {
		case pb.ObjectKind_OBJECT_KIND_CLAIM:
			p.end(hostKey{claim: k.Removed.Name})
		case pb.ObjectKind_OBJECT_KIND_NODE:
			p.end(hostKey{node: k.Removed.Name})
		default:
		}
	}
	return nil
}

func (p *plotter) beforeRestore(r walk.Restore) error {
	if join := r.Segment.Join; join != eventlog.JoinFirst && join != eventlog.JoinContinuous && r.Snapshot.TimeMs > p.clock.NowMs {
		p.sample()
		p.Gaps = append(p.Gaps, [2]int64{p.clock.NowMs, r.Snapshot.TimeMs})
		p.clock.Skip(r.Snapshot.TimeMs)
	}
	p.clock.Advance(r.Snapshot.TimeMs)
	return nil
}

func (p *plotter) afterRestore(r walk.Restore) error {
	s := p.log.State()
	p.spend.Restored(s)
	for key := range p.live.All() {
		if s.HostOfClaim(key.claim) == nil && s.HostOfNode(key.node) == nil {
			p.end(key)
		}
	}
	for _, host := range s.Hosts.All() {
		p.observe(s, host)
	}
	p.ledger.Restored(r, p.log.Replica())
	return nil
}

func (p *plotter) end(key hostKey) {
	if n := p.live.Get(key); n != nil {
		n.GoneMs = p.clock.NowMs
		p.roster.nodeGone(n)
		p.live.Delete(key)
	}
}

func (p *plotter) observe(s *state.State, h *state.Host) {
	if h == nil || h.Claim == nil && h.Node == nil {
		return
	}
	nodeKey := hostKey{node: h.Node.GetName()}
	key := nodeKey
	if h.Claim != nil {
		key = hostKey{claim: h.Claim.Name}
	}
	n := p.live.Get(key)
	if n == nil {
		n = &node{Claim: key.claim, FromMs: p.clock.NowMs}
		p.live.Put(key, n)
		p.Nodes = append(p.Nodes, n)
	}
	if alone := p.live.Get(nodeKey); alone != nil && alone != n {
		alone.mergedInto = n
		p.live.Delete(nodeKey)
	}
	n.Node, n.Instance, n.Pool = cmp.Or(h.Node.GetName(), n.Node), cmp.Or(state.InstanceID(h.ProviderID()), n.Instance), h.Pool
	if h.Node != nil {
		p.roster.nodeSeen(n)
	}
	n.Type = cmp.Or(h.Offering.GetInstanceType(), h.Labels.Value(model.LabelInstanceType), "unknown type")
	if o := h.Offering; o != nil && n.ReadyMs == 0 {
		priced := proto.CloneOf(o)
		priced.PriceMicros = s.Price(h)
		n.Offering = describe.Offering(priced)
	}
	if n.ReadyMs == 0 && h.Node != nil && (h.Initialized() || h.NonDaemonPods() > 0) {
		n.ReadyMs = p.clock.NowMs
	}
	if n.LeavingMs == 0 && h.Deleting() {
		n.LeavingMs = p.clock.NowMs
	}
	if h.Memory.Removal != pb.RemovalReason_REMOVAL_REASON_UNSPECIFIED {
		n.Removal = describe.Word(h.Memory.Removal)
	}
}
