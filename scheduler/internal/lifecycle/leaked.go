package lifecycle

import (
	"github.com/karp-sh/karp/internal/core/model"
	pb "github.com/karp-sh/karp/proto"
)

// leakedMs is how long an instance must have had no claim, with a listing since, before it is ended.
const leakedMs = model.Minute

// collectLeaked ends the cluster's instances that no claim owns. One that has a node is drained first.
func (c *cycle) collectLeaked() {
	for id, stray := range c.S.Strays.All() {
		if !c.abandoned(stray) {
			continue
		}
		if shift := c.S.ShiftReason(c.S.Instances.Get(id).Offering, c.NowMs); shift != nil {
			c.Again(shift.UntilMs)
		} else if h := c.S.NodeOfInstance(id); h == nil {
			c.Add(&pb.Decision{Kind: &pb.Decision_Terminate{Terminate: &pb.Terminate{ProviderId: id}}})
		} else if h.Spec() == nil && !h.Deleting() && c.idle(h) {
			(&visit{cycle: c, h: h}).taintDisrupted(true)
		}
	}
}

func (c *cycle) abandoned(stray *pb.Stray) bool {
	instance := c.S.Instances.Get(stray.ProviderId)
	if instance == nil || instance.Ending || !c.S.SeesAllMachines() || c.S.Memory.InstancesListedMs < stray.SinceMs+leakedMs {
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
	case !ours || !v.S.SeesAllMachines():
	case h.Deleting() && v.S.Instances.Has(h.ProviderID()):
		v.tearDown()
	case h.Deleting() && (h.Node.Finalizer || h.Node.DeletedMs == 0):
		v.finalize()
	}
}
