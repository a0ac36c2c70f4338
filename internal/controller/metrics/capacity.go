package metrics

import (
	"iter"

	"github.com/karp-sh/karp/internal/core/state"
	pb "github.com/karp-sh/karp/proto"
)

// These are of capacity that is held, or withheld, whatever pods there are.
var (
	reservationSlots = gauge{"karp_reservation_slots", "The instances that a capacity reservation is for."}
	reservationFree  = gauge{"karp_reservation_free_slots", "Those that nobody uses or has planned a node for."}
	reservationHeld  = gauge{"karp_reservation_claimed_slots", "Those that this cluster's claims hold."}
	reservationEnd   = gauge{"karp_reservation_end_timestamp_seconds", "When a reservation that has an end ends."}
	bufferResolved   = gauge{"karp_buffer_resolved", "1 if karp knows what a buffer's pods are like."}
	bufferWanted     = gauge{"karp_buffer_wanted_pods", "The pods that a buffer asks room for."}
	bufferHeld       = gauge{"karp_buffer_held_pods", "Those that have room, be it on nodes that are starting."}
	bufferReady      = gauge{"karp_buffer_ready_pods", "Those that have room on initialized nodes."}
	staticReplicas   = gauge{"karp_static_pool_replicas", "The nodes that a static pool asks for."}
	staticReady      = gauge{"karp_static_pool_ready_nodes", "Its nodes that are initialized, Ready and not being deleted."}
	zoneShifted      = gauge{"karp_zone_shifted", "1 while the cluster is shifted away from a zone."}
)

// reservations yields each one once, with a node class that selects it.
func reservations(s *state.State) iter.Seq2[string, *pb.Reservation] {
	return func(yield func(string, *pb.Reservation) bool) {
		seen := map[string]bool{}
		for class, sizes := range s.NodeClassSizes.All() {
			for _, r := range sizes.Reservations {
				if !seen[r.Id] && !yield(class, r) {
					return
				}
				seen[r.Id] = true
			}
		}
	}
}

func (f *families) addReservations(s *state.State) {
	held := map[string]int{}
	for _, h := range s.Hosts.All() {
		for _, id := range h.Slots().In {
			held[id]++
		}
	}
	for _, r := range reservations(s) {
		labels := []string{"reservation", r.Id, "kind", word(r.Kind), "instance_type", r.InstanceType, "zone", r.Zone}
		f.add(reservationSlots, float64(s.Reading(r.Id).GetCount().GetTotal()), labels...)
		f.add(reservationFree, float64(s.FreeSlots(r.Id)), labels...)
		f.add(reservationHeld, float64(held[r.Id]), labels...)
		if r.EndsMs != 0 {
			f.add(reservationEnd, secondsBetween(0, r.EndsMs), labels...)
		}
	}
}

func (f *families) addBuffers(s *state.State) {
	for _, b := range s.AllBuffers() {
		f.add(bufferResolved, oneIf(b.Class != nil), "buffer", b.Spec.Name)
		f.add(bufferWanted, float64(b.Asked), "buffer", b.Spec.Name)
		f.add(bufferHeld, float64(b.Held), "buffer", b.Spec.Name)
		f.add(bufferReady, float64(b.Ready()), "buffer", b.Spec.Name)
	}
}

func (f *families) addStaticPools(s *state.State) {
	ready := map[string]float64{}
	for _, h := range s.Hosts.All() {
		ready[h.Pool] += oneIf(h.Claim != nil && h.Initialized() && h.Ready() && !h.Deleting())
	}
	for name, pool := range s.Pools.All() {
		if pool.Replicas != nil {
			f.add(staticReplicas, float64(*pool.Replicas), "nodepool", name)
			f.add(staticReady, ready[name], "nodepool", name)
		}
	}
}

func (f *families) addShifts(s *state.State, nowMs int64) {
	if !s.Settings.GetZonalShift() {
		return
	}
	for _, zone := range s.Catalog.GetZones() {
		f.add(zoneShifted, oneIf(s.Shift(zone.Name, nowMs) != nil), "zone", zone.Name, "zone_id", zoneID(s, zone.Name))
	}
}
