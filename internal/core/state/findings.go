package state

import (
	"slices"

	pb "github.com/karp-sh/karp/proto"
)

// IsFinding reports whether a kind of interruption comes from polling instances' status, and not from the queue.
func IsFinding(kind pb.Interruption_Kind) bool {
	return IsFailedCheck(kind) || kind == pb.Interruption_KIND_EVENT_STATUS
}

// IsFailedCheck reports whether a kind of interruption says that the instance is broken already.
func IsFailedCheck(kind pb.Interruption_Kind) bool {
	return kind == pb.Interruption_KIND_INSTANCE_STATUS || kind == pb.Interruption_KIND_SYSTEM_STATUS
}

// HasFinding reports whether polling has found something of a kind about the host's instance.
func (h *Host) HasFinding(kind pb.Interruption_Kind) bool {
	return slices.ContainsFunc(h.Memory.Findings, func(f *pb.Interruption) bool { return f.Kind == kind })
}

// FailedCheck returns the first status check that the host's instance was found to fail, or nil.
func (h *Host) FailedCheck() *pb.Interruption {
	for _, finding := range h.Memory.Findings {
		if IsFailedCheck(finding.Kind) {
			return finding
		}
	}
	return nil
}

// BeingLost reports whether the host's instance is ending or broken, and not only due for maintenance.
func (h *Host) BeingLost() bool {
	notice := h.Memory.Interruption
	return notice != nil && notice.Kind != pb.Interruption_KIND_SCHEDULED_CHANGE && notice.Kind != pb.Interruption_KIND_EVENT_STATUS
}
