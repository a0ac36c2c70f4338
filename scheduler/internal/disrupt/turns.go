package disrupt

import (
	"cmp"
	"slices"

	"github.com/karp-sh/karp/internal/core/model"
	pb "github.com/karp-sh/karp/proto"
)

// longestTurnMs is how long after its commit a move holds up the next, so that a stuck drain stops nothing else.
const longestTurnMs = 2 * model.Minute

// outOfTurn returns a reason if a consolidation would buy nodes while another that did is under way in its pool, or nil.
// kube-scheduler sends evicted pods to the emptiest node, which would be the other's replacement. That move
// would then be called off, and its replacement stay.
func (r *review) outOfTurn(m *move) *pb.Reason {
	if len(m.purchases()) == 0 {
		return nil
	}
	inPool := func(claim string) bool {
		h := r.S.HostOfClaim(claim)
		return h != nil && h.Pool == m.hosts[0].Pool
	}
	for _, other := range r.S.Moves.All() {
		if other.Plan.Reason != underutilized || len(other.Plan.Replacements) == 0 || !slices.ContainsFunc(other.Plan.Claims, inPool) {
			continue
		}
		// While the other has yet to commit, the time is only that of the next look.
		if until := cmp.Or(other.CommittedMs, r.NowMs) + longestTurnMs; until > r.NowMs {
			return &pb.Reason{Code: pb.Reason_CODE_POOL_UNSETTLED, UntilMs: until}
		}
	}
	return nil
}
