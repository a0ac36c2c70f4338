package lifecycle

import (
	"slices"
	"strings"

	"github.com/karp-sh/karp/internal/model"
	"github.com/karp-sh/karp/internal/state"
	pb "github.com/karp-sh/karp/proto"
	"github.com/karp-sh/karp/scheduler/internal/drift"
)

const (
	repairAfterMs, acceleratorRepairAfterMs = 30 * model.Minute, 10 * model.Minute
	maxUnhealthyPercent                     = 20
	repairRecheckMs                         = 5 * model.Minute
	// strayMs is how long an instance must have had no claim, with a listing since, before it is ended.
	strayMs = model.Minute
)

// removeIfForced deletes a claim that has to go whatever the budgets say, and reports whether it did.
func (v *visit) removeIfForced() bool {
	h := v.h
	switch {
	case h.Memory.Interruption != nil:
		kind := strings.TrimPrefix(h.Memory.Interruption.Kind.String(), "KIND_")
		v.deleteClaim(h, pb.RemovalReason_REMOVAL_REASON_INTERRUPTED, &pb.Reason{Code: pb.Reason_CODE_INTERRUPTION, Subject: kind})
	case h.Node.GetDeletedMs() != 0 || (h.Node == nil && (h.Memory.HadNode || h.Registered()) && len(v.S.Quarantined) == 0 && v.reached(h.Memory.SeenMs+model.Minute)):
		v.deleteClaim(h, pb.RemovalReason_REMOVAL_REASON_NODE_DELETED)
	case v.instanceGone():
		v.deleteClaim(h, pb.RemovalReason_REMOVAL_REASON_INSTANCE_GONE)
	case h.Claim.ExpireAfterMs != 0 && (!h.Initialized() || !v.S.Pools.Get(h.Pool).GetGracefulExpiry()) && v.reached(drift.ExpiryMs(h.Claim)):
		v.deleteClaim(h, pb.RemovalReason_REMOVAL_REASON_EXPIRED, &pb.Reason{Code: pb.Reason_CODE_EXPIRED, Limit: h.Claim.ExpireAfterMs})
	default:
		return v.repair()
	}
	return true
}

// instanceGone trusts a listing only once a new instance must have shown up in it, and never over a Ready node.
// The wait also counts from when this log first saw the claim, since another clock may have dated its launch.
func (v *visit) instanceGone() bool {
	h := v.h
	return h.Claim.GetProviderId() != "" && !v.S.Instances.Has(h.Claim.ProviderId) && !h.Ready() && len(v.S.Quarantined) == 0 &&
		v.S.Memory.InstancesListedMs >= max(sinceMs(h.Claim, model.ConditionLaunched), h.Memory.SeenMs)+searchMs
}

// sickness returns the node condition that calls soonest for repair, and when, or nil.
func sickness(node *pb.Node) (sick *pb.Condition, repairMs int64) {
	for _, c := range node.GetConditions() {
		after := repairAfterMs
		switch {
		case c.Type == model.ConditionReady && c.Status != pb.Truth_TRUTH_TRUE:
		case c.Status != pb.Truth_TRUTH_FALSE:
			continue
		case c.Type == "AcceleratedHardwareReady":
			after = acceleratorRepairAfterMs
		case !slices.Contains([]string{"StorageReady", "NetworkingReady", "KernelReady", "ContainerRuntimeReady"}, c.Type):
			continue
		}
		if sick == nil || c.SinceMs+after < repairMs {
			sick, repairMs = c, c.SinceMs+after
		}
	}
	return sick, repairMs
}

type health struct{ nodes, sick int64 }

// repair replaces an unhealthy node, unless so many are that the fault must lie elsewhere.
func (v *visit) repair() bool {
	h := v.h
	sick, repairMs := sickness(h.Node)
	if !v.S.Settings.NodeRepair || sick == nil || !v.reached(repairMs) {
		return false
	}
	pool, known := v.repairs[h.Pool]
	if !known {
		for _, other := range v.S.Hosts.All() {
			if other.Pool == h.Pool && other.Node != nil {
				pool.nodes++
				if c, _ := sickness(other.Node); c != nil {
					pool.sick++
				}
			}
		}
		v.repairs[h.Pool] = pool
	}
	if most := (pool.nodes*maxUnhealthyPercent + 99) / 100; pool.sick > most {
		v.warn(&pb.Reason{Code: pb.Reason_CODE_TOO_MANY_UNHEALTHY, Pool: h.Pool, Amount: pool.sick, Limit: most})
		return v.reached(v.NowMs + repairRecheckMs)
	}
	v.deleteClaim(h, pb.RemovalReason_REMOVAL_REASON_UNHEALTHY, conditionReason(sick.Type, sick.Status))
	return true
}

// collectStrays ends the cluster's instances that no claim owns. One that has a node is drained first.
func (c *cycle) collectStrays() {
	for id, stray := range c.S.Strays.All() {
		if !c.abandoned(stray) {
			continue
		}
		if h := c.S.NodeOfInstance(id); h == nil {
			c.Add(&pb.Decision{Kind: &pb.Decision_Terminate{Terminate: &pb.Terminate{ProviderId: id}}})
		} else if h.Spec() == nil && !h.Doomed() && c.idle(h) {
			(&visit{cycle: c, h: h}).cordon(true)
		}
	}
}

func (c *cycle) abandoned(stray *pb.Stray) bool {
	instance := c.S.Instances.Get(stray.ProviderId)
	if instance == nil || instance.Ending || len(c.S.Quarantined) > 0 || c.S.Memory.InstancesListedMs < stray.SinceMs+strayMs {
		return false
	}
	for _, h := range c.S.Unlaunched.All() {
		if stamp := h.Claim.GetLaunch(); stamp != nil && stamp.Id == instance.LaunchId && (h.Busy() || c.inDoubt(h)) {
			return false
		}
	}
	return true
}

// stepOrphan sees out a node that karp launched and whose claim is gone.
func (v *visit) stepOrphan() {
	h := v.h
	// Another provider's autoscaler, such as EKS Auto Mode, uses the same finalizer.
	launched := v.S.Instances.Has(h.ProviderID()) || model.Labels(h.Node.Labels).Value(model.LabelNodeClass) != ""
	ours := (h.Node.Finalizer && launched) || h.Memory.Removal == pb.RemovalReason_REMOVAL_REASON_ORPHANED
	switch {
	case !ours || len(v.S.Quarantined) > 0:
	case h.Doomed() && v.S.Instances.Has(h.ProviderID()):
		v.tearDown()
	case h.Doomed() && (h.Node.Finalizer || h.Node.DeletedMs == 0):
		v.finalize()
	}
}

func (v *visit) finalize() {
	h := v.h
	v.act(h, &pb.Decision{Kind: &pb.Decision_Finalize{Finalize: &pb.Finalize{
		Claim: h.Claim.GetName(), ClaimUid: h.Claim.GetUid(), Node: h.Node.GetName(), NodeUid: h.Node.GetUid(),
	}}})
}

// cordon taints a node and has its pods read again. A node that is going for good also leaves its load balancers.
func (v *visit) cordon(forGood bool) {
	update := &pb.UpdateNode{Purpose: pb.UpdateNode_PURPOSE_CORDON, AddTaints: []*pb.Taint{model.DisruptedTaint()}}
	if forGood {
		update.Labels = model.Labels{{Key: model.LabelNoBalancers, Value: "karpenter"}}
	}
	v.updateNode(update)
}

func cordoned(h *state.Host) bool {
	return h.Memory.CordonedMs != 0 && model.HasTaint(h.Node.GetTaints(), model.DisruptedTaint())
}
