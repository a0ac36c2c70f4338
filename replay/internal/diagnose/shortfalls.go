package diagnose

import (
	"cmp"
	"fmt"

	"github.com/karp-sh/karp/internal/core/model"
	"github.com/karp-sh/karp/internal/core/state"
	"github.com/karp-sh/karp/internal/text/describe"
	"github.com/karp-sh/karp/internal/text/phrase"
	pb "github.com/karp-sh/karp/proto"
	"github.com/karp-sh/karp/replay/internal/tell"
)

// A shortfall is something that was asked for and is not so. It is an incident once it has lasted.
type shortfall struct {
	key     groupKey
	leastMs int64
	// what is true of it all the while, and the wording's summary goes on to say for how long.
	what, cause, remedy string
	// dearer are the nodes that it would have spared.
	dearer []*life
}

// surveyShortfalls follows gates and overlays that have no effect, buffers and static pools that are not full, and reservations that go to waste.
func (d *doctor) surveyShortfalls(elapsedMs int64) {
	present := map[groupKey]bool{}
	for _, find := range [...]func() []shortfall{d.unwatchedKinds, d.droppedOverlays, d.shortBuffers, d.shortStaticPools, d.unusedReservations} {
		for _, short := range find() {
			present[short.key] = true
			d.noteShortfall(short, elapsedMs)
		}
	}
	for key, found := range d.shortfalls.All() {
		if !present[key] {
			found.ongoing = false
			d.shortfalls.Delete(key)
		}
	}
}

func (d *doctor) noteShortfall(short shortfall, elapsedMs int64) {
	found := d.shortfalls.Get(short.key)
	if found == nil {
		found, elapsedMs = &incident{kind: short.key.kind, pool: short.key.pool, subject: short.key.subject, ongoing: true, slight: true}, 0
		found.cite(d.now.Say("From here on: %s", short.what))
		d.shortfalls.Put(short.key, found)
	}
	found.span(cmp.Or(found.startMs, d.now.TimeMs), d.now.TimeMs)
	for _, l := range short.dearer {
		found.blame(l)
		found.costMicros += l.charge(tell.Cost(l.priceMicros, elapsedMs), d.now.TimeMs)
	}
	found.word = func(i *incident) wording {
		return wording{summary: short.what + ", for " + describe.Duration(i.lastedMs()), cause: short.cause, remedy: short.remedy}
	}
	if found.slight && found.lastedMs() >= short.leastMs {
		found.slight = false
		d.report(found)
	}
}

func (d *doctor) unwatchedKinds() (all []shortfall) {
	for _, failure := range d.s.Memory.CloudFailures {
		if kind := failure.Operation; failure.Watch {
			all = append(all, shortfall{
				key: groupKey{GateUnusable, "", kind}, leastMs: outageMs, what: "The feature gate " + kind + " was on and had no effect",
				cause: "karp could not watch the kind: " + failure.Error, remedy: "Install the CRD or grant the right, which needs no restart. Or turn the gate off",
			})
		}
	}
	return all
}

func (d *doctor) droppedOverlays() (all []shortfall) {
	for name := range d.s.Overlays.All() {
		if conflict := d.s.OverlayConflict(name); conflict != nil {
			all = append(all, shortfall{
				key: groupKey{OverlayConflict, "", name}, leastMs: outageMs, what: "NodeOverlay " + name + " was not applied in any pool",
				cause: describe.Reason(conflict), remedy: "Give NodeOverlays " + name + " and " + conflict.Subject + " different weights, or requirements that do not overlap",
			})
		}
	}
	return all
}

// shortBuffers goes by the status, so that it judges another autoscaler too.
func (d *doctor) shortBuffers() (all []shortfall) {
	for name, buffer := range d.s.Buffers.All() {
		short := shortfall{key: groupKey{BufferShort, "", name}, leastMs: startMs, what: "CapacityBuffer " + name + " lacked room for its pods"}
		resolved := model.FindCondition(buffer.Status.GetConditions(), model.ConditionReadyForProvisioning)
		switch {
		case resolved.GetStatus() == pb.Truth_TRUTH_FALSE:
			source := buffer.Source.GetKind() + " " + buffer.Source.GetName()
			short.cause, short.remedy = "Its "+source+" could not be used: "+resolved.Reason, "Create "+source+" in the buffer's namespace, and let the autoscaler read it"
		case model.FindCondition(buffer.Status.GetConditions(), model.ConditionProvisioning).GetReason() == "RequiresNewCapacity":
			short.cause, short.remedy = "Its nodes were slow to come, or real pods kept taking its room", "Explain the buffer to see which nodes it waited for"
			if refusal := model.Decisive(d.s.Buffer(name).Memory.GetShortfall()); len(refusal) > 0 {
				short.cause, short.remedy = "No pool could take its pods. "+describe.Refusal(refusal), cmp.Or(refusalRemedy(refusal), short.remedy)
			}
		default:
			continue
		}
		all = append(all, short)
	}
	return all
}

func (d *doctor) shortStaticPools() (all []shortfall) {
	for name, pool := range d.s.Pools.All() {
		if pool.GetReplicas() == 0 || pool.DeletedMs != 0 {
			continue
		}
		var running int64
		for _, h := range d.s.Hosts.All() {
			if h.Pool == name && h.Initialized() && !h.Deleting() {
				running++
			}
		}
		if running >= *pool.Replicas {
			continue
		}
		var troubles []*pb.Reason
		for _, c := range d.s.PoolMemory(name).GetWritten().GetConditions() {
			if c.Status == pb.Truth_TRUTH_FALSE {
				troubles = model.AddCauses(troubles, namesKept, c.Reasons...)
			}
		}
		all = append(all, shortfall{
			key: groupKey{StaticPoolShort, name, ""}, leastMs: startMs, what: "Static NodePool " + name + " had fewer nodes than replicas",
			cause:  fmt.Sprintf("It had %d of %s%s", running, describe.Count(*pool.Replicas, "node"), phrase.With(", because ", describe.Reasons(troubles))),
			remedy: "Read the pool's conditions. Raise its limits, or allow more instance types and zones",
		})
	}
	return all
}

// unusedReservations finds free slots beside nodes of the very type and zone that are paid for by the hour.
func (d *doctor) unusedReservations() (all []shortfall) {
	if len(d.s.Memory.Reservations) == 0 {
		return nil
	}
	at := map[string]int{}
	for claim, l := range d.lives.All() {
		h := d.s.HostOfClaim(claim)
		if h == nil || !h.Launched() || h.Deleting() || h.Offering.GetCapacityType() == pb.CapacityType_CAPACITY_TYPE_RESERVED {
			continue
		}
		for _, r := range d.s.NodeClassSizes.Get(h.Spec().NodeClass).GetReservations() {
			i, found := at[r.Id]
			if r.InstanceType != h.Offering.GetInstanceType() || r.Zone != h.Offering.Zone || state.BlockEnding(r, d.now.TimeMs) != nil ||
				d.s.FreeSlots(r.Id) == 0 || found && len(all[i].dearer) >= d.s.FreeSlots(r.Id) {
				continue
			}
			if !found {
				i, at[r.Id], all = len(all), len(all), append(all, d.unusedReservation(r, h))
			}
			all[i].dearer = append(all[i].dearer, l)
			break
		}
	}
	return all
}

func (d *doctor) unusedReservation(r *pb.Reservation, h *state.Host) shortfall {
	short := shortfall{
		key: groupKey{ReservationUnused, h.Pool, r.Id}, leastMs: idleMs,
		what:   "Capacity reservation " + r.Id + " had free slots while " + r.InstanceType + " nodes in its zone were paid for by the hour",
		cause:  "The nodes were not moved into it" + phrase.With(": ", describe.Reasons(h.Memory.Kept)),
		remedy: "Explain node " + cmp.Or(h.Node.GetName(), h.Spec().Name) + " to see what kept it",
	}
	if key := tell.RulesOut(d.s, d.s.Pools.Get(h.Pool), r); key != "" {
		short.cause = "NodePool " + h.Pool + " cannot use the reservation, because it restricts " + key
		short.remedy = "Let NodePool " + h.Pool + " allow the reservation in its requirement on " + key
	}
	return short
}
