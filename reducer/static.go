package reducer

import (
	"slices"

	"github.com/karp-sh/karp/internal/core/model"
	"github.com/karp-sh/karp/internal/core/state"
	pb "github.com/karp-sh/karp/proto"
)

// staticPhase is how far a host of a static pool has come. The zero value is that of any other host.
type staticPhase struct {
	pool     string
	starting bool
}

func (r reduction) staticPhaseOf(h *state.Host) staticPhase {
	if h.Spec() == nil || !model.Static(r.Pools.Get(h.Pool)) {
		return staticPhase{}
	}
	return staticPhase{h.Pool, !h.Initialized() && !h.Deleting()}
}

// followStatic takes a change to a host, and has a static pool's nodes counted again.
func (r reduction) followStatic(h *state.Host, before staticPhase) {
	after := r.staticPhaseOf(h)
	switch {
	case before.pool == "" && after.pool == "":
		return
	case before.pool == "":
		m := r.rememberPool(after.pool)
		m.ProposedClaims = max(0, m.ProposedClaims-1)
	case !before.starting || after.starting:
	case after.pool != "" && !h.Deleting():
		r.staticStarted(r.rememberPool(before.pool))
	default:
		r.staticFailed(r.rememberPool(before.pool), h)
	}
	r.recountStatic()
}

func (reduction) staticStarted(m *pb.PoolMemory) {
	if state.StaticProbing(m) {
		// Every zone may have been blamed for one cause.
		m.SoldOut = nil
	}
	m.FailedRounds, m.FailedMs = 0, 0
}

// staticFailed takes a claim that has ended before its node was ready. Those that were made side by side fail as one.
func (r reduction) staticFailed(m *pb.PoolMemory, h *state.Host) {
	why := h.Memory.Removal
	if why == pb.RemovalReason_REMOVAL_REASON_SCALED_DOWN || why == pb.RemovalReason_REMOVAL_REASON_ROLLED_BACK || r.Epoch.GetRole() != pb.Epoch_ROLE_LEADER {
		return
	}
	if r.NowMs >= state.StaticRetryMs(m) {
		m.FailedRounds++
	}
	m.FailedMs = r.NowMs
	if why == pb.RemovalReason_REMOVAL_REASON_NEVER_REGISTERED || why == pb.RemovalReason_REMOVAL_REASON_NEVER_INITIALIZED {
		// Or a zone whose nodes cannot join would always have fewest, and be tried for ever.
		zone := h.Offering.GetZone()
		m.SoldOut = slices.DeleteFunc(m.SoldOut, func(z *pb.SoldOutZone) bool { return z.Zone == zone })
		m.SoldOut = append(m.SoldOut, &pb.SoldOutZone{Zone: zone, UntilMs: r.NowMs + soldOutMs})
	}
}

// recountStatic has the provisioning stage run, if there is a static pool. An open batch will see to that itself.
func (r reduction) recountStatic() {
	if r.Settings.GetStaticCapacity() && r.Memory.BatchOpenedMs == 0 && slices.ContainsFunc(r.Pools.Values(), model.Static) {
		r.Schedule(pb.Pass_STAGE_PROVISION, r.Settings.GetBatchIdleMs())
	}
}

func (r reduction) noteStaticProposal(create *pb.CreateClaim) {
	if pool := create.GetClaim().GetPool(); create.GetMove() == 0 && model.Static(r.Pools.Get(pool)) {
		r.rememberPool(pool).ProposedClaims++
	}
}
