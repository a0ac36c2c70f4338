package tell

import (
	"cmp"
	"slices"

	"github.com/karp-sh/karp/internal/core/eviction"
	"github.com/karp-sh/karp/internal/core/model"
	"github.com/karp-sh/karp/internal/core/state"
	"github.com/karp-sh/karp/internal/text/phrase"
	pb "github.com/karp-sh/karp/proto"
)

// DrainObstacle works out from observations alone what keeps a pod on a host, or returns nil.
func DrainObstacle(s *state.State, h *state.Host) *pb.Reason {
	var stopping *pb.Reason
	blockers := eviction.New(s, s.NowMs)
	for _, p := range h.Pods() {
		if p.Class.DaemonOrMirror || !eviction.Drained(p) {
			continue
		}
		if reason := cmp.Or(blockers.DoNotDisrupt(p), blockers.Budgeted(p)); reason != nil {
			return reason
		}
		if p.DeadlineMs != 0 {
			stopping = &pb.Reason{Code: pb.Reason_CODE_POD_STOPPING, Subject: p.QualifiedName(), UntilMs: p.DeadlineMs}
		}
	}
	if stopping != nil || h.Node == nil {
		return stopping
	}
	if attached := eviction.AttachedVolumes(s, h); len(attached) > 0 {
		return attached[0]
	}
	return nil
}

// RulesOut returns the label by which a pool's requirements exclude a reservation, or "".
func RulesOut(s *state.State, pool *pb.Pool, r *pb.Reservation) string {
	labels := s.OfferingLabels(pool.GetNodeClass(), &pb.Offering{InstanceType: r.InstanceType, Zone: r.Zone, CapacityType: pb.CapacityType_CAPACITY_TYPE_RESERVED, Reservation: r.Id})
	for _, requirement := range pool.GetRequirements() {
		if value, present := labels.Get(requirement.Key); present && !model.Admits(requirement, value, true) {
			return requirement.Key
		}
	}
	if !slices.Contains(model.Tenancies(pool.GetRequirements()), phrase.Either(r.Dedicated, model.TenancyDedicated, model.TenancyDefault)) {
		return model.LabelTenancy
	}
	return ""
}

// Remedy says what would take an obstacle away, or returns "".
func Remedy(r *pb.Reason) string {
	subject, pool := r.GetSubject(), "NodePool "+r.GetPool()
	switch r.GetCode() {
	case pb.Reason_CODE_NO_POOLS:
		return "Create a NodePool"
	case pb.Reason_CODE_POOL_NOT_READY:
		return "Read the conditions of " + pool + " and of its node class, and put right what they name"
	case pb.Reason_CODE_POOL_REQUIREMENT, pb.Reason_CODE_NODE_SELECTOR, pb.Reason_CODE_MIN_VALUES:
		return "Make the pods and " + pool + " agree on " + subject
	case pb.Reason_CODE_TAINT:
		return "Have the pods tolerate " + subject + ", or add a pool without that taint"
	case pb.Reason_CODE_TOO_SMALL, pb.Reason_CODE_NODE_SIZE_CAP:
		return "Request less " + subject + ", or allow larger instance types in " + pool
	case pb.Reason_CODE_VOLUME_TOPOLOGY, pb.Reason_CODE_VOLUME_NOT_READY:
		return "Check volume claim " + subject + ", and that a pool can launch in its volume's zone"
	case pb.Reason_CODE_SPREAD, pb.Reason_CODE_AFFINITY, pb.Reason_CODE_ANTI_AFFINITY:
		return "Relax the pods' rule on " + subject + ", or let " + pool + " launch with more values of it"
	case pb.Reason_CODE_POOL_LIMIT:
		return "Raise spec.limits." + subject + " of " + pool + ", or run fewer or smaller pods there"
	case pb.Reason_CODE_CLUSTER_LIMIT:
		return "Raise karp's cluster-wide limit on " + subject + ", or run fewer or smaller pods"
	case pb.Reason_CODE_UNAVAILABLE:
		return "Allow more instance types, zones or capacity types. If the error names a quota, have it raised"
	case pb.Reason_CODE_GUARD_BARRED_TYPE, pb.Reason_CODE_GUARD_BACK_OFF:
		return "Put right what made the churn guard step in, then clear the guard on " + pool
	case pb.Reason_CODE_BORN_DRIFTED:
		return "Find what changes new instances or nodes, and stop it or make the pool and its node class ask for the same"
	case pb.Reason_CODE_POD_BUDGET:
		return "Let PodDisruptionBudget " + subject + " allow an eviction: add a replica, or raise maxUnavailable. " +
			"A terminationGracePeriod on the pool bounds the drains of later nodes"
	case pb.Reason_CODE_SEVERAL_POD_BUDGETS:
		return "Narrow the PodDisruptionBudgets so that only one selects pod " + subject
	case pb.Reason_CODE_DO_NOT_DISRUPT:
		return "Take karpenter.sh/do-not-disrupt off " + phrase.Either(subject == "", "the node", "pod "+subject) +
			". A terminationGracePeriod on the pool bounds the drains of later nodes"
	case pb.Reason_CODE_NOT_PAID_YET:
		return "A lower eviction-price takes such savings sooner"
	case pb.Reason_CODE_ZONE_SOLD_OUT:
		return "Allow more instance types in " + subject + ", or make the pods' spread ScheduleAnyway"
	case pb.Reason_CODE_POD_BUDGET_TOO_SMALL:
		return "Raise the limit by one node, or let PodDisruptionBudget " + subject + " allow more"
	case pb.Reason_CODE_PODS_HAVE_NO_PLACE:
		return "Give the pods of " + subject + " somewhere to go"
	case pb.Reason_CODE_ROOM_WOULD_BE_TAKEN:
		return "Raise the limit, or run fewer pods of " + subject
	case pb.Reason_CODE_LAST_REPLICA, pb.Reason_CODE_AWAITS_SUCCESSOR:
		return "Find why the other pods of " + r.GetDetail() + " are not ready, or lower last-replica-timeout"
	case pb.Reason_CODE_ROLL_HALTED:
		return "Revert the change to " + pool + " or its node class, or mend the pods. To go on regardless, give the pool's annotation karp.sh/resume-roll a new value"
	case pb.Reason_CODE_POD_STOPPING:
		return "Look at the finalizers of pod " + subject + ", and at the node's kubelet"
	case pb.Reason_CODE_VOLUME_ATTACHED:
		return "Look at the CSI driver's controller, which has not detached volume " + subject
	case pb.Reason_CODE_TAINT_REMAINS:
		return "Check the agent that should lift the taint " + subject
	case pb.Reason_CODE_RESOURCE_MISSING:
		return "Check the device plugin for " + subject
	case pb.Reason_CODE_NODE_CONDITION:
		return "Check the kubelet and the network plugin on such a node"
	default:
		return capacityRemedy(r.GetCode(), subject, pool)
	}
}

// capacityRemedy is for reservations, overlays, shifts, static pools and buffers.
func capacityRemedy(code pb.Reason_Code, subject, pool string) string {
	switch code {
	case pb.Reason_CODE_RESERVATION_FULL, pb.Reason_CODE_RESERVATION_ENDING:
		return "Reserve more capacity, or let the pods and " + pool + " use on-demand or spot beside " + subject
	case pb.Reason_CODE_RESOURCE_UNDECLARED:
		return "If the nodes get " + subject + ", declare it in a NodeOverlay and turn on the feature gate NodeOverlay"
	case pb.Reason_CODE_ZONE_SHIFTED:
		return "End the zonal shift away from " + subject + " once the zone is sound, or untie the pods from that zone"
	case pb.Reason_CODE_STATIC_POOL:
		return "Raise the replicas of " + pool + ", or add a pool without replicas"
	case pb.Reason_CODE_BUFFER, pb.Reason_CODE_BUFFER_WOULD_SHRINK:
		return "Shrink or delete CapacityBuffer " + subject + " if its room is not wanted"
	default:
		return ""
	}
}
