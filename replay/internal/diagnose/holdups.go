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

const (
	// startMs is how long a node may take to join, and then again to become ready for pods.
	startMs = 15 * model.Minute
	// givenUpMs is how long a claim must have waited for its deletion to count as giving up on it.
	givenUpMs = 5 * model.Minute
	// stuckMs is how long a drain may go without a pod leaving.
	stuckMs = 10 * model.Minute
)

// holdUp is what keeps a claim from starting, or from ending.
type holdUp struct {
	reason *pb.Reason
	// pods is how many were left on a draining node at progressMs.
	pods       int
	progressMs int64
	stuck      bool
	notReady   tell.Line
	// starved is the waiting pods that use up the PodDisruptionBudget that holds the drain.
	starved *waitingPodClass

	// holding is what has held the drain since checkedMs, and heldMs adds up the time for each obstacle.
	holding   []*pb.Reason
	checkedMs int64
	heldMs    map[obstacle]int64
}

type obstacle struct {
	code    pb.Reason_Code
	subject string
}

// hold ends one stretch of a drain, and begins the next with its reasons.
func (u *holdUp) hold(nowMs int64, reasons []*pb.Reason) {
	if u.heldMs == nil {
		u.heldMs = map[obstacle]int64{}
	}
	counted := map[obstacle]bool{}
	for _, r := range u.holding {
		if key := (obstacle{r.Code, r.Subject}); !counted[key] {
			counted[key] = true
			u.heldMs[key] += nowMs - u.checkedMs
		}
	}
	u.holding, u.checkedMs = reasons, nowMs
}

// checkStart keeps the latest reason why a node is not ready for pods.
func (d *doctor) checkStart(l *life, h *state.Host) {
	if l.readyMs != 0 || h.Node == nil || l.deleted.Set() {
		return
	}
	l.start.reason = nil
	if len(h.Memory.Waiting) > 0 {
		l.start.reason = h.Memory.Waiting[0]
	} else if !h.Ready() {
		l.start.reason = &pb.Reason{Code: pb.Reason_CODE_NODE_CONDITION, Subject: model.ConditionReady, Detail: "not True"}
	}
	for _, taint := range h.Spec().StartupTaints {
		if l.start.reason == nil && model.HasTaint(h.Node.Taints, taint) {
			l.start.reason = &pb.Reason{Code: pb.Reason_CODE_TAINT_REMAINS, Subject: model.TaintText(taint)}
		}
	}
}

func (d *doctor) judgeStart(l *life) {
	endMs := cmp.Or(l.deleted.TimeMs, l.goneMs, d.now.TimeMs)
	waitedMs := endMs - cmp.Or(l.joined.TimeMs, l.launchedMs)
	timedOut := l.removal == pb.RemovalReason_REMOVAL_REASON_NEVER_REGISTERED || l.removal == pb.RemovalReason_REMOVAL_REASON_NEVER_INITIALIZED
	gaveUp := l.foreign && l.deleted.Set() && l.abandoned == nil && waitedMs >= givenUpMs
	if l.launchedMs == 0 || l.readyMs != 0 || l.joined.Set() && l.start.reason == nil || !timedOut && !gaveUp && waitedMs < startMs {
		return
	}
	reason, joined := l.start.reason, l.joined.Set()
	found := d.group(NeverJoined, l.pool, reason.GetSubject())
	found.blame(l)
	found.affects(l.demand...)
	found.span(l.born.TimeMs, endMs)
	found.cite(l.birth(), l.departure())
	if joined {
		found.cite(l.joined.Say("Node %s registered, but %s", l.node, describe.Reason(reason)))
	}
	found.costMicros += l.charge(l.costMicros(d.now.TimeMs), d.now.TimeMs)
	found.ongoing = found.ongoing || !l.deleted.Set()
	found.word = func(i *incident) wording {
		w := wording{
			summary: fmt.Sprintf("%s (%s) of NodePool %s never %s%s", describe.Count(i.nodes, "node"), i.types, i.pool,
				phrase.Either(joined, "became ready for pods", "joined the cluster"), phrase.With(", which held up ", i.owners.String())),
			cause: "The instances were launched, but no Node registered for them",
			remedy: "Read such an instance's console output. The usual causes are a node role that the cluster does not admit, " +
				"no route to the API server, and an image or user data that does not suit the type",
		}
		if joined {
			w.cause = "The nodes registered, but " + describe.Reason(reason)
			w.remedy = cmp.Or(tell.Remedy(reason), "Check the kubelet on such a node")
		}
		return w
	}
}

func (d *doctor) checkDrain(l *life, h *state.Host) {
	if !l.deleted.Set() {
		return
	}
	drain := &l.drain
	if pods := h.NonDaemonPods(); drain.progressMs == 0 || pods < drain.pods {
		drain.pods, drain.progressMs = pods, d.now.TimeMs
	}
	drain.hold(d.now.TimeMs, h.Memory.Waiting)
	reason := tell.DrainObstacle(d.s, h)
	if len(h.Memory.Waiting) > 0 {
		reason = h.Memory.Waiting[0]
	}
	if reason.GetCode() == pb.Reason_CODE_POD_STOPPING && reason.UntilMs > d.now.TimeMs {
		drain.progressMs = d.now.TimeMs
	}
	if d.now.TimeMs < drain.progressMs+stuckMs {
		return
	}
	drain.stuck, drain.reason = true, cmp.Or(drain.reason, reason)
	if drain.starved == nil && reason.GetCode() == pb.Reason_CODE_POD_BUDGET {
		drain.starved = d.refusedUnder(d.s.PodBudgets.Get(reason.Subject))
	}
	if h.Node != nil && l.unready.Set() && drain.notReady.Text == "" {
		drain.notReady = l.unready.Say("Node %s is NotReady, with %s still on it", l.node, describe.Count(h.NonDaemonPods(), "pod"))
	}
}

// refusedUnder returns pods of a budget for which karp has no node, or nil.
func (d *doctor) refusedUnder(budget *pb.PodBudget) *waitingPodClass {
	namespace, _ := state.SplitName(budget.GetName())
	for id, waiting := range d.queue.classes.All() {
		class := d.s.PodClasses.Get(id)
		if class != nil && !budget.GetNeverAllows() && waiting.reasons != nil && waiting.liftedMs == 0 &&
			class.Template.Namespace == namespace && model.Selects(budget.GetSelector(), class.Template.Labels) {
			return waiting
		}
	}
	return nil
}

func (d *doctor) judgeDrain(l *life) {
	if !l.drain.stuck {
		return
	}
	reason, endMs := l.drain.reason, cmp.Or(l.goneMs, d.now.TimeMs)
	cause := "no pod, PodDisruptionBudget or volume accounts for it: the claim's finalizer was not taken off"
	if reason != nil {
		cause = describe.Reason(reason)
	}
	starved := l.drain.starved
	found := d.group(StuckDrain, l.pool, reason.GetCode().String()+phrase.When(starved != nil, " starved"))
	remedy, because := cmp.Or(tell.Remedy(reason), "Check that the autoscaler runs, and that it may terminate the instance"), ""
	if starved != nil {
		found.affects(starved.workload)
		found.cite(starved.refusal)
		because = ". Its pods that were evicted have nowhere to go, and use it up. " + describe.Refusal(model.Decisive(starved.reasons))
		remedy = cmp.Or(refusalRemedy(model.Decisive(starved.reasons)), remedy)
	}
	if reason.GetCode() == pb.Reason_CODE_POD_BUDGET {
		found.obstacles.Add(reason.Subject)
	}
	found.blame(l)
	found.details.Add(cmp.Or(l.node, l.claim))
	found.span(l.deleted.TimeMs, endMs)
	found.cite(l.departure(), l.drain.notReady)
	found.costMicros += l.charge(l.costSince(l.atDeletion, endMs), endMs)
	found.ongoing = found.ongoing || l.goneMs == 0
	// Like explain, go by the time that karp recorded for the obstacle, and else by the whole drain.
	l.drain.hold(endMs, nil)
	if heldMs := cmp.Or(l.drain.heldMs[obstacle{reason.GetCode(), reason.GetSubject()}], endMs-l.deleted.TimeMs); heldMs > found.longestMs {
		found.longestMs = heldMs
		found.word = func(i *incident) wording {
			return wording{
				summary: fmt.Sprintf("The drain of %s was held for %s%s: %s", i.details, phrase.When(i.nodes > 1, "up to "), describe.Duration(heldMs), cause),
				cause: "A deleted claim keeps its node until the node is drained, and " + cause + because +
					phrase.When(i.obstacles.First() != i.obstacles.String(), ". The budgets that held drains are "+i.obstacles.String()),
				remedy: remedy,
			}
		}
	}
}
