package diagnose

import (
	"fmt"

	"github.com/karp-sh/karp/internal/core/model"
	"github.com/karp-sh/karp/internal/core/state"
	"github.com/karp-sh/karp/internal/text/describe"
	"github.com/karp-sh/karp/internal/text/phrase"
	pb "github.com/karp-sh/karp/proto"
	"github.com/karp-sh/karp/replay/internal/tell"
)

// checkSuccessor notes a pod that keeps exiting where its predecessor, of the same revision, did well.
// What follows the removal of a drifted node is the roll's.
func (d *doctor) checkSuccessor(p *state.Pod) {
	v := d.replicas.succession[p.UID]
	if v == nil || !v.healthy || p.Serving() || p.Host() == nil || p.Exit.GetRestarts() < state.CrashLoop || d.now.TimeMs > v.At.TimeMs+successorMs {
		return
	}
	l := d.lifeOfNode(p.Node)
	if l == nil || v.Removal.Reason == pb.RemovalReason_REMOVAL_REASON_DRIFTED || d.rolls.Get(l.pool).follows(p) {
		return
	}
	v.healthy = false // So that the pod counts once.
	found := d.group(CrashAfterMove, v.Pool, "")
	found.pods++
	found.blame(l)
	found.affects(workload{id: p.Class.Template.Workload, owner: v.Pod.Workload.String()})
	found.details.Add(tell.Exit(p.Exit))
	found.span(v.At.TimeMs, d.now.TimeMs)
	found.cite(v.At.Say("Healthy pod %s on node %s was %s", v.Pod.QualifiedName(), v.Pod.Node, v.Words()),
		d.now.Say("Its successor %s keeps exiting on %s (%s) with %s", p.QualifiedName(), l.name(), l.offering.GetInstanceType(), tell.Exit(p.Exit)))
	d.crashing.Put(p.UID, crashingPod{p.ID, found})

	how, key, before, after := v.Words(), "", "", ""
	for _, label := range []string{model.LabelArch, model.LabelFamily, model.LabelInstanceType, model.LabelZone} {
		if key == "" && v.labels.Value(label) != "" && v.labels.Value(label) != p.Host().Labels.Value(label) {
			key, before, after = label, v.labels.Value(label), p.Host().Labels.Value(label)
		}
	}
	found.word = func(i *incident) wording {
		return wording{
			summary:   fmt.Sprintf("Pods of %s that were healthy were moved, and kept crashing on %s", i.owners, i.types),
			cause:     fmt.Sprintf("The pods were %s, and their successors end with %s", how, i.details) + phrase.When(key != "", fmt.Sprintf(". The old node had %s=%s, and the new one %s", key, before, after)),
			otherLoss: describe.Count(i.pods, "pod") + " kept crashing",
			remedy: phrase.Either(key != "", fmt.Sprintf("Give the pods a nodeSelector for %s=%s, or mend them to run on %s", key, before, after),
				"Read the pods' logs. The nodes are alike, so look for what a pod needs only when it starts, such as an image, a secret or another service"),
		}
	}
}

type crashingPod struct {
	id    uint64
	found *incident
}

// followCrashes lets an incident last for as long as its pods crash.
func (d *doctor) followCrashes(last bool) {
	for uid, c := range d.crashing.All() {
		switch p := d.s.Pods.Get(c.id); {
		case p == nil || p.UID != uid || p.Finished() || p.DeadlineMs != 0:
			d.crashing.Delete(uid)
		case !p.Serving():
			c.found.span(d.now.TimeMs, d.now.TimeMs)
			c.found.ongoing = last
		}
	}
}
