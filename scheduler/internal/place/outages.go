package place

import (
	"slices"

	"github.com/karp-sh/karp/internal/core/model"
	"github.com/karp-sh/karp/internal/core/state"
	pb "github.com/karp-sh/karp/proto"
	"github.com/karp-sh/karp/scheduler/internal/supply"
)

// outagesOf returns one sieve for each error code under which the cloud has lately refused a pool's offerings,
// for each shifted zone and for each block that is ending.
func (v *View) outagesOf(pool *supply.Pool) []sieve {
	sieves, known := v.outages[pool]
	if known {
		return sieves
	}
	group := model.Labels(v.S.NodeClassSizes.Get(pool.Spec.NodeClass).GetLabels()).Value(model.LabelPlacementGroup)
	for _, outage := range v.S.Memory.Outages {
		if only := outage.Shortage.PlacementGroup; outage.UntilMs <= v.NowMs || only != "" && only != group {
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
	sieves = append(v.closuresOf(pool), sieves...)
	v.outages[pool] = sieves
	return sieves
}

// closuresOf returns the sieves for what the cloud might sell, and karp must not buy.
func (v *View) closuresOf(pool *supply.Pool) (sieves []sieve) {
	bar := func(reason *pb.Reason, key string) {
		sieves = append(sieves, sieve{reason, pool.Meeting(&pb.Requirement{Key: key, Operator: pb.Operator_OPERATOR_NOT_IN, Values: []string{reason.Subject}}), outageStage})
	}
	for _, shift := range v.shifts() {
		bar(shift, model.LabelZone)
	}
	for _, r := range v.S.NodeClassSizes.Get(pool.Spec.NodeClass).GetReservations() {
		ending := state.BlockEnding(r, v.NowMs)
		if ending == nil && r.EndsMs != 0 && r.EndsMs <= v.NowMs {
			ending = &pb.Reason{Code: pb.Reason_CODE_RESERVATION_ENDING, Subject: r.Id}
		}
		if ending == nil {
			continue
		}
		// A time that has passed would have the next pass due at once.
		if bar(ending, model.LabelReservation); ending.UntilMs <= v.NowMs {
			ending.UntilMs = 0
		}
	}
	return sieves
}

// scopeOf returns what a shortage bars. A vCPU quota is reported for the types that were asked for,
// but refuses every type under the same quota that is as large, in any zone.
func (v *View) scopeOf(shortage *pb.Shortage) []*pb.Requirement {
	var scope []*pb.Requirement
	if capacityType := model.CapacityTypeLabel(shortage.CapacityType); capacityType != "" {
		scope = append(scope, model.In(model.LabelCapacityType, capacityType))
	}
	if shortage.Reservation != "" {
		return append(scope, model.In(model.LabelReservation, shortage.Reservation))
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

// DropUnavailable removes from a set the offerings that cannot be launched now, and says why. A reservation
// stays while the cloud has a vacancy in it, be that one which a claim holds.
func (v *View) DropUnavailable(pool *supply.Pool, offerings model.Bitset) []*pb.Reason {
	f := &funnel{pool: pool, left: offerings}
	f.apply(v.outagesOf(pool)...)
	f.apply(v.fullReservations(pool, v.S.VacantSlots)...)
	return f.reasons
}
