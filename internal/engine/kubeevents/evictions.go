package kubeevents

import (
	"slices"

	"github.com/karp-sh/karp/internal/core/model"
	"github.com/karp-sh/karp/internal/core/state"
	"github.com/karp-sh/karp/internal/text/describe"
	"github.com/karp-sh/karp/internal/text/phrase"
	pb "github.com/karp-sh/karp/proto"
)

// ownerOf returns what a pod's team would describe, or the zero Object. A daemon goes with every node, which is no news.
func ownerOf(t *pb.PodTemplate) Object {
	owner := Object{OwnerKind: t.GetOwner().GetKind(), Namespace: t.Namespace, Name: t.GetOwner().GetName()}
	switch owner.OwnerKind {
	case model.KindReplicaSet:
		if name := model.DeploymentOf(t); name != "" {
			owner.OwnerKind, owner.Name = model.KindDeployment, name
		}
	case model.KindStatefulSet:
	case model.KindJob:
		owner.UID = model.Labels(t.Labels).Value("batch.kubernetes.io/controller-uid")
	default:
		return Object{}
	}
	return owner
}

// evicting notes the owners now, since a pod may be gone by the time of the outcome.
func (a author) evicting(evict *pb.Evict) {
	owners := make([]Object, len(evict.Pods))
	for i, pod := range evict.Pods {
		if p := a.Pods.Get(pod.Id); p != nil {
			owners[i] = ownerOf(p.Class.Template)
		}
	}
	a.board.evicting[a.event.Seq] = owners
}

func (a author) evicted(evict *pb.Evict, outcome *pb.Outcome) {
	h, owners := a.HostOfNode(evict.Node), a.board.evicting[outcome.Intent]
	delete(a.board.evicting, outcome.Intent)
	if len(outcome.Refusals) > 0 {
		a.post(warning("FailedDraining"), "", a.describeEvent, claimAndNode(h)...)
	} else if outcome.Error != "" {
		return // Nothing was asked of the API server.
	}
	var pods []Object
	var byOwner model.Table[Object, []string]
	for i, pod := range evict.Pods {
		if slices.ContainsFunc(outcome.Refusals, func(refusal *pb.EvictionRefusal) bool { return refusal.Pod == pod.Id }) {
			continue
		}
		if pods = append(pods, podObject(pod)); i < len(owners) && owners[i] != (Object{}) {
			byOwner.Put(owners[i], append(byOwner.Get(owners[i]), pod.Name))
		}
	}
	t, cause, deed, grace := normal("Evicted"), whyNodeGoes(evict, h), ", so karp evicted ", ""
	if evict.ForceGraceMs != nil {
		t, deed, grace = normal("Disrupted"), ", so karp deleted ", " with "+describe.Duration(*evict.ForceGraceMs)+" of grace"
	}
	node := "node " + describe.Clean(evict.Node)
	a.post(t, "", func() string { return node + cause + deed + "the pod" + grace }, pods...)
	for owner, names := range byOwner.All() {
		word := func() string {
			return node + cause + deed + phrase.Either(len(names) == 1, "pod ", describe.Count(len(names), "pod")+": ") + describe.List(names) + grace
		}
		a.post(t.every(model.Minute), cause, word, owner)
	}
}

// whyNodeGoes follows the node's name.
func whyNodeGoes(evict *pb.Evict, h *state.Host) string {
	switch {
	case evict.ForceGraceMs != nil && h != nil && h.FailedCheck() != nil:
		return " fails a status check of its instance"
	case evict.ForceGraceMs != nil:
		return " is at the end of its terminationGracePeriod"
	case h == nil:
		return " is being removed"
	case h.Memory.Removal == pb.RemovalReason_REMOVAL_REASON_UNSPECIFIED:
		// Also after a failover, when the reason is in another log.
		return " is being deleted" + phrase.When(h.Drifted(), " and has drifted")
	}
	return " goes because " + describe.Removal(h.Memory.Removal)
}
