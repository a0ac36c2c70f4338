package fork

import (
	"maps"
	"slices"

	"github.com/karp-sh/karp/internal/api"
	"github.com/karp-sh/karp/internal/core/state"
	"github.com/karp-sh/karp/internal/sim/scenario"
	pb "github.com/karp-sh/karp/proto"
)

// selected is the value of a tag that says, by its key, which node class selected a reservation.
const selected = "selected"

// stock is what the log shows of one reservation.
type stock struct {
	*pb.Reservation
	classes map[string]string
	// readings has each change of its size or of what others use. The first may be from before the span.
	readings []reading
	// goneMs is when the last node class lost it.
	goneMs int64
}

type reading struct {
	ms            int64
	total, others int32
}

// noteStocks takes the state at the span's start, and after each event that can change a reservation.
func (f *Fork) noteStocks(s *state.State) {
	present := map[string]bool{}
	for class, sizes := range s.NodeClassSizes.All() {
		for _, r := range sizes.Reservations {
			if !f.stocks.Has(r.Id) {
				f.stocks.Put(r.Id, &stock{Reservation: r, classes: map[string]string{}})
			}
			st, memory := f.stocks.Get(r.Id), s.Reading(r.Id)
			present[r.Id], st.classes[class], st.goneMs = true, selected, 0
			now := reading{s.NowMs, memory.GetCount().GetTotal(), memory.GetOthers()}
			if n := len(st.readings); n == 0 || memory != nil && (st.readings[n-1].total != now.total || st.readings[n-1].others != now.others) {
				st.readings = append(st.readings, now)
			}
		}
	}
	for id, st := range f.stocks.All() {
		if !present[id] && st.goneMs == 0 && s.Synced() {
			st.goneMs = s.NowMs
		}
	}
}

func (f *Fork) reservesFor(class string) bool {
	return slices.ContainsFunc(f.stocks.Values(), func(st *stock) bool { return st.classes[class] != "" })
}

// recordedTerms select, in the simulated cloud, what a class was recorded to select.
func (f *Fork) recordedTerms(class string) []api.CapacityReservationSelectorTerm {
	if !f.reservesFor(class) {
		return nil
	}
	return []api.CapacityReservationSelectorTerm{{Tags: map[string]string{class: selected}}}
}

// givenTerms keeps the terms that name a recorded reservation. Only the cloud could say what the others select.
func (b *builder) givenTerms(class *api.EC2NodeClass) (terms []api.CapacityReservationSelectorTerm) {
	for _, term := range class.Spec.CapacityReservationSelectorTerms {
		switch {
		case term.ID == "":
			b.note("EC2NodeClass %s is taken to select the capacity reservations that it was recorded with", class.Name)
			terms = append(terms, b.recordedTerms(class.Name)...)
		case b.stocks.Has(term.ID):
			terms = append(terms, api.CapacityReservationSelectorTerm{ID: term.ID})
		default:
			b.note("the log knows nothing of capacity reservation %s, so the simulation goes without it", term.ID)
		}
	}
	return terms
}

func (b *builder) addReservations() {
	cloud := &b.scenario.World.Cloud
	for _, st := range b.stocks.All() {
		if !b.offered[st.InstanceType] || st.EndsMs != 0 && st.EndsMs <= b.Span.StartMs {
			continue
		}
		first := st.readings[0]
		made := scenario.Reservation{
			ID: st.Id, InstanceType: st.InstanceType, Zone: st.Zone, Dedicated: st.Dedicated,
			Count: first.total, UsedByOthers: first.others, Tags: maps.Clone(st.classes), Ends: b.offset(st.EndsMs),
		}
		switch st.Kind {
		case pb.Reservation_KIND_BLOCK:
			made.Kind, made.ReclaimedBefore = scenario.Block, durationOf(st.EndsMs-st.ReclaimedMs)
		case pb.Reservation_KIND_INTERRUPTIBLE:
			made.Kind = scenario.Interruptible
		default:
		}
		if first.ms <= b.Span.StartMs {
			cloud.Reservations = append(cloud.Reservations, made)
		} else {
			b.step(first.ms, scenario.Step{Reserve: &made})
		}
		for _, r := range st.readings[1:] {
			b.step(r.ms, scenario.Step{ResizeReservation: &scenario.Resize{ID: st.Id, Count: &r.total, UsedByOthers: &r.others}})
		}
		if st.goneMs != 0 && (st.EndsMs == 0 || st.goneMs < st.EndsMs) {
			b.step(st.goneMs, scenario.Step{CancelReservation: st.Id})
			b.note("a capacity reservation that no node class selected any more is taken to have been cancelled")
		}
	}
	b.addUnselected()
}

// addUnselected makes up the reservations of nodes whose class has let go of them.
func (b *builder) addUnselected() {
	cloud := &b.scenario.World.Cloud
	for _, h := range b.at.Hosts.All() {
		id := h.Offering.GetReservation()
		if id == "" || b.stocks.Has(id) || !b.offered[h.Offering.InstanceType] {
			continue
		}
		i := slices.IndexFunc(cloud.Reservations, func(r scenario.Reservation) bool { return r.ID == id })
		if i < 0 {
			i, cloud.Reservations = len(cloud.Reservations), append(cloud.Reservations, scenario.Reservation{ID: id, InstanceType: h.Offering.InstanceType, Zone: h.Offering.Zone})
		}
		cloud.Reservations[i].Count++
	}
}
