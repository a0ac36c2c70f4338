package place

import (
	"slices"

	"github.com/karp-sh/karp/internal/core/model"
	pb "github.com/karp-sh/karp/proto"
	"github.com/karp-sh/karp/scheduler/internal/supply"
)

func (p *Plan) strictMinValues(pool *supply.Pool) bool {
	return len(pool.MinValues) > 0 && !p.S.Settings.BestEffortMinValues
}

// needsDiversity exempts a bin in a reservation, which is of one type and has its capacity for sure.
func (p *Plan) needsDiversity(bin *slot) bool {
	return p.strictMinValues(bin.variant.Pool) && bin.reservation() == ""
}

// diverseEnough reports whether the offerings that hold a load meet the pool's minValues, or need not.
func (p *Plan) diverseEnough(variant *supply.Variant, l load, offerings model.Bitset) bool {
	if !p.strictMinValues(variant.Pool) {
		return true
	}
	fitting := l.fitting(variant, offerings)
	return !p.unreserved(variant.Pool, fitting).Covers(fitting) || variant.ShortOfValues(fitting) == nil
}

// chargeForDiversity raises a bin's charge against limits to the largest of the fewest offerings that meet strict minValues.
func (p *Plan) chargeForDiversity(variant *supply.Variant, l load, offerings model.Bitset, charged model.Resources) model.Resources {
	if p.strictMinValues(variant.Pool) {
		for _, i := range diverseOfferings(variant.Pool, l.fitting(variant, offerings)) {
			charged = charged.Max(variant.Offerings[i].Type.Capacity)
		}
	}
	return charged
}

// stateMinValues puts on a claim's requirement as much of the pool's minValues as its options meet.
func stateMinValues(claim *pb.Claim, own, ofPool *pb.Requirement, pool *supply.Pool, options model.Bitset) {
	if slices.Contains(pool.MinValues, ofPool) && claim.Planned.Reservation == "" {
		own.MinValues = max(own.MinValues, int32(pool.Values(options, ofPool.Key, int(ofPool.MinValues))))
		claim.MinValuesRelaxed = claim.MinValuesRelaxed || own.MinValues < ofPool.MinValues
	}
}

// diverseOfferings returns the cheapest offerings of a set that meet the pool's minValues.
func diverseOfferings(pool *supply.Pool, set model.Bitset) []int {
	var offerings []int
	for _, r := range pool.MinValues {
		var values []string
		for i := range set.All() {
			if len(values) == int(r.MinValues) {
				break
			}
			if value, present := pool.Offerings[i].Label(r.Key); present && !slices.Contains(values, value) {
				values, offerings = append(values, value), append(offerings, i)
			}
		}
	}
	return offerings
}

func (t *translation) diverse() model.Bitset {
	if len(t.variant.MinValues) == 0 {
		return t.variant.All()
	}
	diverse := t.variant.Diverse().Clone()
	for _, r := range t.reservationsOf(t.variant.Pool) {
		diverse.Unite(r.Offerings)
	}
	return diverse
}
