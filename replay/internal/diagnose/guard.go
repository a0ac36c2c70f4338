package diagnose

import (
	"cmp"
	"fmt"
	"slices"

	"github.com/karp-sh/karp/internal/core/model"
	"github.com/karp-sh/karp/internal/text/describe"
	"github.com/karp-sh/karp/internal/text/phrase"
	pb "github.com/karp-sh/karp/proto"
	"github.com/karp-sh/karp/replay/internal/tell"
)

const (
	// pausedMs is how long the guard must have held back a pod that then got its node.
	pausedMs = 5 * model.Minute
	// dearerTimes is how many times the price of a barred type its stand-in must cost.
	dearerTimes = 2
)

// pause is the latest stretch in which the churn guard alone kept a class of pods from getting nodes.
type pause struct {
	pool          string
	fromMs, toMs  int64
	began, edited tell.Line
}

func guardReason(r *pb.Reason) bool {
	return r.Code == pb.Reason_CODE_GUARD_BACK_OFF || r.Code == pb.Reason_CODE_GUARD_BARRED_TYPE
}

// notePause takes the reasons of each refusal of a class, and nil when it ends.
func (d *doctor) notePause(class *waitingPodClass, reasons []*pb.Reason) {
	decisive := model.Decisive(reasons)
	switch at, open := slices.IndexFunc(decisive, guardReason), class.pause.fromMs != 0 && class.pause.toMs == 0; {
	case at >= 0 && !open:
		class.pause = pause{pool: decisive[at].Pool, fromMs: d.now.TimeMs, began: class.refusal}
	case at < 0 && open:
		class.pause.toMs = d.now.TimeMs
	}
}

// poolChanges takes a pool as it is about to be. A pause that outlasts an edit counts only from then.
func (d *doctor) poolChanges(pool *pb.Pool) {
	if pool.Generation == d.s.Pools.Get(pool.Name).GetGeneration() {
		return
	}
	for _, class := range d.queue.classes.All() {
		if p := &class.pause; p.pool == pool.Name && p.toMs == 0 {
			p.fromMs, p.edited = d.now.TimeMs, d.now.Say("NodePool %s is edited, and the guard's action stays", pool.Name)
		}
	}
}

// judgePause returns how much of a pod's wait was the guard's doing: the pause after which the first try gave it a node.
func (d *doctor) judgePause(w waiter, node string) int64 {
	p := w.class.pause
	fromMs := max(p.fromMs, w.since.TimeMs)
	if node == "" || p.toMs == 0 || p.toMs-fromMs < pausedMs || d.now.TimeMs > p.toMs+startMs {
		return 0
	}
	found := d.guardCost(p.pool)
	if found.pods++; !slices.Contains(found.workloads, w.class.id) || fromMs > found.endMs {
		found.cite(p.began, p.edited, d.now.Say("Pod %s gets node %s, %s after the guard let go", w.name, node, describe.Duration(d.now.TimeMs-p.toMs)))
	}
	if l := d.lifeOfNode(node); l != nil {
		found.concerns(l.claim)
	}
	found.affects(w.class.workload)
	found.span(fromMs, p.toMs)
	found.waitMs, found.longestMs = found.waitMs+p.toMs-fromMs, max(found.longestMs, p.toMs-fromMs)
	return p.toMs - fromMs
}

// detour is a node that was bought in place of a barred type.
type detour struct {
	barred string
	// micros is the price of as many of the barred type as hold the same pods.
	micros int64
}

// detourOf leaves out a bar whose workload is known to do well on another type, since that one is worth its price.
func (d *doctor) detourOf(claim *pb.Claim, reasons []*pb.Reason) (cheapest detour) {
	for _, m := range d.s.Memory.Measures {
		barred := func(r *pb.Reason) bool {
			return r.Code == pb.Reason_CODE_GUARD_BARRED_TYPE && r.Subject == m.InstanceType
		}
		if m.Pool != claim.Pool || m.BetterElsewhere || !slices.ContainsFunc(reasons, barred) {
			continue
		}
		room, need := model.ResourcesOf(d.s.Size(claim.NodeClass, m.InstanceType).GetAllocatable()), model.ResourcesOf(claim.Requests)
		passedOver := &pb.Offering{InstanceType: m.InstanceType, Zone: claim.Planned.GetZone(), CapacityType: claim.Planned.GetCapacityType()}
		price := d.s.Quote(d.s.Pools.Get(claim.Pool), claim.NodeClass, passedOver).Micros
		for n := int64(1); price > 0 && n*price*dearerTimes < claim.Planned.GetPriceMicros(); n++ {
			if (model.Resources{}).Plus(room, int(n)).Holds(need) && (cheapest.micros == 0 || n*price < cheapest.micros) {
				cheapest = detour{m.InstanceType, n * price}
			}
		}
	}
	return cheapest
}

func (d *doctor) judgeDetour(l *life) {
	if l.detour.barred == "" || l.bound == 0 || l.priceMicros <= l.detour.micros {
		return
	}
	extra := l.charge(int64(float64(l.costMicros(d.now.TimeMs))*(1-float64(l.detour.micros)/float64(l.priceMicros))), d.now.TimeMs)
	if extra == 0 {
		return
	}
	found := d.guardCost(l.pool)
	found.blame(l)
	found.details.Add(l.detour.barred)
	found.span(l.born.TimeMs, cmp.Or(l.goneMs, d.now.TimeMs))
	found.cite(l.born.Say("karp made claim %s (%s at %s), since the guard bars %s, which holds its pods for %s", l.claim,
		l.offering.GetInstanceType(), describe.Price(l.priceMicros), l.detour.barred, describe.Price(l.detour.micros)))
	found.costMicros += extra
	found.ongoing = found.ongoing || l.goneMs == 0
}

func (d *doctor) guardCost(pool string) *incident {
	found := d.group(GuardCost, pool, "")
	found.word = func(i *incident) wording {
		paused := phrase.When(i.pods > 0, fmt.Sprintf("kept %s of %s waiting for %s%s", describe.Count(i.pods, "pod"), i.owners, phrase.When(i.pods > 1, "up to "), describe.Duration(i.longestMs)))
		barred := phrase.When(i.nodes > 0, fmt.Sprintf("barred %s, so that karp bought %s (%s) at more than twice the price", i.details, describe.Count(i.nodes, "node"), i.types))
		both := i.pods > 0 && i.nodes > 0
		return wording{
			summary: fmt.Sprintf("In NodePool %s, the churn guard %s%s%s", pool, paused, phrase.When(both, ", and "), barred),
			cause: "Earlier nodes had gone bad, and the guard's action lasted until it expired" + phrase.When(i.pods > 0, ". The first launch after the pause gave the pods a node") +
				phrase.When(i.nodes > 0, ". Nothing showed that the barred type was to blame"),
			remedy: i.by.choose(remedies{
				now:       "lift the guard's actions as soon as their cause is mended, by giving the annotation karp.sh/clear-guard of NodePool " + pool + " a new value",
				sinceThen: "pauses for minutes only, lets go when the pool or its node class is edited, and bars a type only where another costs not much more",
			}),
		}
	}
	return found
}
