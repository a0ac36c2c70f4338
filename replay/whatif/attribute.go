package whatif

import (
	"cmp"
	"math"
	"slices"
	"strings"

	"github.com/karp-sh/karp/internal/core/model"
	"github.com/karp-sh/karp/internal/core/state"
	"github.com/karp-sh/karp/internal/sim"
	"github.com/karp-sh/karp/internal/text/describe"
	"github.com/karp-sh/karp/internal/text/phrase"
	"github.com/karp-sh/karp/internal/text/units"
	pb "github.com/karp-sh/karp/proto"
	"github.com/karp-sh/karp/replay/internal/fork"
	"github.com/karp-sh/karp/replay/internal/tell"
)

const hoursPerMonth = 730

// attribution tells what an edit causes from the two runs.
type attribution struct {
	*Forecast
	without, with *run
	// caused says of each node at the start, by name, whether what befalls it is the edit's doing.
	caused    map[string]bool
	obstacles model.Table[holdKey, *Obstacle]
	// swapped has the claims that one run consolidates where the other takes their like.
	swapped map[string]bool
}

func newForecast(f *fork.Fork, compared *fork.Comparison, without, with *run) *Forecast {
	a := &attribution{without: without, with: with, caused: map[string]bool{}, Forecast: &Forecast{
		Start: tell.Time(f.Span.StartMs), Settled: with.settled, Without: without.outcome(), With: with.outcome(),
		Changes: []Change{}, Replaced: []Node{}, Blocked: []Node{}, Anyway: []Node{}, Spared: []Node{},
		Evicted: []Eviction{}, Obstacles: []Obstacle{}, Pending: []Pending{},
	}}
	for _, d := range compared.Differences {
		a.Changes = append(a.Changes, Change{d.Subject, d.Added, append([]string{}, d.Fields...)})
	}
	a.findSwaps(f.State())
	for _, h := range f.State().Hosts.All() {
		if paidFor(h) {
			a.NodesNow++
			a.addNode(h)
		}
	}
	a.MonthlyCostNow, a.MonthlyCostBefore, a.MonthlyCostAfter = monthly(priceOf(f.State())), a.Without.MonthlyCost, a.With.MonthlyCost
	a.MonthlyCostIncrease = cents(a.MonthlyCostAfter - a.MonthlyCostBefore)
	a.NodesReplaced, a.NodesBlocked = len(a.Replaced), len(a.Blocked)
	slices.SortStableFunc(a.Replaced, func(x, y Node) int { return cmp.Compare(x.Seconds, y.Seconds) })
	if len(a.Replaced) > 0 {
		a.Seconds = a.Replaced[len(a.Replaced)-1].Seconds
	} else if with.firstLullMs != without.firstLullMs {
		a.Seconds = with.seconds(with.firstLullMs)
	}
	for _, o := range a.obstacles.All() {
		a.Obstacles = append(a.Obstacles, *o)
	}
	slices.SortStableFunc(a.Obstacles, func(x, y Obstacle) int { return cmp.Compare(y.Seconds, x.Seconds) })
	a.addEvictions()
	a.addPending()
	return a.Forecast
}

func paidFor(h *state.Host) bool { return h.Claim.GetProviderId() != "" && h.Memory.TerminatedMs == 0 }

// priceOf goes by karp's prices and not the simulated cloud's, so that overlays count.
func priceOf(s *state.State) (micros int64) {
	for _, h := range s.Hosts.All() {
		if paidFor(h) {
			micros += s.Price(h)
		}
	}
	return micros
}

func monthly(priceMicros int64) float64 { return cents(units.Dollars(priceMicros * hoursPerMonth)) }

func cents(dollars float64) float64 { return math.Round(dollars*100) / 100 }

func (r *run) seconds(ms int64) int64 { return (ms - r.fork.Span.StartMs) / model.Second }

func (r *run) outcome() Outcome {
	result := r.result
	o := Outcome{
		Launches: len(result.Launches), LaunchesByType: map[string]int{}, Removals: len(result.Terminations), Evictions: len(result.Evictions),
		LongestWaitSeconds: int64(result.LongestWait().Seconds()), Seconds: r.seconds(r.activeMs), Settled: r.settled,
		Nodes: result.Fleet[len(result.Fleet)-1].Instances, MonthlyCost: monthly(priceOf(r.end)),
	}
	for _, instance := range result.Launches {
		o.LaunchesByType[instance.Offering.InstanceType]++
	}
	for _, pending := range r.pending().All() {
		o.PendingPods += pending.Pods
	}
	return o
}

// findSwaps goes by pool and instance type. Which of like nodes a consolidation takes is chance.
func (a *attribution) findSwaps(s *state.State) {
	type kind struct {
		pool, instanceType string
		withEdit           bool
	}
	unmatched := map[kind][]string{}
	a.swapped = map[string]bool{}
	for _, h := range s.Hosts.All() {
		claim := h.Claim.GetName()
		with, without := a.with.courses[claim], a.without.courses[claim]
		if with == nil || (with.goneMs == 0) == (without.goneMs == 0) || !isSaving(cmp.Or(with.reason, without.reason)) || len(a.with.drifts[claim].After) > 0 {
			continue
		}
		own := kind{h.Pool, h.Offering.GetInstanceType(), with.goneMs != 0}
		other := kind{own.pool, own.instanceType, !own.withEdit}
		if likes := unmatched[other]; len(likes) > 0 {
			a.swapped[claim], a.swapped[likes[0]], unmatched[other] = true, true, likes[1:]
		} else {
			unmatched[own] = append(unmatched[own], claim)
		}
	}
}

// addNode puts a node that only the edit drifts down to the edit, even if it would have been consolidated some time.
func (a *attribution) addNode(h *state.Host) {
	claim := h.Claim.Name
	with, without := a.with.courses[claim], a.without.courses[claim]
	goes, wouldGo := with.goneMs != 0, without.goneMs != 0
	stuck, wouldStick := isDue(a.with.end.HostOfClaim(claim)), isDue(a.without.end.HostOfClaim(claim))
	node := a.with.nodeOf(h)
	a.caused[node.Name] = false
	switch {
	case a.swapped[claim]:
		if goes {
			a.Anyway = append(a.Anyway, node)
		}
	case goes && (!wouldGo || a.with.drifts[claim].Caused() && with.reason != without.reason):
		a.Replaced, a.caused[node.Name] = append(a.Replaced, node), true
		for _, pod := range with.undrained {
			pod.Seconds = node.Seconds
			a.Evicted = append(a.Evicted, pod)
		}
	case stuck && !wouldStick:
		a.Blocked, a.caused[node.Name] = append(a.Blocked, node), true
	case goes || stuck:
		a.Anyway = append(a.Anyway, a.without.nodeOf(h))
	case wouldGo || wouldStick:
		a.Spared = append(a.Spared, a.without.nodeOf(h))
	}
	if !a.caused[node.Name] {
		return
	}
	for key, held := range with.holds.All() {
		if !held.notable() {
			continue
		}
		o := a.obstacles.Get(key)
		if o == nil || held.lasts() && !o.Lasting {
			o = &Obstacle{Kind: held.kind(), Text: held.text(a.with.end.Pools.Get(h.Pool)), Lasting: held.lasts()}
			a.obstacles.Put(key, o)
		}
		if held.lasts() == o.Lasting {
			o.Nodes, o.Seconds = o.Nodes+1, max(o.Seconds, held.totalMs/model.Second)
		}
	}
}

// nodeOf takes a recorded host. Its drift is worded from the record, which has the real images and subnets.
func (r *run) nodeOf(h *state.Host) Node {
	c, drifted := r.courses[h.Claim.Name], r.drifts[h.Claim.Name].After
	node := Node{Name: cmp.Or(h.Node.GetName(), h.Claim.Name), Claim: h.Claim.Name, NodePool: h.Pool, InstanceType: h.Offering.GetInstanceType(), Fields: []string{}}
	reason, causes := cmp.Or(h.Memory.Removal, c.reason), c.causes
	switch {
	case len(drifted) > 0 && !h.Deleting():
		reason, causes = pb.RemovalReason_REMOVAL_REASON_DRIFTED, drifted
		node.Fields = slices.DeleteFunc(slices.Compact(phrase.Each(drifted, driftedField)), func(field string) bool { return field == "" })
	case reason == pb.RemovalReason_REMOVAL_REASON_UNSPECIFIED && len(causes) > 0:
		if reason = pb.RemovalReason_REMOVAL_REASON_MAKING_ROOM; causes[0].Code == pb.Reason_CODE_EXPIRED {
			reason = pb.RemovalReason_REMOVAL_REASON_EXPIRED
		}
	}
	node.Reason, node.Why = strings.ReplaceAll(describe.Word(reason), " ", "-"), cmp.Or(describe.Reasons(causes), describe.Removal(reason))
	if reason == pb.RemovalReason_REMOVAL_REASON_UNSPECIFIED {
		node.Reason, node.Why = "not-recorded", "it is being deleted already"
	}
	if c.goneMs != 0 {
		node.Seconds = r.seconds(c.goneMs)
	}
	for _, held := range c.holds.All() {
		if held.lasts() {
			node.BlockedBy = append(node.BlockedBy, held.text(r.end.Pools.Get(h.Pool)))
		}
	}
	return node
}

func driftedField(reason *pb.Reason) string {
	switch reason.Code {
	case pb.Reason_CODE_REQUIREMENT_DRIFT:
		return "spec.template.spec.requirements"
	case pb.Reason_CODE_IMAGE_DRIFT:
		return "spec.amiSelectorTerms"
	case pb.Reason_CODE_SUBNET_DRIFT:
		return "spec.subnetSelectorTerms"
	case pb.Reason_CODE_SECURITY_GROUP_DRIFT:
		return "spec.securityGroupSelectorTerms"
	case pb.Reason_CODE_RESERVATION_DRIFT:
		return "spec.capacityReservationSelectorTerms"
	case pb.Reason_CODE_PLACEMENT_GROUP_DRIFT:
		return "spec.placementGroupSelector"
	case pb.Reason_CODE_POOL_DRIFT, pb.Reason_CODE_CLASS_DRIFT:
		return reason.Subject
	default:
		return ""
	}
}

// addEvictions takes those from the edit's nodes. Nodes that a run launched have no like in the other, so
// of the evictions from them it takes as many as the edit adds.
func (a *attribution) addEvictions() {
	fromNewNode := func(e sim.Eviction) bool { _, known := a.caused[e.Node]; return !known }
	anyway := 0
	for _, e := range a.without.result.Evictions {
		if fromNewNode(e) {
			anyway++
		}
	}
	for _, e := range a.with.result.Evictions {
		if fromNewNode(e) {
			anyway--
		}
		if a.caused[e.Node] || fromNewNode(e) && anyway < 0 {
			pod := e.Pod.Namespace + "/" + e.Pod.Name
			a.Evicted = append(a.Evicted, Eviction{Pod: pod, Workload: cmp.Or(a.with.workloads[e.Pod], "Pod "+pod), Node: e.Node, Seconds: int64(e.At.Seconds()), Forced: e.Forced})
		}
	}
	slices.SortStableFunc(a.Evicted, func(x, y Eviction) int { return cmp.Compare(x.Seconds, y.Seconds) })
	a.Evictions = len(a.Evicted)
}

// pending returns the pods that have no node at the end, by workload.
func (r *run) pending() *model.Table[string, *Pending] {
	var all model.Table[string, *Pending]
	for _, p := range r.end.Pods.All() {
		if p.Phase != pb.PodPhase_POD_PHASE_UNSCHEDULABLE || p.DeadlineMs != 0 {
			continue
		}
		workload := r.workloadOf(p)
		if !all.Has(workload) {
			why := phrase.Either(p.Class.DaemonOrMirror, "its node has no room for it", "its node has not come yet")
			if refusal := r.end.Refusals.Get(p.Class.Template.Id); refusal != nil {
				why = describe.Refusal(model.Decisive(refusal.Reasons))
			}
			all.Put(workload, &Pending{Workload: workload, Why: why})
		}
		all.Get(workload).Pods++
	}
	return &all
}

func (a *attribution) addPending() {
	anyway := a.without.pending()
	for workload, pending := range a.with.pending().All() {
		if pending.Pods -= cmp.Or(anyway.Get(workload), &Pending{}).Pods; pending.Pods > 0 {
			a.Pending, a.PodsPending = append(a.Pending, *pending), a.PodsPending+pending.Pods
		}
	}
}
