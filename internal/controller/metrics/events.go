package metrics

import (
	"cmp"
	"strconv"
	"strings"

	"google.golang.org/protobuf/reflect/protoreflect"

	"github.com/karp-sh/karp/internal/core/model"
	"github.com/karp-sh/karp/internal/core/state"
	"github.com/karp-sh/karp/internal/text/describe"
	pb "github.com/karp-sh/karp/proto"
	"github.com/karp-sh/karp/reducer"
)

// provisioner is Karpenter's name for the controller that plans for pending pods.
const provisioner = "provisioner"

// word gives an enum's value as a label's: "never_registered".
func word(value protoreflect.Enum) string { return strings.ReplaceAll(describe.Word(value), " ", "_") }

func secondsBetween(fromMs, toMs int64) float64 { return float64(max(toMs-fromMs, 0)) / 1000 }

// Event counts an event. Only a leader counts what happens to the cluster, so that sums over replicas are right.
func (m *Metrics) Event(before reducer.State, event *pb.Event) {
	s := state.Open(before)
	m.events.Inc()
	if s.Synced() || m.unsyncedSinceMs == 0 {
		m.unsyncedSinceMs = event.TimeMs // It is read only while out of sync, so it is then the time of the event that ended the sync.
	}
	if health := event.GetLogHealth(); health.GetRecovered() {
		m.lostEvents.Add(float64(health.LastLost + 1 - health.FirstLost))
	} else if health != nil {
		m.gaps.Inc()
	}
	if s.Epoch.GetRole() != pb.Epoch_ROLE_LEADER {
		return
	}
	m.pods.event(s, event)
	m.statuses.event(s, event)
	switch kind := event.Kind.(type) {
	case *pb.Event_Removed:
		m.removed(s, kind.Removed, event.TimeMs)
	case *pb.Event_Decision:
		m.decision(s, kind.Decision)
		m.removals.decision(s, kind.Decision)
	case *pb.Event_Outcome:
		if intent := s.Intents.Get(kind.Outcome.Intent); intent != nil {
			m.outcome(s, intent.Decision, kind.Outcome)
			m.removals.outcome(s, intent.Decision, kind.Outcome)
			m.failures.outcome(s, intent.Decision, kind.Outcome)
		}
	case *pb.Event_Interruption:
		m.interruption(kind.Interruption, event.TimeMs)
	}
}

// categories holds Karpenter's names for what polling finds.
var categories = map[pb.Interruption_Kind]string{
	pb.Interruption_KIND_INSTANCE_STATUS: "InstanceStatus", pb.Interruption_KIND_SYSTEM_STATUS: "SystemStatus", pb.Interruption_KIND_EVENT_STATUS: "EventStatus",
}

func (m *Metrics) interruption(notice *pb.Interruption, nowMs int64) {
	if category, polled := categories[notice.Kind]; polled {
		m.findings.WithLabelValues(category).Inc()
		return
	}
	m.interruptions.WithLabelValues(messageType(notice.Kind)).Inc()
	if notice.SentMs != 0 {
		m.noticeDelay.Observe(secondsBetween(notice.SentMs, nowMs))
	}
}

func (m *Metrics) removed(s *state.State, object *pb.ObjectRef, nowMs int64) {
	if h := s.HostOfClaim(object.Name); h != nil && object.Kind == pb.ObjectKind_OBJECT_KIND_CLAIM {
		m.claimsTerminated.WithLabelValues(h.Pool, capacityType(h), h.Offering.GetZone()).Inc()
		if deletedMs := h.Claim.GetDeletedMs(); deletedMs != 0 {
			m.claimTermination.WithLabelValues(h.Pool).Observe(secondsBetween(deletedMs, nowMs))
		}
		calledMs := model.FindCondition(h.Claim.GetConditions(), model.ConditionInstanceTerminating).GetSinceMs()
		if calledMs = cmp.Or(calledMs, h.Memory.TerminatedMs); calledMs != 0 {
			m.instanceTermination.WithLabelValues(h.Pool).Observe(secondsBetween(calledMs, nowMs))
		}
	}
	if h := s.HostOfNode(object.Name); h != nil && object.Kind == pb.ObjectKind_OBJECT_KIND_NODE {
		pool := model.Labels(h.Node.Labels).Value(model.LabelPool)
		if pool == "" {
			return
		}
		m.nodesTerminated.WithLabelValues(pool, h.Offering.GetZone()).Inc()
		observeSince(m.removals.lifetimes.WithLabelValues(pool), h.Node.CreatedMs, nowMs)
		if deletedMs := model.Earliest(h.Node.DeletedMs, h.Claim.GetDeletedMs()); deletedMs != 0 {
			m.nodeTermination.WithLabelValues(pool).Observe(secondsBetween(deletedMs, nowMs))
		}
	}
}

func capacityType(h *state.Host) string { return model.CapacityTypeLabel(h.Offering.GetCapacityType()) }

func (m *Metrics) decision(s *state.State, d *pb.Decision) {
	switch kind := d.Kind.(type) {
	case *pb.Decision_DeleteClaim:
		// A deletion that is tried again has its reason in memory already.
		if h := s.HostOfClaim(kind.DeleteClaim.Claim); h != nil && (h.Memory.Removal == 0 || h.Memory.Failures == 0) {
			m.claimsDisrupted.WithLabelValues(disruptionReason(d, h), h.Pool, capacityType(h)).Inc()
			m.removals.claimDeleted(h, d)
		}
	case *pb.Decision_StartMove:
		m.moves.WithLabelValues(moveLabels(kind.StartMove)...).Inc()
	case *pb.Decision_EndMove:
		if move := s.Moves.Get(kind.EndMove.Move); move != nil {
			m.movesFailed.WithLabelValues(moveLabels(move.Plan)...).Inc()
		}
	case *pb.Decision_TakeMeasure:
		m.measures.WithLabelValues(kind.TakeMeasure.Pool, word(kind.TakeMeasure.Kind), word(kind.TakeMeasure.Cause)).Inc()
	}
}

func (m *Metrics) outcome(s *state.State, d *pb.Decision, outcome *pb.Outcome) {
	if outcome.Error != "" {
		m.actionsFailed.WithLabelValues(describe.DecisionKind(d)).Inc()
		return
	}
	if create := d.GetCreateClaim(); create != nil {
		reason := "provisioned"
		if move := s.Moves.Get(create.Move); move != nil {
			reason = word(move.Plan.Reason)
		}
		m.claimsCreated.WithLabelValues(reason, create.Claim.Pool, strconv.FormatBool(create.Claim.MinValuesRelaxed)).Inc()
	}
	if update := d.GetUpdateNode(); update.GetPurpose() == pb.UpdateNode_PURPOSE_REGISTER {
		if h := s.HostOfClaim(update.Claim); h != nil {
			m.nodesCreated.WithLabelValues(h.Pool, h.Offering.GetZone()).Inc()
		}
	}
}

// moveLabels gives decision, reason and consolidation_type.
func moveLabels(move *pb.StartMove) []string {
	decision := "delete"
	if len(move.Replacements) > 0 {
		decision = "replace"
	}
	return []string{decision, word(move.Reason), consolidationType(move)}
}

// consolidationType is empty for a move that is no consolidation.
func consolidationType(move *pb.StartMove) string {
	switch {
	case move.Reason == pb.RemovalReason_REMOVAL_REASON_EMPTY:
		return "empty"
	case move.Reason != pb.RemovalReason_REMOVAL_REASON_UNDERUTILIZED:
		return ""
	case len(move.Claims) > 1:
		return "multi"
	default:
		return "single"
	}
}

// disruptionReason uses Karpenter's word where it has one.
func disruptionReason(d *pb.Decision, h *state.Host) string {
	switch reason := d.GetDeleteClaim().Reason; reason {
	case pb.RemovalReason_REMOVAL_REASON_INTERRUPTED:
		return messageType(h.Memory.Interruption.GetKind())
	case pb.RemovalReason_REMOVAL_REASON_IMPAIRED:
		return messageType(h.FailedCheck().GetKind())
	case pb.RemovalReason_REMOVAL_REASON_NEVER_REGISTERED:
		return "registration_timeout"
	case pb.RemovalReason_REMOVAL_REASON_INSTANCE_GONE:
		return "garbage_collected"
	case pb.RemovalReason_REMOVAL_REASON_LAUNCH_FAILED:
		return launchFailure(d.Reasons)
	default:
		return word(reason)
	}
}

func launchFailure(reasons []*pb.Reason) string {
	for _, reason := range reasons {
		switch reason.Code {
		case pb.Reason_CODE_UNAVAILABLE:
			return "insufficient_capacity"
		case pb.Reason_CODE_POOL_NOT_READY:
			return "nodeclass_not_ready"
		case pb.Reason_CODE_TIMED_OUT:
			return "launch_timeout"
		default:
		}
	}
	return "launch_failed"
}

func messageType(kind pb.Interruption_Kind) string {
	switch kind {
	case pb.Interruption_KIND_SPOT_WARNING:
		return "spot_interrupted"
	case pb.Interruption_KIND_REBALANCE_ADVICE:
		return "rebalance_recommendation"
	case pb.Interruption_KIND_RESERVATION_WARNING:
		return "capacity_reservation_interrupted"
	case pb.Interruption_KIND_STOPPING:
		return "instance_stopped"
	case pb.Interruption_KIND_TERMINATING:
		return "instance_terminated"
	default:
		return word(kind)
	}
}
