package faults

import (
	"slices"
	"time"

	pb "github.com/karp-sh/karp/proto"
)

// shiftPoll is how long a shift may go unnoticed when no call fails.
const shiftPoll = 31 * time.Second

// shifts is what the referee keeps to judge that karp stays out of a shifted zone.
type shifts struct {
	// shifted holds since when each zone has been, and told the shifts that this leader was last told of.
	shifted map[string]time.Duration
	told    []*pb.ZoneShift
}

func (r *referee) noteShifts() {
	for _, zone := range zones {
		if !r.CloudWorld.Shifted(zone, r.Clock.Now()) {
			delete(r.shifted, zone)
		} else if r.shifted[zone] == 0 {
			r.shifted[zone] = r.now()
			r.seen["zonal shift"]++
		}
	}
}

// knownShift reports whether a zone is shifted, and karp must know so. The generated zones have no IDs.
func (r *referee) knownShift(zone string) bool {
	told := slices.ContainsFunc(r.told, func(shift *pb.ZoneShift) bool {
		return shift.ZoneId == zone && (shift.UntilMs == 0 || r.karpTime.UnixMilli() < shift.UntilMs)
	})
	return r.CloudWorld.Shifted(zone, r.Clock.Now()) && r.shifted[zone] != 0 && (told || r.calm && r.shifted[zone] < r.now()-shiftPoll)
}

// judgeShifts goes by when karp decides, since a call may be long on its way.
func (r *referee) judgeShifts(event *pb.Event) {
	if event.GetEpoch() != nil || event.GetZoneShifts() != nil {
		r.told = event.GetZoneShifts().GetShifts()
	}
	if len(r.shifted) == 0 {
		return
	}
	inShift := func(providerID string) bool {
		m := r.machines[providerID]
		return r.running(m) && r.knownShift(m.Offering.Zone)
	}
	switch kind := event.GetDecision().GetKind().(type) {
	case *pb.Decision_Launch:
		if kind.Launch.Mode == pb.Launch_MODE_UNSPECIFIED && slices.ContainsFunc(kind.Launch.Options, func(o *pb.Offering) bool { return r.knownShift(o.Zone) }) {
			r.fail("shift: launch %s may go into a shifted zone", kind.Launch.Stamp.Id)
		}
	case *pb.Decision_CommitMove:
		for _, claim := range r.started[kind.CommitMove.Move].GetClaims() {
			if l := r.lives[claim]; l != nil && inShift(l.providerID) {
				r.fail("shift: claim %s is drained by choice in a shifted zone", claim)
			}
		}
	case *pb.Decision_Terminate:
		if inShift(kind.Terminate.ProviderId) {
			r.fail("shift: instance %s is terminated in a shifted zone", kind.Terminate.ProviderId)
		}
	}
}
