package reducer

import (
	"cmp"
	"errors"
	"slices"

	"github.com/karp-sh/karp/internal/core/model"
	"github.com/karp-sh/karp/internal/core/state"
	pb "github.com/karp-sh/karp/proto"
)

const (
	maxEarlyNotices   = 10_000
	keptRegistrations = 4
)

func (r reduction) newHost() *state.Host {
	r.Memory.LastHost++
	return r.AddHost(&pb.HostMemory{Order: r.Memory.LastHost})
}

func (r reduction) observeNode(node *pb.Node) error {
	if node.Name == "" {
		return errors.New("a node has no name")
	}
	h := r.HostOfNode(node.Name)
	if h != nil && h.Node.ProviderId != node.ProviderId {
		r.removeNode(node.Name)
		h = nil
	}
	if h == nil {
		if h = r.ClaimOfInstance(node.ProviderId); h == nil || h.Node != nil {
			h = r.newHost()
		}
	}
	if len(h.Memory.Reserved) > 0 && len(node.Taints) < len(h.Node.GetTaints()) {
		// The pods may only now be able to bind.
		h.Memory.ReservedMs = r.NowMs
	}
	if !model.HasTaint(node.Taints, model.SurplusTaint()) {
		h.Memory.SteeredMs = 0
	} else if !h.Steered() {
		h.Memory.SteeredMs = r.NowMs
	}
	r.editHost(h, func() { h.Node, h.Memory.HadNode = node, true })
	return nil
}

func (r reduction) removeNode(name string) {
	if h := r.HostOfNode(name); h != nil {
		r.ReleaseAll(h)
		r.editHost(h, func() { h.Node, h.Memory.Evicted = nil, nil })
	}
}

func (r reduction) observeClaim(claim *pb.Claim) error {
	if claim.Name == "" {
		return errors.New("a claim has no name")
	}
	h := r.HostOfClaim(claim.Name)
	if h == nil {
		h = r.newHost()
		// The claim outlived the log that planned it.
		if !model.IsTrue(claim.Conditions, model.ConditionInitialized) {
			r.nominate(h, claim.Reserved)
		}
	}
	before, m := h.Claim, h.Memory
	if before == nil {
		m.SeenMs, m.BeingListed = r.NowMs, !r.Synced() && m.Planned == nil && claim.PodEventMs != 0
	}
	if last := before.GetPodEventMs(); last != claim.PodEventMs {
		m.PodsChurn = before == nil || claim.PodEventMs-last <= churnMs
	}
	if before.GetProviderId() != claim.ProviderId {
		m.Listings = 0
	}
	r.editHost(h, func() {
		h.Claim, m.Planned = claim, nil
		if claim.ProviderId != "" {
			m.Instance = nil
		}
	})
	r.adoptInstance(h)

	became := func(condition string) bool {
		return before != nil && !model.IsTrue(before.Conditions, condition) && model.IsTrue(claim.Conditions, condition)
	}
	if became(model.ConditionRegistered) {
		r.noteRegistration(claim.Pool, true)
	}
	// A claim that Karpenter made may be the replacement that a drifted node waits for.
	if became(model.ConditionDrifted) || became(model.ConditionInitialized) && claim.Planned == nil {
		r.resweepSoon()
	}
	return nil
}

// adoptInstance joins a claim that has an instance with that instance's node.
func (r reduction) adoptInstance(h *state.Host) {
	id := h.ProviderID()
	r.Strays.Delete(id)
	if other := r.NodeOfInstance(id); h.Node == nil && other != nil && other.Spec() == nil {
		node := other.Node
		r.removeNode(node.Name)
		r.editHost(h, func() { h.Node, h.Memory.HadNode, h.Memory.PodEventMs = node, true, other.Memory.PodEventMs })
	}
}

func (r reduction) removeClaim(name string) {
	h := r.HostOfClaim(name)
	if h == nil {
		return
	}
	id, node, move := h.ProviderID(), h.Node, r.Moves.Get(h.Memory.Move)
	r.editHost(h, func() { h.Claim, h.Node, h.Memory.Planned = nil, nil, nil })
	if node != nil {
		orphan := r.newHost()
		r.editHost(orphan, func() { orphan.Node, orphan.Memory.HadNode = node, true })
	}
	if move != nil {
		move.EndedMs = r.NowMs
	}
	r.noteStray(id)
}

// editHost changes a host and wakes the stages that the change can concern.
func (r reduction) editHost(h *state.Host, change func()) {
	managed, deleting, nominating := h.Spec() != nil, h.Deleting(), len(h.Memory.Reserved) > 0
	slots, phase := h.Slots(), r.staticPhaseOf(h)
	r.EditHost(h, change)
	r.releaseSlots(h, slots)
	r.followStatic(h, phase)
	if h.MarkedForDeletion() {
		r.ReleaseAll(h)
	}
	r.bufferHostChanged(h)
	if managed || nominating || h.Spec() != nil || h.Node.GetFinalizer() {
		r.visit(h, 0)
		r.Schedule(pb.Pass_STAGE_POOLS, poolSettleMs)
	}
	if (nominating && len(h.Memory.Reserved) == 0) || (h.Deleting() && !deleting) {
		r.replanSoon()
	}
	if r.Refusals.Len() > 0 {
		r.replanSoon()
	}
	r.resweep()
}

func (r reduction) nominate(h *state.Host, counts []*pb.PodCount) {
	for _, c := range counts {
		r.Nominate(h, c.Template, state.OwnerOf(c), int(c.Count))
	}
	h.Memory.ReservedMs = r.NowMs
}

func (r reduction) observeInstance(instance *pb.Instance) {
	r.Instances.Put(instance.ProviderId, instance)
	if h := r.ClaimOfInstance(instance.ProviderId); h != nil {
		r.visit(h, 0)
		return
	}
	r.noteStray(instance.ProviderId)
	if h := r.HostOfClaim(instance.LaunchId); h != nil {
		r.visit(h, 0)
	}
}

func (r reduction) forgetInstance(providerID string) {
	r.Strays.Delete(providerID)
	if h := r.NodeOfInstance(providerID); h != nil {
		r.visit(h, 0)
	}
}

func (r reduction) noteStray(providerID string) {
	if r.Instances.Has(providerID) && !r.Strays.Has(providerID) {
		r.Strays.Put(providerID, &pb.Stray{ProviderId: providerID, SinceMs: r.NowMs})
	}
}

func (r reduction) interrupt(notice *pb.Interruption) {
	h := r.ClaimOfInstance(notice.InstanceId)
	if h == nil {
		if !r.Synced() && len(r.Memory.EarlyNotices) < maxEarlyNotices {
			r.Memory.EarlyNotices = append(r.Memory.EarlyNotices, notice)
		}
		return
	}
	if notice.Kind == pb.Interruption_KIND_REBALANCE_ADVICE {
		return
	}
	if !state.IsFinding(notice.Kind) {
		h.Memory.Interruption = notice
	} else if !h.HasFinding(notice.Kind) {
		h.Memory.Findings, h.Memory.Interruption = append(h.Memory.Findings, notice), cmp.Or(h.Memory.Interruption, notice)
	}
	if o := h.Offering; o != nil && notice.Kind == pb.Interruption_KIND_SPOT_WARNING {
		r.noteShortage(&pb.Shortage{InstanceType: o.InstanceType, Zone: o.Zone, CapacityType: o.CapacityType, Code: state.SpotInterruption})
	}
	if notice.Kind == pb.Interruption_KIND_RESERVATION_WARNING {
		r.exhaust(h.Offering.GetReservation())
	}
	r.visit(h, 0)
}

func (r reduction) noteRegistration(pool string, registered bool) {
	if m := r.poolMemory(pool); m != nil {
		m.Registrations = append(m.Registrations, registered)
		m.Registrations = slices.Delete(m.Registrations, 0, max(0, len(m.Registrations)-keptRegistrations))
		r.Schedule(pb.Pass_STAGE_POOLS, poolSettleMs)
	}
}

// hostsOf returns the hosts of those claims that still exist.
func (r reduction) hostsOf(claims []string) []*state.Host {
	var hosts []*state.Host
	for _, claim := range claims {
		if h := r.HostOfClaim(claim); h != nil {
			hosts = append(hosts, h)
		}
	}
	return hosts
}
