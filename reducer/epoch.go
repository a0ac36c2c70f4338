package reducer

import (
	"fmt"
	"slices"

	"github.com/karp-sh/karp/internal/core/kinds"
	"github.com/karp-sh/karp/internal/core/state"
	pb "github.com/karp-sh/karp/proto"
)

// beginEpoch voids whatever the last process meant to do and had not done.
func (r reduction) beginEpoch(epoch *pb.Epoch) {
	r.Epoch, r.Quarantined = epoch, nil
	r.Memory.Synced, r.Memory.CloudFailures, r.Memory.LogDown, r.Memory.ClaimsListed = nil, nil, false, false
	r.dropUnwatched()
	r.forgetProposals()
	for seq := range r.Intents.All() {
		r.Intents.Delete(seq)
	}
	for _, pool := range r.Memory.Pools {
		pool.Written, pool.RetryMs = nil, 0
	}
	for _, h := range r.Hosts.Values() {
		m := h.Memory
		m.Intents, m.CordonedMs, m.Failures, m.RetryMs = nil, 0, 0, 0
		if !h.Launched() {
			m.SentMs = r.NowMs // The last leader may have been sending until now.
		}
		if !r.Instances.Has(h.ProviderID()) {
			m.Listings = 0 // Each epoch begins with a listing, however soon after the last.
		}
	}
}

// dropUnwatched forgets the objects of the kinds that an earlier epoch watched and this one does not.
func (r reduction) dropUnwatched() {
	for kind := range kinds.All.Stored() {
		if kind.Listing != kinds.NeverListed && !slices.Contains(kinds.NeededBy(r.Epoch), kind.ID) {
			for object := range kind.Store.In(&r.Objects) {
				r.discard(kind, object.Name)
			}
		}
	}
}

// sync records a listing. Once the claims have been listed, what was decided and never happened is known.
func (r reduction) sync(sync *pb.Sync) error {
	kind, m := sync.Kind, r.Memory
	if !slices.Contains(kinds.NeededBy(r.Epoch), kind) {
		if kinds.All.Find(kind) == nil {
			return fmt.Errorf("sync of unknown kind %d", kind)
		}
		return nil
	}
	i, synced := slices.BinarySearch(m.Synced, kind)
	switch {
	case sync.Lost && synced:
		m.Synced = slices.Delete(m.Synced, i, i+1)
	case !sync.Lost && !synced:
		m.Synced = slices.Insert(m.Synced, i, kind)
		if kind == pb.ObjectKind_OBJECT_KIND_CLAIM && (!m.ClaimsListed || r.forgetsAtEachListing()) {
			m.ClaimsListed = true
			r.forgetUndone()
		}
		if r.Synced() {
			r.recallPodEvents()
			r.awaitBufferSources()
			r.reattributeSlots()
			r.deliverEarlyNotices()
			r.reconsiderAll()
		}
	}
	if kind == pb.ObjectKind_OBJECT_KIND_INSTANCE && !sync.Lost {
		r.instancesListed()
	}
	return nil
}

// forgetUndone drops the last epoch's plans, moves and removals that no claim bears out.
func (r reduction) forgetUndone() {
	for _, h := range r.Hosts.Values() {
		if m := h.Memory; h.Claim.GetDeletedMs() == 0 && (m.Planned != nil || h.MarkedForDeletion()) {
			r.EditHost(h, func() {
				m.Planned, m.Move, m.Removal, m.InstanceGone = nil, 0, pb.RemovalReason_REMOVAL_REASON_UNSPECIFIED, false
			})
		}
	}
	for id, move := range r.Moves.All() {
		underWay := slices.ContainsFunc(move.Plan.Claims, func(claim string) bool {
			h := r.HostOfClaim(claim)
			return h == nil || h.Deleting()
		})
		if move.CommittedMs == 0 || !underWay {
			r.dropMove(id)
		}
	}
}

func (r reduction) deliverEarlyNotices() {
	notices := r.Memory.EarlyNotices
	r.Memory.EarlyNotices = nil
	for _, notice := range notices {
		r.interrupt(notice)
	}
}

func (r reduction) instancesListed() {
	r.Memory.InstancesListedMs = r.NowMs
	for _, h := range r.Hosts.All() {
		if h.Claim != nil {
			h.Memory.Listings = min(h.Memory.Listings+1, state.EnoughListings)
			r.countUnselected(h)
		}
	}
	if r.Strays.Len() > 0 {
		r.Schedule(pb.Pass_STAGE_LIFECYCLE, 0)
	}
	r.visitWhere(func(h *state.Host) bool {
		return h.Claim.GetProviderId() != "" && !r.Instances.Has(h.ProviderID()) && !h.Ready()
	})
}
