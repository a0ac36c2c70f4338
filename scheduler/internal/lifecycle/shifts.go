package lifecycle

import (
	"slices"

	"github.com/karp-sh/karp/internal/core/state"
	pb "github.com/karp-sh/karp/proto"
)

// hadTimeAfterShift reports whether a sick node has had as long to recover since its zone's last shift as any other gets.
func (v *visit) hadTimeAfterShift() bool {
	endedMs := v.h.Memory.ShiftedMs
	// One that has expired is still on record until the cloud is next asked.
	if shift := v.S.Shift(v.h.Offering.GetZone(), 0); shift != nil {
		if endedMs = shift.UntilMs; endedMs == 0 {
			return false
		}
	}
	return endedMs == 0 || v.reached(endedMs+repairAfterMs)
}

// pausedByShift reports whether a drain that karp chose is on hold. The instance could not be ended anyway.
func (v *visit) pausedByShift() bool {
	h := v.h
	shift := v.S.ShiftReason(h.Offering, v.NowMs)
	if shift == nil || h.Memory.Move == 0 || h.Memory.Interruption != nil || v.deadlineMs() != 0 || v.blockEnding() {
		return false
	}
	v.wait(h, shift)
	v.reached(shift.UntilMs)
	return true
}

// shiftAgainst returns the shift of a zone that a move would take pods out of or into, or nil.
func (c *cycle) shiftAgainst(move *pb.Move) *pb.Reason {
	if len(c.S.Memory.ZoneShifts) == 0 {
		return nil
	}
	for _, h := range c.S.Hosts.All() {
		concerned := h.Memory.Move == move.Id || h.Launched() && slices.Contains(move.Plan.Replacements, h.Spec().GetName()) ||
			slices.ContainsFunc(h.Memory.Reserved, func(r *pb.PodCount) bool { return state.OwnerOf(r).Move == move.Id })
		if !concerned {
			continue
		}
		if shift := c.S.ShiftReason(h.Offering, c.NowMs); shift != nil {
			return shift
		}
	}
	return nil
}
