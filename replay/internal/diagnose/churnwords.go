package diagnose

import (
	"cmp"
	"fmt"
	"slices"

	"github.com/karp-sh/karp/internal/text/describe"
	"github.com/karp-sh/karp/internal/text/phrase"
)

// wording takes the streak's incident, with any like ones merged into it.
func (s *streak) wording(i *incident) wording {
	nodes := fmt.Sprintf("%d %s nodes in %s", i.nodes, i.types, describe.Duration(i.lastedMs()))
	owners, pool := cmp.Or(i.owners.String(), "its pods"), "NodePool "+i.pool
	avoid := phrase.When(i.types.Only() != "", ", or take "+i.types.Only()+" out of "+pool)
	var w wording
	switch i.kind {
	case ChurnPodsFailed:
		w.summary = fmt.Sprintf("Pods of %s failed on %s, with %s", owners, nodes, i.details)
		w.cause = "Each failure leaves its node empty, so the node is removed, and the next pod gets a new one that is no better" +
			phrase.With(". The same work succeeded on ", s.succeededOn.String())
		w.remedy = fmt.Sprintf("Find out why the pods end with %s%s", i.details, avoid)
	case ChurnCordoned:
		w.summary = fmt.Sprintf("The controller %s cordoned or tainted %s, soon after each joined to run %s", i.details, nodes, owners)
		w.cause = "Pods cannot stay on or come to a closed node, so they get a new one, which is closed in turn"
		w.remedy = fmt.Sprintf("Find out from its logs why %s closes these nodes%s", i.details, avoid)
	case ChurnShortJobs:
		w.summary = fmt.Sprintf("Short runs of %s each got a new node: %s", owners, nodes)
		w.cause = fmt.Sprintf("Nothing fails. On average a node lasts %s for %s of work, and is removed as empty before the next run comes",
			describe.Duration(s.lifeMs), describe.Duration(s.workMs))
		w.remedy = "Set consolidateAfter on " + pool + " to more than the time between runs"
	case ChurnUnused:
		w.summary = fmt.Sprintf("Pods of %s did not use the %s that were launched for them", owners, nodes)
		w.consequence = describe.Count(i.nodes, "node") + " were launched and not used"
		w.cause = "kube-scheduler does not accept these nodes for the pods" + phrase.With(": they carry a taint that the pool does not declare, ", i.details.String())
		w.remedy = phrase.Either(i.details.String() != "", "Declare the taint in the taints or startupTaints of "+pool,
			"Compare a node's real labels and allocatable with what the pods need"+avoid)
	case ChurnDrift:
		w.summary = fmt.Sprintf("%s were replaced as drifted soon after they joined", nodes)
		w.cause = "New nodes do not match " + pool + " or its node class, or one of these keeps changing" + howDrifted(i.details)
		w.remedy = "Stop whatever changes the nodes, the pool or the class" +
			phrase.When(i.by != another, ". Where only the nodes change, karp's churn guard, when it is on, keeps such a node in place of replacing it again")
	case ChurnConsolidated:
		w.summary = fmt.Sprintf("%s were each bought by one consolidation, and soon removed by the next", nodes) +
			phrase.With(": the pool swaps back and forth between ", s.backAndForth())
		w.cause = "Demand in " + pool + " keeps moving, so a saving is taken and does not last"
		w.remedy = i.by.calmer(i.pool)
	case ChurnInterrupted:
		w.summary = fmt.Sprintf("The cloud took back %s, soon after each joined to run %s", nodes, owners)
		w.cause = "Each replacement comes from capacity that is just as scarce"
		w.remedy = "Allow more instance types and zones in " + pool + ", or run this work on demand"
	default:
		w.summary = fmt.Sprintf("Something other than karp deleted %s, while they ran %s", nodes, owners)
		w.cause = "The pods get a new node each time. Kubernetes does not record on an object who deleted it"
		w.remedy = "Look for the deletions in the API server's audit log"
	}
	if s.guard.Text != "" {
		w.cause += ". " + s.guard.Text
	} else if i.by != another && slices.Contains([]Kind{ChurnPodsFailed, ChurnCordoned, ChurnShortJobs, ChurnUnused}, i.kind) {
		w.remedy += ". karp's churn guard, when it is on, ends such a loop by itself"
	}
	return w
}

// backAndForth names two types that replaced each other, or returns "".
func (s *streak) backAndForth() string {
	for _, one := range s.swaps {
		if slices.Contains(s.swaps, swap{one.to, one.from}) {
			return one.from + " and " + one.to
		}
	}
	return ""
}
