package preflight

import (
	"context"

	"github.com/karp-sh/karp/internal/api"
	"github.com/karp-sh/karp/internal/core/model"
	"github.com/karp-sh/karp/internal/core/state"
	"github.com/karp-sh/karp/internal/text/describe"
	"github.com/karp-sh/karp/internal/text/phrase"
	pb "github.com/karp-sh/karp/proto"
	"github.com/karp-sh/karp/scheduler"
)

// settleMs is how long a claim and its instance may take to show in each other's listings.
const settleMs = 5 * model.Minute

func claimObject(name string) string { return api.KindNodeClaim + " " + name }

// checkNodes names what karp would replace, delete or lose sight of.
func (in *inspection) checkNodes() {
	s := in.state()
	claims, launching := 0, false
	for _, h := range s.Hosts.All() {
		if h.Claim != nil {
			claims, launching = claims+1, launching || h.Claim.ProviderId == ""
			in.checkClaim(h)
		}
	}
	for id := range s.Strays.All() {
		instance := s.Instances.Get(id)
		// The claims were listed first, and one that is launching does not name its instance yet.
		if young := instance.GetLaunchedMs() > in.nowMs-settleMs; instance != nil && !instance.Ending && (!young || !launching && instance.LaunchedMs < in.nowMs) {
			in.add(Error, Nodes, "instance "+state.InstanceID(id), "it has this cluster's tags and no claim, so karp would terminate it")
		}
	}
	for _, d := range in.decisions {
		in.checkRemoval(d)
	}
	in.ran(Nodes, describe.Count(claims, "NodeClaim")+" and "+describe.Count(s.Instances.Len(), "instance")+
		phrase.When(in.podsLeftOut > 0, "; there are too many pods to judge consolidation"))
}

func (in *inspection) checkClaim(h *state.Host) {
	object := claimObject(h.Claim.Name)
	if h.Claim.DeletedMs != 0 {
		in.add(Warning, Nodes, object, "it is being deleted, and karp would carry on with that")
		return
	}
	if drifted := scheduler.Drift(in.engine.State(), h.Claim.Name); len(drifted) > 0 {
		lead := "karp would find it drifted, and replace it: "
		if h.Drifted() {
			lead = "it is marked as drifted, and karp would replace it: "
		}
		in.add(Error, Nodes, object, lead+describe.Reasons(drifted))
	}
	if id := h.Claim.ProviderId; id != "" && !in.state().Instances.Has(id) && (h.Initialized() || h.Claim.CreatedMs < in.nowMs-settleMs) {
		in.add(Error, Nodes, object, "its instance is not among those with the tags of the cluster "+in.ClusterName+
			", so karp could not terminate it, and would delete the claim whenever its node is not Ready")
	}
	if h.Node == nil && h.Registered() {
		in.add(Error, Nodes, object, "its node is gone, so karp would delete it and terminate its instance")
	}
	if !h.Initialized() {
		in.add(Warning, Nodes, object, "it is still starting; hand over when no claim is")
	}
}

func (in *inspection) checkInstanceStatus(ctx context.Context) {
	findings, err := in.provider.InstanceStatus(ctx)
	if err != nil {
		in.add(Warning, AWSRights, "ec2:DescribeInstanceStatus", "karp would not replace instances that fail their checks: "+err.Error())
	}
	for _, finding := range findings {
		if h := in.state().ClaimOfInstance(finding.InstanceId); h != nil && !h.Deleting() {
			in.add(Error, Nodes, claimObject(h.Spec().Name), "karp would replace it, because EC2 reports "+
				phrase.Either(state.IsFailedCheck(finding.Kind), "a failed status check", "a scheduled event")+" for its instance")
		}
	}
}

func (in *inspection) checkRemoval(d *pb.Decision) {
	because := phrase.With(": ", describe.Reasons(d.Reasons))
	if removal := d.GetDeleteClaim(); removal != nil && removal.Move == 0 {
		in.add(Error, Nodes, claimObject(removal.Claim), "karp would delete it at once, because "+describe.Removal(removal.Reason)+because)
	}
	for _, claim := range d.GetStartMove().GetClaims() {
		switch why := d.GetStartMove().Reason; {
		case why == pb.RemovalReason_REMOVAL_REASON_EXPIRED:
			in.add(Error, Nodes, claimObject(claim), "karp would replace it at once, because "+describe.Removal(why))
		case why != pb.RemovalReason_REMOVAL_REASON_DRIFTED && in.podsLeftOut == 0:
			in.add(Warning, Nodes, claimObject(claim), "karp would begin to remove it within its pool's budgets, because "+describe.Removal(why))
		}
	}
}
