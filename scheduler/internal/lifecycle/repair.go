package lifecycle

import (
	"slices"

	"github.com/karp-sh/karp/internal/core/model"
	pb "github.com/karp-sh/karp/proto"
)

const (
	repairAfterMs, acceleratorRepairAfterMs = 30 * model.Minute, 10 * model.Minute
	maxUnhealthyPercent                     = 20
	repairRecheckMs                         = 5 * model.Minute
)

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
	if !v.S.Settings.NodeRepair || sick == nil || !v.hadTimeAfterShift() || !v.reached(repairMs) {
		return false
	}
	pool, known := v.repairs[h.Pool]
	if !known {
		for _, other := range v.S.Hosts.All() {
			if other.Pool == h.Pool && other.Node != nil && v.S.ShiftReason(other.Offering, v.NowMs) == nil {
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
