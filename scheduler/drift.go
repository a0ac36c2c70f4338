package scheduler

import (
	"github.com/karp-sh/karp/internal/core/state"
	pb "github.com/karp-sh/karp/proto"
	"github.com/karp-sh/karp/reducer"
	"github.com/karp-sh/karp/scheduler/internal/drift"
)

// Drift returns every way in which a claim has drifted, or will by itself, whatever its conditions say so far.
func Drift(handle reducer.State, claim string) []*pb.Reason {
	s := state.Open(handle)
	h := s.HostOfClaim(claim)
	if h == nil || h.Claim == nil {
		return nil
	}
	return drift.Reasons(s, h, max(s.NowMs, drift.TypeGoneMs(s, h)))
}
