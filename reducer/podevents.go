package reducer

import "github.com/karp-sh/karp/internal/core/state"

// churnMs is how close two values of lastPodEventTime are if pods count as coming and going all the time.
const churnMs = 3 * state.LongestPodEventGapMs

func (r reduction) notePodEvent(h *state.Host) {
	if h.Memory.PodEventMs = r.NowMs; r.PodEventUnwritten(h) {
		r.visit(h, podSettleMs)
	}
}

// recallPodEvents dates the last pod event of each host that this log has only just heard of. It takes the latest
// time that the claim's record allows. A pod that is younger than that came while nobody was writing.
func (r reduction) recallPodEvents() {
	for _, h := range r.Hosts.All() {
		if !h.Memory.BeingListed {
			continue
		}
		atMs := h.Claim.GetPodEventMs() + state.LongestPodEventGapMs
		for _, p := range h.Pods() {
			if !p.Class.DaemonOrMirror {
				atMs = max(atMs, p.CreatedMs)
			}
		}
		h.Memory.BeingListed, h.Memory.PodEventMs = false, min(atMs, r.NowMs)
	}
}
