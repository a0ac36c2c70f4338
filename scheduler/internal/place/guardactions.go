package place

import (
	"encoding/binary"
	"math"
	"slices"

	"github.com/karp-sh/karp/internal/core/model"
	"github.com/karp-sh/karp/internal/core/state"
	pb "github.com/karp-sh/karp/proto"
	"github.com/karp-sh/karp/scheduler/internal/supply"
)

// A bar may have a pod's node cost this percentage of the cheapest without it: more if the workload is known to do well on another type.
const untriedPercent, provenPercent = 200, 300

// fallbackPercent is what the other types of such a claim may cost, of the planned one.
const fallbackPercent = 125

// guardActions keeps a workload off the types, or out of the pools, that the churn guard has closed to it.
type guardActions struct{ indifferent }

func (guardActions) appendKey(key []byte, v *View, n *need, _ *level) []byte {
	workload := n.class.Template.Workload
	if v.backOff(n.class) != nil {
		key = model.AppendTexts(key, n.class.Buffer)
	}
	if slices.ContainsFunc(v.S.Memory.Measures, func(m *pb.Measure) bool { return m.Workload == workload }) {
		return binary.AppendUvarint(key, workload)
	}
	return key
}

func (guardActions) shuts(v *View, pool *supply.Pool, n *need, _ *level) *pb.Reason {
	if backOffs := v.measures(pb.Measure_KIND_BACK_OFF, pool, n.class.Template); len(backOffs) > 0 {
		return &pb.Reason{Code: pb.Reason_CODE_GUARD_BACK_OFF, UntilMs: backOffs[0].UntilMs}
	}
	return v.backOff(n.class)
}

// sift lets the bars give way if all that they leave is sold out or too dear.
func (guardActions) sift(v *View, r *route, n *need, _ *level) {
	bars := v.measures(pb.Measure_KIND_BAR_TYPE, r.pool, n.class.Template)
	if len(bars) == 0 {
		return
	}
	types := make([]string, len(bars))
	for i, bar := range bars {
		types[i] = bar.InstanceType
	}
	if !v.spares(r, n, r.allowed, types, slices.ContainsFunc(bars, (*pb.Measure).GetBetterElsewhere)) {
		return
	}
	for _, bar := range bars {
		r.narrow(&pb.Reason{Code: pb.Reason_CODE_GUARD_BARRED_TYPE, Subject: bar.InstanceType, UntilMs: bar.UntilMs},
			r.variant.Where(func(o *supply.Offering) bool { return o.Type.Name != bar.InstanceType }))
	}
}

// mostUnderBars keeps a claim that a bar has narrowed from falling back to far dearer types. If its own are sold
// out, it is planned again, and the bar gives way.
func (s *slot) mostUnderBars() int64 {
	for _, o := range s.sources() {
		if slices.ContainsFunc(o.sieves, isBar) {
			return s.price() * fallbackPercent / 100
		}
	}
	return math.MaxInt64
}

func isBar(s sieve) bool { return s.reason.Code == pb.Reason_CODE_GUARD_BARRED_TYPE }

// spares reports whether, of some offerings, one of another type holds a pod within the cap on a bar's price.
func (v *View) spares(r *route, n *need, offerings model.Bitset, types []string, betterElsewhere bool) bool {
	offerings = offerings.Clone()
	v.DropUnavailable(r.pool, offerings)
	// A reservation's price is no measure of what another type may cost.
	cheapest := n.cheapest(r.variant, v.unreserved(r.pool, offerings))
	if cheapest < 0 {
		cheapest = n.cheapest(r.variant, offerings)
	}
	offerings.Subtract(r.pool.Meeting(model.In(model.LabelInstanceType, types...)))
	other, percent := n.cheapest(r.variant, offerings), int64(untriedPercent)
	if betterElsewhere {
		percent = provenPercent
	}
	return other >= 0 && 100*r.pool.Offerings[other].PriceMicros <= percent*r.pool.Offerings[cheapest].PriceMicros
}

// CanSpare reports whether a pool could give one of a class's pods a node without some types, at a price that a bar may force.
func (v *View) CanSpare(class *state.PodClass, pool string, types []string, betterElsewhere bool) bool {
	n := v.needOf(class)
	return slices.ContainsFunc(v.routesOf(n, n.hardest(), nil), func(r *route) bool {
		if r.shut != nil || r.pool.Spec.Name != pool {
			return false
		}
		offerings := r.variant.All()
		for _, s := range r.sieves {
			if !isBar(s) {
				offerings.Intersect(s.keeps)
			}
		}
		return v.spares(r, n, offerings, types, betterElsewhere)
	})
}

func (v *View) measures(kind pb.Measure_Kind, pool *supply.Pool, t *pb.PodTemplate) []*pb.Measure {
	var measures []*pb.Measure
	for _, m := range v.S.Memory.Measures {
		if v.S.Settings.Guard && m.Kind == kind && m.Pool == pool.Spec.Name && m.Workload == t.Workload && m.UntilMs > v.NowMs {
			measures = append(measures, m)
		}
	}
	return measures
}
