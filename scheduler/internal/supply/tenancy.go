package supply

import "github.com/karp-sh/karp/internal/core/model"

// OfTenancy returns the offerings that a claim with some labels can be launched as. Every type comes in both tenancies,
// but a reservation takes only its own. The set must not be changed.
func (m *Market) OfTenancy(labels model.Labels) model.Bitset {
	tenancy := labels.Value(model.LabelTenancy)
	set, cached := m.tenancies[tenancy]
	if !cached {
		set = m.Where(func(o *Offering) bool {
			return o.Reservation == nil || o.Reservation.Dedicated == (tenancy == model.TenancyDedicated)
		})
		remember(m.tenancies, tenancy, set)
	}
	return set
}
