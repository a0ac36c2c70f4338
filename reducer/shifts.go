package reducer

import (
	"slices"

	"github.com/karp-sh/karp/internal/core/model"
	pb "github.com/karp-sh/karp/proto"
)

// observeShifts marks the hosts that a shift begins or ends for.
func (r reduction) observeShifts(shifts []*pb.ZoneShift) {
	for _, h := range r.Hosts.All() {
		// One that has expired counts too, until then.
		if shift := r.Shift(h.Offering.GetZone(), 0); shift != nil && h.Launched() {
			h.Memory.ShiftedMs = model.Earliest(shift.UntilMs, r.NowMs)
		}
	}
	r.Memory.ZoneShifts = shifts
	for _, h := range r.Hosts.All() {
		if r.Shift(h.Offering.GetZone(), r.NowMs) != nil && h.Launched() {
			h.Memory.ShiftedMs = r.NowMs
		}
	}
	// The cloud cordons nodes before karp has heard of the shift.
	r.Memory.Strikes = slices.DeleteFunc(r.Memory.Strikes, func(record *pb.StrikeRecord) bool {
		h := r.HostOfClaim(record.Strike.Claim)
		return h != nil && h.Memory.ShiftedMs == r.NowMs && record.TimeMs+shiftLagMs > r.NowMs
	})
	r.reconsiderAll()
}

// shiftLagMs is how long a zone may have been failing before karp hears of its shift.
const shiftLagMs = 5 * model.Minute
