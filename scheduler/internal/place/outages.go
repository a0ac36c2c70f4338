package place

import (
	"slices"

	"github.com/karp-sh/karp/internal/core/model"
	"github.com/karp-sh/karp/internal/core/state"
	pb "github.com/karp-sh/karp/proto"
	"github.com/karp-sh/karp/scheduler/internal/supply"
)

// outagesOf returns one sieve for each error code under which the cloud has lately refused a pool's offerings.
func (v *View) outagesOf(pool *supply.Pool) []sieve {
	sieves, known := v.outages[pool]
	if known {
		return sieves
	}
	for _, outage := range v.S.Memory.Outages {
		if outage.UntilMs <= v.NowMs {
			continue
		}
		barred, code := pool.All(), outage.Shortage.Code
		for _, r := range v.scopeOf(outage.Shortage) {
			barred.Intersect(pool.Meeting(r))
		}
		if barred.Empty() || (code == state.SpotInterruption && barred.Covers(pool.Meeting(model.In(model.LabelZone, outage.Shortage.Zone)))) {
			// An interruption only hints at a shortage. With nothing else in the zone, trying beats waiting.
			continue
		}
		i := slices.IndexFunc(sieves, func(c sieve) bool { return c.reason.Subject == code })
		if i < 0 {
			i, sieves = len(sieves), append(sieves, sieve{&pb.Reason{Code: pb.Reason_CODE_UNAVAILABLE, Subject: code}, pool.All(), outageStage})
		}
		sieves[i].keeps.Subtract(barred)
		sieves[i].reason.UntilMs = model.Earliest(sieves[i].reason.UntilMs, outage.UntilMs)
	}
	v.outages[pool] = sieves
	return sieves
}

// scopeOf returns what a shortage bars. A vCPU quota is reported for the types that were asked for,
// but refuses every type under the same quota that is as large, in any zone.
func (v *View) scopeOf(shortage *pb.Shortage) []*pb.Requirement {
	var scope []*pb.Requirement
	if capacityType := model.CapacityTypeLabel(shortage.CapacityType); capacityType != "" {
		scope = append(scope, model.In(model.LabelCapacityType, capacityType))
	}
	labels := model.Labels(v.S.InstanceType(shortage.InstanceType).GetLabels())
	cpus, category := labels.Value(model.LabelCPU), labels.Value(model.LabelCategory)
	if cpus != "" && (shortage.Code == "MaxSpotInstanceCountExceeded" || shortage.Code == "VcpuLimitExceeded") {
		scope = append(scope, &pb.Requirement{Key: model.LabelCPU, Operator: pb.Operator_OPERATOR_GTE, Values: []string{cpus}})
		standard := []string{"a", "c", "d", "h", "i", "im", "is", "m", "r", "t", "z"}
		switch {
		case slices.Contains(standard, category):
			return append(scope, model.In(model.LabelCategory, standard...))
		case category != "":
			return append(scope, model.In(model.LabelCategory, category))
		default:
			return scope
		}
	}
	if shortage.InstanceType != "" {
		scope = append(scope, model.In(model.LabelInstanceType, shortage.InstanceType))
	}
	if shortage.Zone != "" {
		scope = append(scope, model.In(model.LabelZone, shortage.Zone))
	}
	return scope
}

// DropUnavailable removes from a set the offerings that the cloud has lately refused, and says why.
func (v *View) DropUnavailable(pool *supply.Pool, offerings model.Bitset) []*pb.Reason {
	f := &funnel{pool: pool, left: offerings}
	f.apply(v.outagesOf(pool)...)
	return f.reasons
}
