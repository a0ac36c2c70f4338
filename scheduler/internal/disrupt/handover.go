package disrupt

import (
	"slices"

	"github.com/karp-sh/karp/internal/core/model"
	"github.com/karp-sh/karp/internal/core/state"
	pb "github.com/karp-sh/karp/proto"
)

// Karpenter records nowhere which claim replaces which. So after a handover any claim of its making that has
// not had a pod yet may be a replacement, which is paid for and should get the pods of a drifted node.
const (
	// inheritedStartMs, from the claim's creation, bounds the wait for it.
	inheritedStartMs = 10 * model.Minute
	// inheritedIdleMs is how long it then stays empty while the roll comes round to it.
	inheritedIdleMs = 5 * model.Minute
)

func mayReplace(h *state.Host) bool {
	return h.Claim != nil && h.Claim.Planned == nil && h.Pool != "" && !h.MarkedForDeletion() && !h.Drifted()
}

// inheritedLaunch returns why a drifted host waits for a claim that Karpenter made, or nil.
func (r *review) inheritedLaunch(h *state.Host) *pb.Reason {
	if r.inherited == nil {
		r.inherited = slices.DeleteFunc(r.S.Hosts.Values(), func(other *state.Host) bool {
			return !mayReplace(other) || other.Initialized() || other.Claim.CreatedMs+inheritedStartMs <= r.NowMs
		})
	}
	for _, starting := range r.inherited {
		if starting.Pool == h.Pool && len(starting.Memory.Reserved) == 0 && !empty(h) {
			return &pb.Reason{Code: pb.Reason_CODE_INHERITED_LAUNCH, Subject: starting.Claim.Name, UntilMs: starting.Claim.CreatedMs + inheritedStartMs}
		}
	}
	return nil
}

// leastIdleMs returns how long an empty host stays, however short its consolidateAfter is.
func (r *review) leastIdleMs(h *state.Host) int64 {
	unused := mayReplace(h) && quietSinceMs(h) <= max(h.InitializedMs()+state.LongestPodEventGapMs, h.Memory.SeenMs)
	if unused && slices.ContainsFunc(r.S.Hosts.Values(), func(other *state.Host) bool {
		return other.Pool == h.Pool && other.Drifted() && candidate(other) && !empty(other)
	}) {
		return inheritedIdleMs
	}
	return leastEmptyMs
}
