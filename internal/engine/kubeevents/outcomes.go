package kubeevents

import (
	"slices"

	"github.com/karp-sh/karp/internal/text/describe"
	"github.com/karp-sh/karp/internal/text/phrase"
	pb "github.com/karp-sh/karp/proto"
)

func (a author) outcome(outcome *pb.Outcome) {
	switch kind := a.Intents.Get(outcome.Intent).GetDecision().GetKind().(type) {
	case *pb.Decision_CreateClaim:
		if outcome.Error != "" {
			a.post(warning("FailedCreate"), "", a.describeEvent, a.pool(kind.CreateClaim.Claim.GetPool())...)
		} else {
			a.replacing(normal("DisruptionLaunching"), "launching to replace ", kind.CreateClaim.Claim.GetName())
		}
	case *pb.Decision_Launch:
		a.launched(kind.Launch, outcome)
	case *pb.Decision_Evict:
		a.evicted(kind.Evict, outcome)
	case *pb.Decision_Terminate:
		if outcome.Error != "" {
			a.post(warning("FailedTermination"), "", a.describeEvent, a.hosts(kind.Terminate.Claim)...)
		}
	}
}

func (a author) launched(launch *pb.Launch, outcome *pb.Outcome) {
	served := min(len(outcome.Instances), len(launch.Claims))
	for _, claim := range launch.Claims[:served] {
		a.replacing(normal("DisruptionWaitingReadiness"), "must become ready before it replaces ", claim)
	}
	switch unserved := a.hosts(launch.Claims[served:]...); {
	case len(outcome.Shortages) > 0:
		a.post(warning("InsufficientCapacityError"), "", a.describeEvent, unserved...)
	case outcome.Error != "":
		a.post(warning("FailedLaunch"), "", a.describeEvent, unserved...)
	}
}

// replacing posts about a claim if it is a move's replacement.
func (a author) replacing(t topic, lead, claim string) {
	for _, move := range a.Moves.All() {
		if plan := move.Plan; slices.Contains(plan.Replacements, claim) {
			word := func() string { return lead + describe.List(plan.Claims) + " (" + describe.Word(plan.Reason) + ")" }
			a.post(t, "", word, a.hosts(claim)...)
		}
	}
}

func (a author) evicted(evict *pb.Evict, outcome *pb.Outcome) {
	var pods []Object
	for _, pod := range evict.Pods {
		if !slices.ContainsFunc(outcome.Refusals, func(refusal *pb.EvictionRefusal) bool { return refusal.Pod == pod.Id }) {
			pods = append(pods, podObject(pod))
		}
	}
	h := a.HostOfNode(evict.Node)
	if len(outcome.Refusals) > 0 {
		a.post(warning("FailedDraining"), "", a.describeEvent, claimAndNode(h)...)
	}
	t, message := normal("Evicted"), "evicted from node "+describe.Clean(evict.Node)
	if evict.ForceGraceMs != nil {
		t, message = normal("Disrupted"), "deleted with "+describe.Duration(*evict.ForceGraceMs)+" of grace, as "+
			phrase.Either(h != nil && h.FailedCheck() != nil, "its node's instance fails a status check", "its node's terminationGracePeriod is running out")
	} else if h != nil && h.Memory.Removal != pb.RemovalReason_REMOVAL_REASON_UNSPECIFIED {
		message += ", which goes because " + describe.Removal(h.Memory.Removal)
	}
	a.post(t, "", func() string { return message }, pods...)
}

func (a author) interruption(notice *pb.Interruption) {
	var t topic
	switch notice.Kind {
	case pb.Interruption_KIND_SPOT_WARNING:
		t = warning("SpotInterrupted")
	case pb.Interruption_KIND_REBALANCE_ADVICE:
		t = normal("SpotRebalanceRecommendation")
	case pb.Interruption_KIND_STOPPING:
		t = warning("InstanceStopping")
	case pb.Interruption_KIND_TERMINATING:
		t = warning("InstanceTerminating")
	default:
		t = warning("InstanceUnhealthy")
	}
	a.post(t, "", a.describeEvent, claimAndNode(a.ClaimOfInstance(notice.InstanceId))...)
}
