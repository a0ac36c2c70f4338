package place

import (
	"slices"

	"github.com/karp-sh/karp/internal/core/model"
	"github.com/karp-sh/karp/internal/core/state"
	pb "github.com/karp-sh/karp/proto"
)

// InShiftedZone reports whether a host is, or is planned to be, in a zone that pods must keep away from.
func (v *View) InShiftedZone(h *state.Host) bool {
	return len(v.S.Memory.ZoneShifts) > 0 && v.S.Shift(h.Labels.Value(model.LabelZone), v.NowMs) != nil
}

// shifts returns a reason for each shifted zone, in the catalog's order.
func (v *View) shifts() (reasons []*pb.Reason) {
	for _, zone := range v.S.Catalog.GetZones() {
		if shift := v.S.Shift(zone.Name, v.NowMs); shift != nil {
			reasons = append(reasons, &pb.Reason{Code: pb.Reason_CODE_ZONE_SHIFTED, Subject: zone.Name, UntilMs: shift.UntilMs})
		}
	}
	return reasons
}

// shiftBehind names a shifted zone in which a check would have let the pod go, or returns nil.
func (v *View) shiftBehind(c *check, pool string) *pb.Reason {
	for _, shift := range v.shifts() {
		value := shift.Subject
		if c.group.key != model.LabelZone {
			value = model.Labels(v.S.Zone(value).Labels).Value(c.group.key)
		}
		i := slices.IndexFunc(c.counter.domains, func(d domain) bool { return d.value == value })
		if i >= 0 && (c.of == affinityRule || slices.Contains(c.eligible, i)) && c.allows(i) {
			shift.Pool = pool
			return shift
		}
	}
	return nil
}
