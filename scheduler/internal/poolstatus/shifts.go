package poolstatus

import (
	"slices"

	"github.com/karp-sh/karp/internal/core/model"
	pb "github.com/karp-sh/karp/proto"
	"github.com/karp-sh/karp/scheduler/internal/pass"
)

// shiftCondition names the shifted zones that a pool can use.
func shiftCondition(ps *pass.Pass, pool *pb.Pool) *pb.ConditionUpdate {
	c := &pb.ConditionUpdate{Type: model.ConditionZonalShiftActive, Status: pb.Truth_TRUTH_FALSE, Reason: "NoShift"}
	for _, zone := range ps.S.Catalog.GetZones() {
		shift := ps.S.ShiftReason(&pb.Offering{Zone: zone.Name}, ps.NowMs)
		if shift != nil && !ps.Pool(pool.Name).Meeting(model.In(model.LabelZone, zone.Name)).Empty() {
			ps.Again(shift.UntilMs)
			c.Status, c.Reason, c.Reasons = pb.Truth_TRUTH_TRUE, "ZoneShifted", append(c.Reasons, shift)
		}
	}
	return c
}

// warnOfShifts tells of the zones that have been shifted since a pool's last status, and then of those that no longer are.
func warnOfShifts(ps *pass.Pass, update, written *pb.UpdatePool) {
	now, before := shiftedZones(update), shiftedZones(written)
	var ended []*pb.Reason
	for _, shift := range without(before, now) {
		if ps.S.Shift(shift.Subject, ps.NowMs) == nil {
			ended = append(ended, &pb.Reason{Code: pb.Reason_CODE_ZONE_SHIFT_ENDED, Subject: shift.Subject})
		}
	}
	warn(ps, update.Pool, without(now, before))
	warn(ps, update.Pool, ended)
}

func shiftedZones(update *pb.UpdatePool) []*pb.Reason {
	conditions := update.GetConditions()
	if i := slices.IndexFunc(conditions, func(c *pb.ConditionUpdate) bool { return c.Type == model.ConditionZonalShiftActive }); i >= 0 {
		return conditions[i].Reasons
	}
	return nil
}
