package diagnose

import (
	"fmt"

	"github.com/karp-sh/karp/internal/core/eviction"
	"github.com/karp-sh/karp/internal/core/model"
	"github.com/karp-sh/karp/internal/text/describe"
	"github.com/karp-sh/karp/internal/text/phrase"
	pb "github.com/karp-sh/karp/proto"
	"github.com/karp-sh/karp/replay/internal/workloads"
)

// A workload with one replica is down at every move, so only a long time is an incident.
const downMs, downAloneMs = 10 * model.Second, 3 * model.Minute

// byCrashes is the subject of an outage that a moved pod's crash began.
const byCrashes = "crashes"

// outageEnded takes the ledger's report. Only what began with the loss of a node is the autoscaler's business,
// and the crashes of a moved pod if they turn out to be the move's doing.
func (d *doctor) outageEnded(o workloads.Outage) {
	last, controller := o.Last, model.ControllerOf(o.Last.Pod.Template)
	crashed := last.Cause == workloads.Unready && last.Exit != nil && d.replicas.succession[last.Pod.UID] != nil
	if !last.Displaced() && !crashed || last.Claim == "" || controller == "" || o.Ms() < downMs {
		return
	}
	alone := d.replicasOf(controller, last.Pod.Template) <= 1
	found := &incident{
		kind: NoReadyPod, pool: last.Pool, by: d.inCharge(), ongoing: o.Open, longestMs: o.Ms(), feltMs: o.To.TimeMs,
		slight: crashed || alone && o.Ms() < downAloneMs,
	}
	if crashed {
		found.subject = byCrashes
	}
	found.span(o.From.TimeMs, o.To.TimeMs)
	found.concerns(last.Claim)
	found.affects(workload{id: last.Pod.Template.Workload, owner: o.Workload.String()})
	found.victims.add(victim{name: o.Workload.String(), downMs: o.Ms()})
	found.details.Add(last.Words())
	found.cite(o.From.Say("Pod %s, the last ready one of %s, was %s", last.Pod.QualifiedName(), o.Workload, last.Words()))
	if o.Recovered {
		found.cite(o.To.Say("%s has a ready pod again, after %s", o.Workload, describe.Duration(o.Ms())))
	}
	remedy := downtimeRemedy(found.by, last.Cause == workloads.Evicted || last.Removal.Loss == workloads.Removed, alone, d.s.Settings)
	if own := ownRemedy(o); own != "" && !crashed {
		found.subject, remedy = own, own
	}
	found.word = func(i *incident) wording {
		down := i.victims.down()
		return wording{
			summary: fmt.Sprintf("%s%s had no ready pod for %s%s, after nodes of NodePool %s went away", down[0].name,
				phrase.When(len(down) > 1, " and "+describe.Count(len(down)-1, "other workload")), phrase.When(len(down) > 1 || i.repeats > 0, "up to "), describe.Duration(i.longestMs), i.pool),
			cause:  fmt.Sprintf("The last ready pod was %s, before another was ready", i.details),
			remedy: remedy,
		}
	}
	d.report(found)
}

// replicasOf leaves out the pods that another revision of the workload has.
func (d *doctor) replicasOf(controller string, t *pb.PodTemplate) int {
	byOwner, most := map[ownerKey]int{}, 0
	for _, class := range d.s.ClassesOf(controller) {
		owner := ownerOf(class.Template)
		byOwner[owner] += len(class.Unbound)
		for _, p := range class.Bound {
			if p.Movable() {
				byOwner[owner]++
			}
		}
		most = max(most, byOwner[owner])
	}
	if own := byOwner[ownerOf(t)]; own > 0 {
		return own
	}
	return most
}

// ownRemedy is for an outage that more replicas or a PodDisruptionBudget would not have cut short. It is empty for any other.
func ownRemedy(o workloads.Outage) string {
	switch last := o.Last; {
	case chosen(last.Removal) && !eviction.Drains(last.Pod.Template):
		return "Narrow the pods' tolerations, so that they do not tolerate karpenter.sh/disrupted. Such pods are not drained, and go down with their node"
	case last.Removal.Loss == workloads.NodeDown && o.Workload.Kind == model.KindStatefulSet && o.Open:
		return "Delete the dead node's NodeClaim, since a StatefulSet makes no successor while its pod is on that node. " +
			"The feature gate NodeRepair does so by itself, while few of a pool's nodes are unhealthy"
	}
	return ""
}

func downtimeRemedy(by autoscaler, evicted, alone bool, settings *pb.Settings) string {
	switch {
	case !evicted && !alone:
		return "Give the workload a topology spread over " + model.LabelHostname + ". If its pods were on several nodes, spread it over what those had in common, such as a zone"
	case !evicted:
		return "Run two or more replicas, with a topology spread over " + model.LabelHostname + ", so that no one node has them all"
	case alone:
		return by.choose(remedies{
			now:       "run a second replica, with a PodDisruptionBudget that has minAvailable: 1",
			sinceThen: "has --start-before-evict, which has the successor of a Deployment's only pod ready first",
			setting:   phrase.When(!settings.GetStartBeforeEvict(), "Turn on karp's --start-before-evict, which has the successor of a Deployment's only pod ready first"),
		})
	}
	return by.choose(remedies{
		now:       "give each workload of several replicas a PodDisruptionBudget that has minAvailable: 1",
		sinceThen: "evicts a workload's last ready pod only once another is ready, and has --start-before-evict for a Deployment of one replica",
		setting:   phrase.When(settings.GetLastReplicaTimeoutMs() == 0, "Set karp's --last-replica-timeout to more than the pods take to become ready"),
	})
}
