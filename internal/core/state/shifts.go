package state

import (
	pb "github.com/karp-sh/karp/proto"
)

// ShiftReason returns why the cluster keeps away from an offering's zone, or nil. The offering may be nil.
func (s *State) ShiftReason(offering *pb.Offering, nowMs int64) *pb.Reason {
	shift := s.Shift(offering.GetZone(), nowMs)
	if shift == nil {
		return nil
	}
	return &pb.Reason{Code: pb.Reason_CODE_ZONE_SHIFTED, Subject: offering.GetZone(), UntilMs: shift.UntilMs}
}

// MetShift reports whether a host's zone is shifted, or has been in its lifetime. What befalls it may be the zone's fault.
func (s *State) MetShift(h *Host, nowMs int64) bool {
	return h.Memory.ShiftedMs != 0 || s.Shift(h.Offering.GetZone(), nowMs) != nil
}
