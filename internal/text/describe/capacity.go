package describe

import (
	"cmp"
	"fmt"
	"strconv"
	"strings"

	"github.com/karp-sh/karp/internal/core/model"
	"github.com/karp-sh/karp/internal/text/phrase"
	pb "github.com/karp-sh/karp/proto"
)

// This file words reservations, overlays, buffers, static pools, zonal shifts and placement groups.

func supplyReason(r *pb.Reason) string {
	subject, detail := r.GetSubject(), r.GetDetail()
	switch r.GetCode() {
	case pb.Reason_CODE_RESERVATION_FULL:
		return "capacity reservation " + subject + " is full" + phrase.When(r.GetLimit() > 0, ", at "+Count(r.GetLimit(), "instance"))
	case pb.Reason_CODE_RESERVATION_ENDING:
		return "capacity block " + subject + " is ending" + phrase.When(r.GetUntilMs() != 0, ": the cloud takes its instances at "+Time(r.GetUntilMs()))
	case pb.Reason_CODE_RESERVATION_PAID_FOR:
		return "it is in capacity reservation " + subject + ", which is paid for whether or not it runs"
	case pb.Reason_CODE_RESERVATION_DRIFT:
		return "it is in capacity reservation " + subject + ", which the node class no longer selects"
	case pb.Reason_CODE_RESERVATION_ENDED:
		return "its instance is no longer in capacity reservation " + subject + ", and is billed on demand"
	case pb.Reason_CODE_OVERLAY_PRICE:
		return "NodeOverlay " + subject + " prices it at " + Price(r.GetAmount()) + phrase.When(r.GetLimit() > 0, ", in place of "+Price(r.GetLimit()))
	case pb.Reason_CODE_OVERLAY_CAPACITY:
		return "NodeOverlay " + subject + " gives it " + detail + " " + Quantity(detail, r.GetAmount())
	case pb.Reason_CODE_OVERLAY_CONFLICT:
		instanceType, resource, _ := strings.Cut(detail, " ")
		return "NodeOverlay " + subject + " has the same weight and also sets the " + cmp.Or(resource, "price") + " of " + instanceType +
			phrase.With(" in NodePool ", r.GetPool()) + ": give one of the two another weight"
	case pb.Reason_CODE_RESOURCE_UNDECLARED:
		return "no instance type is known to have " + subject + ": if the nodes get it, declare it in a NodeOverlay's capacity"
	case pb.Reason_CODE_ZONE_SHIFTED:
		return "the cluster is shifted away from zone " + subject + until(r.GetUntilMs())
	case pb.Reason_CODE_ZONE_SHIFT_ENDED:
		return "the cluster is no longer shifted away from zone " + subject
	case pb.Reason_CODE_PLACEMENT_GROUP_FULL:
		return "placement group " + subject + " is full, at " + Count(r.GetLimit(), "instance") + " in a zone"
	case pb.Reason_CODE_PLACEMENT_GROUP_DRIFT:
		return "it is in " + cmp.Or(phrase.With("placement group ", subject), "no placement group") + ", and the node class now gives " + cmp.Or(detail, "none")
	case pb.Reason_CODE_PARTITION_UNKNOWN:
		return "the cloud has not said yet which partition its instance is in"
	default:
		return ""
	}
}

func standingReason(r *pb.Reason) string {
	buffer := "CapacityBuffer " + r.GetSubject()
	switch r.GetCode() {
	case pb.Reason_CODE_BUFFER:
		return "it holds room for " + phrase.When(r.GetAmount() > 0, Count(r.GetAmount(), "pod")+" of ") + buffer
	case pb.Reason_CODE_BUFFER_WOULD_SHRINK:
		return buffer + " would lose room that is not to be had elsewhere"
	case pb.Reason_CODE_BUFFER_YIELDS:
		return buffer + " gives way to real pods"
	case pb.Reason_CODE_BUFFER_UNRESOLVED:
		return "what " + buffer + " refers to cannot be used" + phrase.With(": ", r.GetDetail())
	case pb.Reason_CODE_BUFFER_UNREAD:
		return "it may be holding room for " + buffer + ", whose reference has not been read yet"
	case pb.Reason_CODE_BUFFER_TOO_LARGE:
		return "karp keeps room for at most " + Count(r.GetLimit(), "pod") + " of " + buffer
	case pb.Reason_CODE_BUFFER_BACK_OFF:
		return "the last nodes that were bought for " + buffer + " were of no use to it"
	case pb.Reason_CODE_BUFFER_FITS_ELSEWHERE:
		return "nodes that stay anyway have room for " + buffer
	case pb.Reason_CODE_STATIC_POOL:
		// A reason is not logged again when only its numbers change, so those of a pool at rest would go stale.
		return "the pool is static, so pods do not change its size" +
			phrase.When(r.GetAmount() != r.GetLimit(), fmt.Sprintf(": it has %s for %s", Count(r.GetAmount(), "node"), Count(r.GetLimit(), "replica")))
	case pb.Reason_CODE_STATIC_GATE_OFF:
		return "the pool has spec.replicas, and launches nothing until the feature gate StaticCapacity is on"
	case pb.Reason_CODE_STATIC_BACK_OFF:
		return "the static pool's claims have come to nothing " + Count(r.GetAmount(), "time") + " in a row, so it makes no more" + cmp.Or(until(r.GetUntilMs()), " for now")
	default:
		return ""
	}
}

func capacityEvent(e *pb.Event, _ Names) string {
	switch k := e.GetKind().(type) {
	case *pb.Event_Overlay:
		o := k.Overlay
		return fmt.Sprintf("NodeOverlay %s, generation %d: ", o.GetName(), o.GetGeneration()) + clauses(Overlay(o), conditions(o.GetConditions()), flaws(o.GetFlaws()))
	case *pb.Event_Buffer:
		b := k.Buffer
		return fmt.Sprintf("CapacityBuffer %s, generation %d: ", b.GetName(), b.GetGeneration()) + clauses(Buffer(b), conditions(b.GetStatus().GetConditions()), flaws(b.GetFlaws()))
	case *pb.Event_BufferSource:
		return bufferSource(k.BufferSource)
	case *pb.Event_ReservationCounts:
		return "free in capacity reservations: " + cmp.Or(List(phrase.Each(k.ReservationCounts.GetCounts(), func(c *pb.ReservationCount) string {
			return fmt.Sprintf("%d of %d in %s", c.GetFree(), c.GetTotal(), c.GetId())
		})), "none is selected")
	case *pb.Event_ZoneShifts:
		return "the cluster is shifted away from " + cmp.Or(List(phrase.Each(k.ZoneShifts.GetShifts(), Shift)), "no zone")
	default:
		return ""
	}
}

// Shift gives "use1-az2 until …".
func Shift(s *pb.ZoneShift) string {
	return s.GetZoneId() + phrase.When(s.GetAutomatic(), " (by the cloud)") + until(s.GetUntilMs())
}

// Overlay words what an overlay does, and to what.
func Overlay(o *pb.Overlay) string {
	var price string
	switch change := o.GetPrice().(type) {
	case *pb.Overlay_PriceMicros:
		price = "price " + Price(change.PriceMicros)
	case *pb.Overlay_ChangeMicros:
		price = "price " + phrase.When(change.ChangeMicros >= 0, "+") + Price(change.ChangeMicros)
	case *pb.Overlay_ChangeMillionths:
		price = "price " + phrase.When(change.ChangeMillionths >= 0, "+") + strconv.FormatFloat(float64(change.ChangeMillionths)/1e4, 'f', -1, 64) + "%"
	}
	return Clean(clauses(price, phrase.With("capacity ", limits(o.GetCapacity())), "for "+cmp.Or(requirements(o.GetRequirements()), "every offering"),
		phrase.When(o.GetWeight() > 0, fmt.Sprint("weight ", o.GetWeight()))))
}

func requirements(all []*pb.Requirement) string {
	return List(phrase.Each(all, func(r *pb.Requirement) string { return r.GetKey() + " " + model.RequirementText(r) }))
}

// Buffer words what a buffer asks for.
func Buffer(b *pb.Buffer) string {
	return Clean(clauses("pods like "+b.GetSource().GetKind()+" "+b.GetSource().GetName(),
		phrase.When(b.Replicas != nil, Count(b.GetReplicas(), "replica")),
		phrase.When(b.Percentage != nil, fmt.Sprintf("%d%% of the workload", b.GetPercentage())), phrase.With("limits ", limits(b.GetLimits()))))
}

func bufferSource(s *pb.BufferSource) string {
	source := s.GetSource().GetKind() + " " + s.GetSource().GetName() + " of CapacityBuffer " + s.GetBuffer()
	switch s.GetFailure() {
	case pb.BufferSource_FAILURE_NOT_FOUND:
		return source + " does not exist"
	case pb.BufferSource_FAILURE_UNREADABLE:
		return source + " cannot be read" + phrase.With(": ", s.GetError())
	default:
		return source + " has " + phrase.Either(s.GetSource().GetKind() == model.KindPodTemplate, "pods", Count(s.GetReplicas(), "replica")) +
			" that each request " + Resources(s.GetTemplate().GetRequests())
	}
}

// Reservation gives "cr-1 (m5.large in us-east-1a, a block that ends at …)".
func Reservation(r *pb.Reservation) string {
	return Clean(r.GetId() + " (" + r.GetInstanceType() + " in " + r.GetZone() + phrase.When(r.GetKind() != pb.Reservation_KIND_ORDINARY, ", "+Word(r.GetKind())) +
		phrase.With(",", until(r.GetEndsMs())) + ")")
}
