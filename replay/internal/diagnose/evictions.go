package diagnose

import (
	"fmt"
	"slices"

	"github.com/karp-sh/karp/internal/core/model"
	"github.com/karp-sh/karp/internal/text/describe"
	pb "github.com/karp-sh/karp/proto"
	"github.com/karp-sh/karp/replay/internal/tell"
)

// A replica is hounded if it loses its node this often within this time.
var hounded = [...]struct {
	times    int
	withinMs int64
}{{3, 5 * model.Minute}, {5, model.Hour}, {8, 12 * model.Hour}}

// displacement is one of the times that a replica lost its node.
type displacement struct {
	at                tell.Mark
	pod, node         string
	claim             string
	words             string
	wasReady, counted bool
}

func (d *doctor) countDisplacement(v, previous *vacancy) {
	if previous != nil {
		v.earlier = previous.earlier[max(0, len(previous.earlier)+1-hounded[len(hounded)-1].times):]
	}
	v.earlier = append(slices.Clip(v.earlier), displacement{at: v.At, pod: v.Pod.QualifiedName(), node: v.Pod.Node, claim: v.Claim, words: v.Words(), wasReady: v.WasReady})
	var run []displacement
	for _, h := range hounded {
		if first := len(v.earlier) - h.times; first >= 0 && v.At.TimeMs <= v.earlier[first].at.TimeMs+h.withinMs {
			run = v.earlier[first:]
		}
	}
	if run == nil {
		return
	}
	reason := v.Removal.Reason
	found, name := d.group(RepeatedEvictions, v.Pool, ""), v.Pod.Workload.String()
	found.owners.Add(name)
	found.span(run[0].at.TimeMs, v.At.TimeMs)
	for n := range run {
		if one := &run[n]; !one.counted {
			one.counted = true
			found.evictions++
			found.victims.add(victim{name: name, evictions: 1})
			found.concerns(one.claim)
			found.details.Add(one.words)
			found.cite(one.at.Say("Pod %s on node %s was %s", one.pod, one.node, one.words))
		}
	}
	// In a large workload, some replica is bound to be unlucky once. It should still get to serve in between.
	served := !slices.ContainsFunc(run, func(one displacement) bool { return !one.wasReady })
	found.slight = found.evictions <= hounded[0].times && served && d.replicasOf(model.ControllerOf(v.Pod.Template), v.Pod.Template) > hounded[0].times
	if len(run) < found.cases || len(run) == found.cases && v.At.TimeMs-run[0].at.TimeMs >= found.longestMs {
		return
	}
	// The worst replica gives the words.
	found.cases, found.longestMs = len(run), v.At.TimeMs-run[0].at.TimeMs
	worst := fmt.Sprintf("one replica of %s %d times in %s", name, found.cases, describe.Duration(found.longestMs))
	found.word = func(i *incident) wording {
		return wording{
			summary:     fmt.Sprintf("The same replicas of %s were evicted again and again: %s", i.owners, worst),
			cause:       fmt.Sprintf("Each time, the pod's successor landed on a node of NodePool %s that was soon to go too. The pods were %s", i.pool, i.details),
			remedy:      removalRemedy(i.by, reason, i.pool),
			consequence: "the same replicas were evicted again and again, " + worst,
		}
	}
}

// removalRemedy says how to have fewer nodes go for a reason.
func removalRemedy(by autoscaler, reason pb.RemovalReason, pool string) string {
	switch reason {
	case pb.RemovalReason_REMOVAL_REASON_UNDERUTILIZED:
		return by.calmer(pool)
	case pb.RemovalReason_REMOVAL_REASON_DRIFTED:
		return by.choose(remedies{
			now:       "change NodePool " + pool + " and its node class less often, and pin the image in amiSelectorTerms",
			sinceThen: "steers pods away from the nodes that a roll is yet to replace",
		})
	case pb.RemovalReason_REMOVAL_REASON_EXPIRED:
		return "Raise the expireAfter of NodePool " + pool
	case pb.RemovalReason_REMOVAL_REASON_INTERRUPTED:
		return "Allow more instance types and zones in NodePool " + pool + ", or run this work on demand"
	default:
		return "Explain the nodes to see what removed them. Deletions by others are in the API server's audit log"
	}
}
