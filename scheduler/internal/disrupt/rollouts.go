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
	for _, p := range h.Pods() {
		name, deployed := strings.CutPrefix(p.Class.Controller, model.KindDeployment+" ")
		if !deployed {
			continue
		}
		until, known := r.rollouts[name]
		if !known {
			until = stallMs(r.S.ClassesOf(p.Class.Controller))
			r.rollouts[name] = until
		}
		if until > r.NowMs {
			return &pb.Reason{Code: pb.Reason_CODE_ROLLOUT, Subject: name, UntilMs: until}
		}
	}
	return nil
}

// stallMs returns when a Deployment's rollout counts as stalled, or 0 if all its pods are of one ReplicaSet.
func stallMs(classes []*state.PodClass) int64 {
	if len(classes) < 2 {
		return 0
	}
	classes = slices.DeleteFunc(slices.Clone(classes), func(c *state.PodClass) bool { return len(c.Bound)+len(c.Unbound) == 0 })
	if !slices.ContainsFunc(classes, func(c *state.PodClass) bool { return c.Template.Owner.Name != classes[0].Template.Owner.Name }) {
		return 0
	}
	var progressMs int64
	newest := classes[len(classes)-1]
	for _, p := range slices.Concat(newest.Bound, newest.Unbound) {
		progressMs = max(progressMs, p.CreatedMs)
	}
	return progressMs + stalledRolloutMs
}
