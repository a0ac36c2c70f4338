package diagnose

import (
	"cmp"
	"fmt"
	"slices"

	"github.com/karp-sh/karp/internal/core/model"
	"github.com/karp-sh/karp/internal/core/state"
	"github.com/karp-sh/karp/internal/text/describe"
	"github.com/karp-sh/karp/internal/text/phrase"
)

// leastSurplus is how many needless claims that never ran a pod make a runaway.
const leastSurplus = 2

// wave is a pool's claims that have yet to run a pod and, once they outnumber the waiting pods,
// those that make matters worse.
type wave struct {
	members []*life
	surplus []*life
	// pods is the most that waited when a claim was made.
	pods  int
	limit string
}

func (l *life) unused() bool {
	return l.bound == 0 && l.goneMs == 0 && !l.leaving.Set() && l.passedOver.Text == "" && (!l.cordon.Set() || l.readyMs == 0)
}

func (d *doctor) joinWave(l *life, h *state.Host) {
	if l.replacement || l.standing {
		return
	}
	w := d.waves.Get(l.pool)
	if w == nil {
		w = &wave{}
		d.waves.Put(l.pool, w)
	}
	idle := 1
	for _, member := range w.members {
		if member.unused() {
			idle++
		}
	}
	waiting := d.waitingFor(h, idle)
	switch {
	case idle > waiting:
		w.surplus, w.pods, l.needless = append(w.surplus, l), max(w.pods, waiting), true
	case len(w.surplus) > 0:
		return
	default:
		w.members, w.pods = slices.DeleteFunc(w.members, func(member *life) bool { return !member.unused() }), waiting
	}
	w.members = append(w.members, l)
}

// waitingFor counts the pods that a new host could be for. It may stop once it has found enough.
func (d *doctor) waitingFor(h *state.Host, enough int) int {
	n := 0
	for _, class := range d.s.Demand.All() {
		if d.mayUse(class, h) {
			n += class.Waiting()
		}
	}
	// Karpenter taints the nodes that it means to replace, and then makes the replacements.
	for _, other := range d.s.Hosts.All() {
		if n >= enough {
			break
		}
		if !other.MarkedForDeletion() && model.HasTaint(other.Node.GetTaints(), model.DisruptedTaint()) {
			n += other.NonDaemonPods()
		}
	}
	return n
}

func (d *doctor) closeWaves(all bool) {
	for pool, w := range d.waves.All() {
		if len(w.surplus) > 0 && w.limit == "" {
			w.limit = d.limitMet(pool)
		}
		last := w.members[len(w.members)-1]
		// An empty node that stays costs money for as long as it does.
		if all || d.now.TimeMs > last.born.TimeMs+youthMs && !slices.ContainsFunc(w.surplus, (*life).unused) {
			d.waves.Delete(pool)
			d.judgeWave(pool, w)
		}
	}
}

// limitMet names a limit that a pool has used up, or returns "".
func (d *doctor) limitMet(pool string) string {
	for _, limit := range d.s.Pools.Get(pool).GetLimits() {
		if d.s.PoolUsage(pool).Get(limit.Name) >= limit.Value {
			return limit.Name + " " + describe.Quantity(limit.Name, limit.Value)
		}
	}
	return ""
}

func (d *doctor) judgeWave(pool string, w *wave) {
	needless := slices.DeleteFunc(slices.Clone(w.surplus), func(l *life) bool { return l.bound > 0 || l.abandoned != nil })
	if len(needless) < leastSurplus {
		return
	}
	found, unused := &incident{kind: RunawayLaunch, pool: pool, by: d.inCharge()}, 0
	for _, l := range w.members {
		found.blame(l)
		found.affects(l.demand...)
		found.cite(l.birth())
		found.span(l.born.TimeMs, l.born.TimeMs)
		if l.bound == 0 {
			unused++
			found.costMicros += l.charge(l.costMicros(d.now.TimeMs), d.now.TimeMs)
			found.span(l.born.TimeMs, cmp.Or(l.goneMs, d.now.TimeMs))
			found.ongoing = found.ongoing || l.goneMs == 0
		}
	}
	// The pods would have waited for one node just the same.
	found.workloads = nil
	first, last := w.members[0], w.members[len(w.members)-1]
	launched := describe.Count(found.nodes, phrase.When(found.types.Only() != "", found.types.Only()+" ")+"node")
	found.word = func(i *incident) wording {
		return wording{
			summary: fmt.Sprintf("%s launched %s in %s for %s%s, and %d of them never ran a pod",
				i.by, launched,
				describe.Duration(last.born.TimeMs-first.born.TimeMs), describe.Count(w.pods, "pending pod"), phrase.With(" of ", i.owners.String()), unused),
			cause: "Claims were made in NodePool " + pool + " while earlier ones, enough for every waiting pod, were on their way or stood empty" +
				phrase.With(". It went on until the pool's limit of ", w.limit),
			remedy: phrase.Either(first.foreign, "The autoscaler does not count its nodes on their way as fit for these pods: look for a node affinity "+
				"term that can never match, or a start-up taint that the pool does not declare. Keep a tight limit on the pool meanwhile",
				"karp should have counted the nodes on their way: please report this, with a redacted copy of the log"),
		}
	}
	d.report(found)
}
