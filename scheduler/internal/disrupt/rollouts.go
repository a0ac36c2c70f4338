package disrupt

import (
	"slices"
	"strings"

	"github.com/karp-sh/karp/internal/core/model"
	"github.com/karp-sh/karp/internal/core/state"
	pb "github.com/karp-sh/karp/proto"
)

// stalledRolloutMs is the default progress deadline of a Deployment.
const stalledRolloutMs = 10 * model.Minute

// rollout returns why a host's pods are left alone while their Deployment replaces them anyway, or nil.
func (r *review) rollout(h *state.Host) *pb.Reason {
	if r.rollouts == nil {
		r.rollouts = rolloutsOf(r.S)
	}
	for _, p := range h.Pods() {
		if until := r.rollouts[p.Class]; until > r.NowMs {
			return &pb.Reason{Code: pb.Reason_CODE_ROLLOUT, Subject: deploymentOf(p.Class), UntilMs: until}
		}
	}
	return nil
}

// rolloutsOf finds the Deployments that have pods of two ReplicaSets, and gives their classes the time at
// which the rollout counts as stalled.
func rolloutsOf(s *state.State) map[*state.PodClass]int64 {
	var deployments model.Table[string, []*state.PodClass]
	for _, class := range s.PodClasses.All() {
		if name := deploymentOf(class); name != "" && len(class.Bound)+len(class.Unbound) > 0 {
			deployments.Put(name, append(deployments.Get(name), class))
		}
	}
	until := map[*state.PodClass]int64{}
	for _, classes := range deployments.All() {
		if !slices.ContainsFunc(classes, func(c *state.PodClass) bool { return c.Template.Owner.Name != classes[0].Template.Owner.Name }) {
			continue
		}
		var progressMs int64
		newest := classes[len(classes)-1]
		for _, p := range slices.Concat(newest.Bound, newest.Unbound) {
			progressMs = max(progressMs, p.CreatedMs)
		}
		for _, class := range classes {
			until[class] = progressMs + stalledRolloutMs
		}
	}
	return until
}

// deploymentOf returns `namespace/name`, or "". A Deployment names its ReplicaSets after itself and the hash in their pods' label.
func deploymentOf(class *state.PodClass) string {
	t := class.Template
	if t.Owner.GetKind() != "ReplicaSet" {
		return ""
	}
	name, found := strings.CutSuffix(t.Owner.Name, "-"+model.Labels(t.Labels).Value("pod-template-hash"))
	if !found {
		return ""
	}
	return t.Namespace + "/" + name
}
