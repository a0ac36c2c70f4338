package place

import (
	"slices"

	"github.com/karp-sh/karp/internal/core/model"
	"github.com/karp-sh/karp/internal/core/state"
	pb "github.com/karp-sh/karp/proto"
	"github.com/karp-sh/karp/scheduler/internal/supply"
)

// This file is the limit that a reservation's slots set. Unlike those of limits.go, it binds some of a pool's offerings only.

// reservationsOf returns a pool's reserved offerings, by reservation.
func (v *View) reservationsOf(pool *supply.Pool) []supply.Domain {
	if len(v.S.NodeClassSizes.Get(pool.Spec.NodeClass).GetReservations()) == 0 {
		return nil
	}
	return slices.DeleteFunc(slices.Clone(pool.Domains(model.LabelReservation)), func(d supply.Domain) bool { return !d.Present })
}

func (s *slot) reservation() string { return s.planned().Reservation.GetId() }

// slotsLeft returns how many more bins a reservation takes, whatever their pools.
func (p *Plan) slotsLeft(reservation string) int {
	if len(p.leftLimits) > 0 && p.awaited(reservation) {
		return 0
	}
	var refund int
	for _, h := range p.refunded {
		if slices.Contains(h.Slots().In, reservation) {
			refund++
		}
	}
	left := p.S.FreeSlotsAfter(reservation, refund)
	for i := 0; i < len(p.bins) && left > 0; i++ {
		if p.bins[i].reservation() == reservation {
			left--
		}
	}
	return left
}

// awaited reports whether some pod is refused for want of a slot in a reservation.
func (v *View) awaited(reservation string) bool {
	return slices.ContainsFunc(v.S.Refusals.Values(), func(refusal *pb.Refusal) bool {
		return slices.ContainsFunc(refusal.Reasons, func(r *pb.Reason) bool { return r.Code == pb.Reason_CODE_RESERVATION_FULL && r.Subject == reservation })
	})
}

// inStock narrows a set to the offerings that need no slot or have one left, or are of a reservation whose slot is held already.
// It may return the set itself.
func (p *Plan) inStock(pool *supply.Pool, set model.Bitset, held string) model.Bitset {
	for _, r := range p.reservationsOf(pool) {
		if r.Value != held && r.Offerings.Meets(set) && p.slotsLeft(r.Value) == 0 {
			set = set.Clone()
			set.Subtract(r.Offerings)
		}
	}
	return set
}

// unreserved narrows a set to the offerings that are in no reservation. It may return the set itself.
func (v *View) unreserved(pool *supply.Pool, set model.Bitset) model.Bitset {
	if len(v.reservationsOf(pool)) > 0 {
		set = set.Clone()
		set.Intersect(inReservation(pool, ""))
	}
	return set
}

// inReservation returns the offerings of one reservation or, for "", of none. The set must not be changed.
func inReservation(pool *supply.Pool, id string) model.Bitset {
	if id == "" {
		return pool.Meeting(&pb.Requirement{Key: model.LabelReservation, Operator: pb.Operator_OPERATOR_DOES_NOT_EXIST})
	}
	return pool.Meeting(model.In(model.LabelReservation, id))
}

// withoutIdleAccelerators narrows a set so that a slot of an accelerated type is not taken for being free. It may return the set itself.
func (v *View) withoutIdleAccelerators(pool *supply.Pool, set model.Bitset) model.Bitset {
	if len(v.reservationsOf(pool)) == 0 || !set.Meets(pool.Plain) {
		return set
	}
	kept := pool.Plain.Clone()
	kept.Unite(inReservation(pool, ""))
	kept.Intersect(set)
	return kept
}

// fullReservations returns a sieve for each of a pool's reservations that has no slots by some count.
func (v *View) fullReservations(pool *supply.Pool, slots func(reservation string) int) (sieves []sieve) {
	for _, r := range v.reservationsOf(pool) {
		if slots(r.Value) == 0 {
			keeps := pool.All()
			keeps.Subtract(r.Offerings)
			sieves = append(sieves, sieve{v.fullReason(r.Value), keeps, outageStage})
		}
	}
	return sieves
}

// otherTenancy returns a sieve, if one is needed, for the reservations that EC2 would not let a variant's nodes into.
func (v *View) otherTenancy(variant *supply.Variant) []sieve {
	if len(v.reservationsOf(variant.Pool)) == 0 {
		return nil
	}
	reason := &pb.Reason{Code: pb.Reason_CODE_POOL_REQUIREMENT, Subject: model.LabelTenancy, Detail: variant.Labels.Value(model.LabelTenancy)}
	return []sieve{{reason: reason, keeps: variant.OfTenancy(variant.Labels)}}
}

func (v *View) fullReason(reservation string) *pb.Reason {
	return &pb.Reason{Code: pb.Reason_CODE_RESERVATION_FULL, Subject: reservation, Limit: int64(v.S.Reading(reservation).GetCount().GetTotal())}
}

// rationed reports whether what held back some pod may have gone to another of the plan's.
func (p *Plan) rationed() bool {
	return p.limited && (p.hasLimits() || slices.ContainsFunc(p.bins, func(bin *slot) bool { return bin.reservation() != "" }))
}

// heldUpByLeavers reports whether what held back some pod may come free when the plan's hosts have gone.
func (p *Plan) heldUpByLeavers() bool {
	return p.limited && (p.hasLimits() || slices.ContainsFunc(p.without, (*state.Host).InReservation))
}

func (p *Plan) hasLimits() bool {
	return slices.ContainsFunc(p.Pools(), func(pool *supply.Pool) bool { return len(p.limits[pool]) > 0 })
}

// FreedSlotsMicros returns by how much the slots of the hosts that go are worth more than those that the plan takes,
// at on-demand prices. That is no part of the bill, but it is what other pods can then save.
func (p *Plan) FreedSlotsMicros() (micros int64) {
	worth := func(o *pb.Offering) int64 {
		if o.GetReservation() == "" {
			return 0
		}
		return p.S.Quote(nil, "", &pb.Offering{InstanceType: o.InstanceType, Zone: o.Zone, CapacityType: onDemand}).ListMicros
	}
	for _, h := range p.without {
		micros += worth(h.Offering)
	}
	for i := 0; i < len(p.bins) && micros > 0; i++ {
		micros -= worth(p.bins[i].planned().Proto())
	}
	return max(0, micros)
}
