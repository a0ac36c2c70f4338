package state

import (
	"github.com/karp-sh/karp/internal/core/model"
	pb "github.com/karp-sh/karp/proto"
)

// Pod events that closely follow a claim's lastPodEventTime are not written, since each would cost a request.
const (
	// podEventGapMs is Karpenter's.
	podEventGapMs = 10 * model.Second
	// LongestPodEventGapMs holds while pods keep coming and going.
	LongestPodEventGapMs = model.Minute
)

// PodEventUnwritten reports whether a host's claim should get a later lastPodEventTime. It gets none where
// no consolidateAfter would count from it.
func (s *State) PodEventUnwritten(h *Host) bool {
	gapMs := podEventGapMs
	if h.Memory.PodsChurn {
		gapMs = LongestPodEventGapMs
	}
	return s.Epoch.GetRole() == pb.Epoch_ROLE_LEADER && h.Claim != nil && h.Memory.PodEventMs > h.Claim.PodEventMs+gapMs &&
		h.Initialized() && !h.MarkedForDeletion() && s.Pools.Get(h.Pool).GetConsolidateAfterMs() > 0
}
