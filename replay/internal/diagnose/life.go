package diagnose

import (
	"cmp"
	"slices"

	"github.com/karp-sh/karp/internal/core/model"
	"github.com/karp-sh/karp/internal/core/state"
	"github.com/karp-sh/karp/internal/text/describe"
	"github.com/karp-sh/karp/internal/text/phrase"
	pb "github.com/karp-sh/karp/proto"
	"github.com/karp-sh/karp/replay/internal/tell"
	"github.com/karp-sh/karp/replay/internal/workloads"
)

const (
	// youthMs is how long after joining a node can still be said to have gone bad, or gone early.
	youthMs = 30 * model.Minute
	// workloadsKept bounds the workloads that one claim is taken to be for.
	workloadsKept = 4
)

// workload is what the successive Jobs or revisions of one template share, and the name of one of them.
type workload struct {
	id, template uint64
	owner        string
}

func workloadOf(c *state.PodClass) workload {
	return workload{c.Template.Workload, c.Template.Id, c.Owner()}
}

// life is what has been seen of one claim and its node.
type life struct {
	claim, node, pool, nodeClass string
	offering                     *pb.Offering
	// standing is true if it may be there for a static pool or a buffer, and not for pods.
	standing bool
	bill
	// chargedMicros is the part of its cost that incidents have claimed.
	chargedMicros                     int64
	atFirstPod, atLastEnd, atDeletion stage
	// whole is true if the log shows it from before it could run a pod.
	whole bool
	// foreign is true if karp only watched it.
	foreign     bool
	replacement bool
	// consolidation is true if a consolidation bought it.
	consolidation bool
	// replaced is the type of a node that it was bought in place of.
	replaced string
	// demand is what it was launched for.
	demand []workload

	born, joined, leaving, deleted tell.Mark
	// unready is when its node last stopped being Ready.
	unready                     tell.Mark
	launchedMs, readyMs, goneMs int64
	removal                     pb.RemovalReason
	leftPods                    int
	launchFailure               string

	// These count the pods that are neither daemons nor mirrors.
	bound, succeeded, failed int
	firstBoundMs, lastEndMs  int64
	waitedMs                 int64
	// ran is the workload that failed on it or, failing that, the first that it ran.
	ran     workload
	exit    *pb.ContainerExit
	outcome tell.Line

	cordon     cordon
	drift      drift
	passedOver tell.Line
	start      holdUp
	drain      holdUp
	// lastLeft is the latest end of one of its pods.
	lastLeft tell.Mark
	idle     *idleness
	absences []*absence
	detour   detour
	// needless is true if enough claims were on their way when it was made.
	needless bool
	// calledOff counts its own removals that were. abandoned is set if it was to replace a node that then stayed.
	calledOff  int
	abandoned  *incident
	surcharges []*surcharge
}

// cordon is someone else's closing of a node.
type cordon struct {
	tell.Mark
	by, taint string
}

func (l *life) name() string {
	return phrase.Either(l.node == "", "claim "+l.claim, "node "+l.node)
}

// settled is true of a node in ordinary service, which needs no look between events.
func (l *life) settled(nowMs int64) bool {
	return l.readyMs != 0 && !l.deleted.Set() && (l.bound > 0 || nowMs > l.readyMs+youthMs)
}

func (l *life) birth() tell.Line {
	owners := phrase.Each(l.demand, func(w workload) string { return w.owner })
	if !l.whole {
		return l.born.Say("Claim %s is there already", l.claim)
	}
	return l.born.Say("%s made claim %s%s%s", phrase.Either(l.foreign, "Another autoscaler", "karp"), l.claim,
		phrase.When(l.offering != nil, " ("+describe.Offering(l.offering)+")"), phrase.With(" for ", describe.List(owners)))
}

// findLives catches up with the claims that came and went while karp was not looking.
func (d *doctor) findLives() {
	for claim, l := range d.lives.All() {
		if d.s.HostOfClaim(claim) == nil {
			d.end(l)
		}
	}
	d.catchingUp = true
	for _, h := range d.s.Hosts.All() {
		d.observe(h)
	}
	d.catchingUp = false
}

// begin takes the decision that made the claim, or nil if there is none.
func (d *doctor) begin(h *state.Host, decision *pb.Decision) {
	spec, move := h.Spec(), decision.GetCreateClaim().GetMove()
	l := &life{
		claim: spec.Name, pool: spec.Pool, nodeClass: spec.NodeClass, born: d.now, whole: h.NonDaemonPods() == 0 && (!d.catchingUp || !h.Initialized()), bound: h.NonDaemonPods(),
		foreign: decision == nil && d.s.Epoch.GetRole() == pb.Epoch_ROLE_SHADOW, replacement: move != 0,
		consolidation: d.s.Moves.Get(move).GetPlan().GetReason() == pb.RemovalReason_REMOVAL_REASON_UNDERUTILIZED,
	}
	l.standing = d.isStatic(l.pool) || h.HoldsBuffer() || l.foreign && d.s.Buffers.Len() > 0
	d.lives.Put(l.claim, l)
	if decision != nil {
		l.detour = d.detourOf(spec, decision.Reasons)
	}
	if started := d.moves.started[move]; started != nil {
		started.bought, l.replaced = append(started.bought, l), started.instanceType
	}
	for _, reserved := range spec.Reserved {
		if class := d.s.PodClasses.Get(reserved.Template); class != nil && len(l.demand) < workloadsKept {
			l.demand = append(l.demand, workloadOf(class))
		}
	}
	if l.whole && len(l.demand) == 0 && (!l.standing || l.foreign && !d.isStatic(l.pool)) {
		classes := slices.DeleteFunc(d.s.Demand.Values(), func(c *state.PodClass) bool { return !d.mayUse(c, h) })
		slices.SortFunc(classes, state.ByOrder)
		for _, class := range classes[:min(len(classes), workloadsKept)] {
			l.demand = append(l.demand, workloadOf(class))
		}
	}
	d.observe(h)
	if l.whole {
		d.joinWave(l, h)
		d.launchedUnderFlaws(l, spec)
	}
}

func (d *doctor) isStatic(pool string) bool {
	return d.s.Pools.Has(pool) && d.s.Pools.Get(pool).Replicas != nil
}

// mayUse is false for pods that a host is plainly not meant for.
func (d *doctor) mayUse(c *state.PodClass, h *state.Host) bool {
	if model.Repels(h.Spec().Taints, c.Template.Tolerations, false) != nil {
		return false
	}
	for _, label := range c.Template.NodeSelector {
		if value, known := h.Labels.Get(label.Key); known && value != label.Value {
			return false
		}
	}
	refusal := d.s.Refusals.Get(c.Template.Id)
	return refusal == nil || d.s.Refused(c.Template.Id) < c.Waiting() || scarcity(refusal.Reasons) != nil || slices.ContainsFunc(refusal.Reasons, unusablePool)
}

func (d *doctor) observe(h *state.Host) {
	if h == nil || h.Spec() == nil {
		return
	}
	l := d.lives.Get(h.Spec().Name)
	if l == nil {
		if d.synced {
			d.begin(h, nil)
		}
		return
	}
	l.offering = cmp.Or(h.Offering, l.offering)
	if l.launchedMs == 0 && h.Launched() {
		l.launchedMs = d.now.TimeMs
	}
	if l.launchedMs != 0 && l.priceMicros == 0 {
		l.reprice(d.now.TimeMs, d.s.Quote(d.s.Pools.Get(l.pool), l.nodeClass, l.offering).Micros)
	}
	if h.Node != nil && !l.joined.Set() {
		l.node, l.joined = h.Node.Name, d.now
	}
	// Another autoscaler's claim may never say so, but a node that runs pods has started.
	if l.readyMs == 0 && h.Node != nil && (h.Initialized() || l.bound > 0) {
		l.readyMs = d.now.TimeMs
	}
	d.observeDrift(l, h)
	if h.Ready() {
		l.unready = tell.Mark{}
	} else if !l.unready.Set() {
		l.unready = d.now
	}
	d.observeForeignLaunch(l, h)
	d.observeCordon(l, h)
	d.observeLeaving(l, h)
}

func (d *doctor) observeCordon(l *life, h *state.Host) {
	// A zonal shift cordons the zone's nodes.
	if h.Node == nil || l.leaving.Set() || d.s.Shift(h.Offering.GetZone(), d.now.TimeMs) != nil {
		return
	}
	switch taint := state.ForeignTaint(h.Node, h.Spec(), nil); {
	case !h.Node.Cordoned && taint == nil:
		l.cordon = cordon{}
	case d.now.TimeMs > l.joined.TimeMs+youthMs:
	case h.Node.Cordoned && (!l.cordon.Set() || l.cordon.taint != ""):
		l.cordon = cordon{Mark: d.now, by: h.Node.CordonedBy}
	case !l.cordon.Set():
		l.cordon = cordon{Mark: d.now, by: h.Node.TaintedBy, taint: model.TaintText(taint)}
	}
}

func (d *doctor) observeLeaving(l *life, h *state.Host) {
	if !h.MarkedForDeletion() && !model.HasTaint(h.Node.GetTaints(), model.DisruptedTaint()) {
		if l.foreign && l.leaving.Set() && !l.deleted.Set() && l.leftPods > 0 {
			d.foreignMoveEnds(l)
		}
		l.leaving = tell.Mark{}
		return
	}
	if !l.leaving.Set() {
		d.checkUse(l)
		l.leaving, l.leftPods = d.now, h.NonDaemonPods()
	}
	if h.Deleting() && !l.deleted.Set() {
		l.deleted, l.atDeletion = d.now, l.stageAt(d.now.TimeMs)
		if l.foreign && l.leftPods > 0 {
			d.attemptsOf(l.pool).total++
		}
		d.noteRolled(l, h)
	}
	before := l.removal
	if l.removal = cmp.Or(l.removal, h.Memory.Removal, statedRemoval(h)); l.foreign && l.removal != before && l.removal == pb.RemovalReason_REMOVAL_REASON_UNDERUTILIZED {
		d.foreignMove(l)
	}
}

// statedRemoval reads why another autoscaler removes a claim.
func statedRemoval(h *state.Host) pb.RemovalReason {
	if !h.Deleting() {
		return pb.RemovalReason_REMOVAL_REASON_UNSPECIFIED
	}
	return workloads.ShownReason(h.Claim)
}

func (d *doctor) end(l *life) {
	l.goneMs = d.now.TimeMs
	l.close(l.goneMs)
	d.lives.Delete(l.claim)
	d.judge(l)
}

// judge gives a claim to each incident that it is a case of, when it is gone or the log ends.
func (d *doctor) judge(l *life) {
	d.judgeStart(l)
	d.judgeDrain(l)
	d.judgeChurn(l)
	d.judgeDrift(l)
	d.judgeForeignLaunch(l)
	d.judgeAbandoned(l)
	d.judgeSurcharges(l)
	d.judgeDetour(l)
	d.judgeIdle(l, l.goneMs == 0)
	for _, a := range l.absences {
		d.judgeAbsence(l, a, l.goneMs == 0)
	}
}
