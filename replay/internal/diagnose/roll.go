package diagnose

import (
	"cmp"
	"fmt"

	"github.com/karp-sh/karp/internal/core/model"
	"github.com/karp-sh/karp/internal/core/state"
	"github.com/karp-sh/karp/internal/text/describe"
	"github.com/karp-sh/karp/internal/text/phrase"
	pb "github.com/karp-sh/karp/proto"
	"github.com/karp-sh/karp/replay/internal/tell"
)

// successorMs is how soon after a drifted node's removal a pod must be made to count as moved from it.
const successorMs = 30 * model.Minute

// roll is what has come of replacing one pool's drifted nodes.
type roll struct {
	// moved has, by controller, the last removal that took a healthy pod.
	moved   map[string]removal
	failing model.Table[uint64, bool]
	how     string
	halted  bool
	found   *incident
}

type removal struct {
	tell.Line
	atMs int64
	// lastPod is the newest pod at the controller's first such removal.
	lastPod uint64
}

func (d *doctor) rollOf(pool string) *roll {
	if !d.rolls.Has(pool) {
		d.rolls.Put(pool, &roll{moved: map[string]removal{}})
	}
	return d.rolls.Get(pool)
}

func (r *roll) follows(p *state.Pod) bool { return r != nil && r.failing.Has(p.ID) }

func (d *doctor) noteRolled(l *life, h *state.Host) {
	if !h.Drifted() {
		return
	}
	r := d.rollOf(l.pool)
	r.how = cmp.Or(l.drift.how, r.how)
	for _, p := range h.Pods() {
		if controller := p.Class.Controller; controller != "" && p.Serving() && p.Exit.GetRestarts() < state.CrashLoop {
			next := removal{d.now.Say("Drifted %s is removed, with a healthy pod of %s", l.name(), controller), d.now.TimeMs, d.s.LastPod}
			if last, known := r.moved[controller]; known && d.now.TimeMs <= last.atMs+successorMs {
				next.Line, next.lastPod = last.Line, last.lastPod
			}
			r.moved[controller] = next
		}
	}
}

func (d *doctor) checkMovedPod(p *state.Pod) {
	if p.Serving() || p.Exit.GetRestarts() < state.CrashLoop || p.Host() == nil || p.Host().Drifted() {
		return
	}
	r, l := d.rolls.Get(p.Host().Pool), d.lifeOfNode(p.Node)
	if r == nil || l == nil {
		return
	}
	moved, known := r.moved[p.Class.Controller]
	if !known || p.ID <= moved.lastPod || p.CreatedMs > moved.atMs+successorMs {
		return
	}
	found := d.brokenRoll(l.pool)
	if found.span(moved.atMs, d.now.TimeMs); r.failing.Has(p.ID) {
		return
	}
	r.failing.Put(p.ID, true)
	found.pods++
	found.affects(workload{id: p.Class.Template.Workload, owner: p.Class.Controller})
	found.details.Add(tell.Exit(p.Exit))
	found.blame(l)
	found.cite(moved.Line, d.now.Say("Pod %s keeps exiting on new %s with %s", p.QualifiedName(), l.name(), tell.Exit(p.Exit)))
}

func (d *doctor) rollJudged(verdict *pb.JudgeRoll, decision *pb.Decision) {
	if verdict.Verdict == pb.JudgeRoll_VERDICT_PASSED {
		return
	}
	found := d.brokenRoll(verdict.Pool)
	for _, controller := range verdict.Halt.GetControllers() {
		found.owners.Add(controller)
	}
	found.span(d.now.TimeMs, d.now.TimeMs)
	found.cite(d.now.Say("karp decided to %s", describe.Decision(decision, describe.Names{})))
	d.rollOf(verdict.Pool).halted = true
}

func (d *doctor) brokenRoll(pool string) *incident {
	r := d.rollOf(pool)
	r.found = d.group(RollBrokePods, pool, "")
	r.found.word = func(i *incident) wording {
		return wording{
			summary: fmt.Sprintf("Pods of %s that were healthy failed on the new nodes of NodePool %s, and %s", cmp.Or(i.owners.String(), "some workload"), pool,
				phrase.Either(r.halted, "karp halted the roll", "the roll went on")),
			cause:     "The pool's nodes were replaced as drifted" + phrase.With(", because ", r.how) + phrase.With(". On the new ones the pods end with ", i.details.String()),
			otherLoss: phrase.Either(i.pods > 0, describe.Count(i.pods, "pod")+" kept crashing", "pods did not become ready"),
			remedy: phrase.Either(r.halted, tell.Remedy(&pb.Reason{Code: pb.Reason_CODE_ROLL_HALTED, Pool: pool}), "Revert the change to the pool or its node class, or mend the pods"+
				phrase.When(i.by == firstRelease, ". This release of karp halts such a roll at its first node")),
		}
	}
	return r.found
}

func (d *doctor) finishRolls() {
	for pool, r := range d.rolls.All() {
		if r.found == nil {
			continue
		}
		r.found.ongoing = d.s.PoolMemory(pool).GetRoll().GetHalt() != nil
		for id := range r.failing.All() {
			if p := d.s.Pods.Get(id); p != nil && !p.Serving() && p.DeadlineMs == 0 {
				r.found.ongoing = true
			}
		}
		if r.found.ongoing {
			r.found.span(r.found.startMs, d.now.TimeMs)
		}
	}
}
