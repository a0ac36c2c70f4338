package advise

import (
	"context"

	"github.com/karp-sh/karp/internal/api"
	"github.com/karp-sh/karp/internal/core/eviction"
	"github.com/karp-sh/karp/internal/core/model"
	"github.com/karp-sh/karp/internal/core/state"
	"github.com/karp-sh/karp/internal/text/units"
	pb "github.com/karp-sh/karp/proto"
	"github.com/karp-sh/karp/replay/internal/walk"
)

const (
	// The fleet is looked at this often.
	sampleMs = 30 * model.Second
	// A node with less idle room than this is of no interest, whatever holds it.
	leastIdleShare = 0.2
	// A CPU is taken to be as much work as this much memory.
	bytesPerCPU = 4 << 30
)

// tally is what a pool came to. Money is in dollars.
type tally struct {
	// bill has the pool's cost for each node too, and nodeCost has only that.
	bill, nodeCost float64
	// idle paid for room that no pod asked for, and protected for nodes with a do-not-disrupt pod.
	idle, protected float64
	// budgetHeld paid for idle room that the pool's budget kept, and spotHeld for nodes that the spot-to-spot gate did.
	budgetHeld, spotHeld float64
	// workHours adds up its pods' requests over time, in CPUs.
	workHours float64
	// evictions are weighted by the pods' disruption cost.
	evictions, launches float64
}

func (t tally) plus(o tally) tally {
	return tally{
		t.bill + o.bill, t.nodeCost + o.nodeCost, t.idle + o.idle, t.protected + o.protected, t.budgetHeld + o.budgetHeld,
		t.spotHeld + o.spotHeld, t.workHours + o.workHours, t.evictions + o.evictions, t.launches + o.launches,
	}
}

func (t tally) churn(price float64) float64   { return price * (t.evictions + t.launches) }
func (t tally) measure(price float64) float64 { return t.bill + t.churn(price) }

// limit is one resource of a pool's limits or, without a pool, of the cluster's.
type limit struct{ pool, resource string }

// survey is where the money of one simulated run went, and what held its nodes and pods.
type survey struct {
	pools model.Table[string, *tally]
	// podBudgets has the dollars of idle room, and of nodes in a drain, that each PodDisruptionBudget kept.
	podBudgets map[string]float64
	// refusedHours adds up the time for which each limit left pods without a node.
	refusedHours map[limit]float64
	// samples has the idle room and the churn of all pools, for each sampleMs of the span.
	samples []tally
}

func (v *survey) pool(name string) *tally {
	if !v.pools.Has(name) {
		v.pools.Put(name, &tally{})
	}
	return v.pools.Get(name)
}

// of adds up some pools.
func (v *survey) of(pools ...string) (sum tally) {
	for _, name := range pools {
		if t := v.pools.Get(name); t != nil {
			sum = sum.plus(*t)
		}
	}
	return sum
}

func (v *survey) total() (sum tally) {
	for _, t := range v.pools.All() {
		sum = sum.plus(*t)
	}
	return sum
}

func takeSurvey(ctx context.Context, log *walk.Log, span walk.Span) (*survey, error) {
	v := &survey{podBudgets: map[string]float64{}, refusedHours: map[limit]float64{}, samples: make([]tally, (span.EndMs-span.StartMs)/sampleMs+1)}
	sampleAt := func(ms int64) *tally {
		return &v.samples[(min(max(ms, span.StartMs), span.EndMs)-span.StartMs)/sampleMs]
	}
	nextMs := span.StartMs + sampleMs/2
	advance := func(ms int64) {
		for ; nextMs < min(ms, span.EndMs); nextMs += sampleMs {
			v.look(log.State(), sampleAt(nextMs))
		}
	}
	err := log.Walk(ctx, walk.From{}, walk.Visitor{Before: func(event *pb.Event) error {
		advance(event.TimeMs)
		if pool, churn := churnOf(log.State(), event); pool != "" {
			*v.pool(pool), *sampleAt(event.TimeMs) = v.pool(pool).plus(churn), sampleAt(event.TimeMs).plus(churn)
		}
		return nil
	}})
	advance(span.EndMs)
	return v, err
}

// churnOf returns no pool unless an event is a launch or an eviction.
func churnOf(s *state.State, event *pb.Event) (pool string, churn tally) {
	if claim := event.GetDecision().GetCreateClaim().GetClaim(); claim != nil {
		return claim.Pool, tally{launches: 1}
	}
	if pod := event.GetPod(); pod.GetDeadlineMs() != 0 {
		if p := s.Pods.Get(pod.Id); p != nil && p.DeadlineMs == 0 && !p.Class.DaemonOrMirror && p.Host() != nil && p.Host().Deleting() {
			return p.Host().Pool, tally{evictions: float64(max(eviction.Cost(p.Class), 0)) / eviction.CostUnit}
		}
	}
	return "", tally{}
}

const sampleHours = float64(sampleMs) / float64(model.Hour)

func (v *survey) look(s *state.State, sample *tally) {
	for _, h := range s.Hosts.All() {
		if h.Claim != nil && h.Launched() {
			sample.idle += v.lookAtHost(s, h)
		}
	}
	for _, refusal := range s.Refusals.All() {
		for _, r := range refusal.Reasons {
			switch hours := float64(refusal.Count) * sampleHours; r.Code {
			case pb.Reason_CODE_POOL_LIMIT:
				v.refusedHours[limit{r.Pool, r.Subject}] += hours
			case pb.Reason_CODE_CLUSTER_LIMIT:
				v.refusedHours[limit{resource: r.Subject}] += hours
			default:
			}
		}
	}
}

func (v *survey) lookAtHost(s *state.State, h *state.Host) (idle float64) {
	t, work, cost := v.pool(h.Pool), h.Work(), units.Dollars(s.Cost(h))*sampleHours
	t.bill += cost
	t.nodeCost += units.Dollars(s.Cost(h)-s.Price(h)) * sampleHours
	t.workHours += (float64(work.CPU)/1000 + float64(work.Memory)/bytesPerCPU) / 2 * sampleHours
	for _, r := range h.Memory.Waiting {
		if r.Code == pb.Reason_CODE_POD_BUDGET {
			v.podBudgets[r.Subject] += cost
		}
	}
	if !h.Initialized() || h.Deleting() {
		return 0
	}
	idle = cost * max(0, 1-float64(model.Fill(work, h.Room()))/1000)
	t.idle += idle
	for _, p := range h.Pods() {
		if p.Movable() && p.Class.Template.DoNotDisrupt {
			t.protected += cost
			break
		}
	}
	for _, r := range h.Memory.Kept {
		switch {
		case r.Code == pb.Reason_CODE_SPOT_TO_SPOT_OFF:
			t.spotHeld += cost
		case idle < leastIdleShare*cost:
		case r.Code == pb.Reason_CODE_POD_BUDGET:
			v.podBudgets[r.Subject] += idle
		case r.Code == pb.Reason_CODE_POOL_BUDGET && r.Subject != string(api.ReasonDrifted):
			t.budgetHeld += idle
		}
	}
	return idle
}

// worstPart returns the part of a span, of some length, in which idle room and churn cost most.
func (v *survey) worstPart(span walk.Span, lengthMs int64, price float64) walk.Span {
	width := int(lengthMs / sampleMs)
	var best int
	var lost, most float64
	for i, sample := range v.samples[:len(v.samples)-1] {
		lost += sample.idle + sample.churn(price)
		if i >= width {
			lost -= v.samples[i-width].idle + v.samples[i-width].churn(price)
		}
		if i >= width-1 && lost > most {
			best, most = i-width+1, lost
		}
	}
	startMs := span.StartMs + int64(best)*sampleMs
	return walk.Span{StartMs: startMs, EndMs: min(startMs+lengthMs, span.EndMs)}
}
