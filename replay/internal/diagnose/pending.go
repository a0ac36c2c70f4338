package diagnose

import (
	"cmp"
	"fmt"
	"slices"

	"github.com/karp-sh/karp/internal/core/model"
	"github.com/karp-sh/karp/internal/core/state"
	"github.com/karp-sh/karp/internal/text/describe"
	"github.com/karp-sh/karp/internal/text/phrase"
	pb "github.com/karp-sh/karp/proto"
	"github.com/karp-sh/karp/replay/internal/tell"
)

const (
	// A wait is an incident sooner if no node is on its way for the pod.
	longWaitMs, refusedWaitMs = 10 * model.Minute, 3 * model.Minute
)

// queue is the pods that kube-scheduler has found no node for.
type queue struct {
	// pods is by UID, since replicas number their pods differently.
	pods    model.Table[string, waiter]
	classes model.Table[uint64, *waitingPodClass]
}

type waiter struct {
	name  string
	since tell.Mark
	class *waitingPodClass
}

type waitingPodClass struct {
	workload
	pods int
	// since is when the class last had no waiting pod.
	since   tell.Mark
	message string
	// The latest refusal, and when it was lifted.
	reasons  []*pb.Reason
	refusal  tell.Line
	liftedMs int64
	// scarce is what the latest refusal lacked, leaving out those of the guard.
	scarce *pb.Reason
	pause  pause
}

// findPending catches up with a snapshot that does not follow from the events before it.
func (d *doctor) findPending() {
	still := map[string]bool{}
	for _, p := range d.s.Pods.All() {
		if p.Node == "" && !p.Finished() {
			still[p.UID] = true
			d.beginWait(p)
		}
	}
	for uid := range d.queue.pods.All() {
		if !still[uid] {
			d.endWait(uid, "")
		}
	}
	for _, refusal := range d.s.Refusals.All() {
		d.refused(&pb.Refuse{Template: refusal.Template, Count: refusal.Count}, refusal.Reasons)
	}
}

func (d *doctor) beginWait(p *state.Pod) {
	if p.Phase != pb.PodPhase_POD_PHASE_UNSCHEDULABLE || p.Class.DaemonOrMirror || p.DeadlineMs != 0 || d.queue.pods.Has(p.UID) {
		return
	}
	d.checkSilence(p)
	class := d.queue.classes.Get(p.Class.Template.Id)
	if class == nil {
		class = &waitingPodClass{workload: workloadOf(p.Class), since: d.now}
		d.queue.classes.Put(class.template, class)
		// karp refuses the pods of a node that is going before their successors exist, and does not say it again.
		if refusal := d.s.Refusals.Get(class.template); refusal != nil {
			d.refused(&pb.Refuse{Template: refusal.Template, Count: refusal.Count}, refusal.Reasons)
		}
	}
	class.pods++
	d.queue.pods.Put(p.UID, waiter{p.QualifiedName(), d.now, class})
}

func (d *doctor) schedulerSays(m *pb.SchedulerMessage) {
	if class := d.queue.classes.Get(m.Template); class != nil {
		class.message = m.Message
	}
}

func (d *doctor) refused(refuse *pb.Refuse, reasons []*pb.Reason) {
	switch class := d.queue.classes.Get(refuse.Template); {
	case class == nil:
	case refuse.Count == 0, d.s.Epoch.GetRole() == pb.Epoch_ROLE_SHADOW && slices.ContainsFunc(reasons, karpsOwn):
		class.liftedMs = cmp.Or(class.liftedMs, d.now.TimeMs)
		d.notePause(class, nil)
	default:
		class.reasons, class.liftedMs = reasons, 0
		class.refusal = d.now.Say("karp has no node for %s of %s. %s", describe.Count(refuse.Count, "pod"), class.owner, describe.Refusal(model.Decisive(reasons)))
		d.notePause(class, reasons)
		if scarce := scarcity(reasons); scarce != nil || !slices.ContainsFunc(model.Decisive(reasons), guardReason) {
			class.scarce = scarce
		}
	}
}

// unusablePool is true of a reason that says nothing of what another autoscaler could do with the pool.
func unusablePool(r *pb.Reason) bool {
	return r.Code == pb.Reason_CODE_POOL_NOT_READY || r.Code == pb.Reason_CODE_NO_POOLS
}

// karpsOwn is true of a reason that does not bind another autoscaler.
func karpsOwn(r *pb.Reason) bool {
	return unusablePool(r) || guardReason(r) || r.Code == pb.Reason_CODE_CLUSTER_LIMIT || r.Code == pb.Reason_CODE_NODE_SIZE_CAP
}

// endWait returns how long a pod has waited, if it has, but for what the guard added. node is empty unless it got one.
func (d *doctor) endWait(uid, node string) int64 {
	w := d.queue.pods.Get(uid)
	if w.class == nil {
		return 0
	}
	d.queue.pods.Delete(uid)
	if w.class.pods--; w.class.pods == 0 {
		d.queue.classes.Delete(w.class.template)
	}
	waitedMs := d.now.TimeMs - w.since.TimeMs - d.judgePause(w, node)
	d.judgeWait(w, waitedMs, d.lifeOfNode(node), false)
	return waitedMs
}

// scarcity returns the limit or the shortage, if any, but for which a refused pod would have a node.
func scarcity(reasons []*pb.Reason) *pb.Reason {
	var found *pb.Reason
	for _, r := range model.Decisive(reasons) {
		switch r.Code {
		case pb.Reason_CODE_POOL_LIMIT, pb.Reason_CODE_CLUSTER_LIMIT:
			return r
		case pb.Reason_CODE_UNAVAILABLE, pb.Reason_CODE_ZONE_SOLD_OUT:
			found = r
		case pb.Reason_CODE_SPREAD:
			// The spread asks for a zone that is sold out.
			if at := slices.IndexFunc(reasons, func(other *pb.Reason) bool { return other.Pool == r.Pool && other.Code == pb.Reason_CODE_UNAVAILABLE }); at >= 0 {
				found = reasons[at]
			}
		default:
		}
	}
	return found
}

// judgeWait takes the node that the pod got, or nil.
func (d *doctor) judgeWait(w waiter, waitedMs int64, got *life, ongoing bool) {
	class := w.class
	refused := class.reasons != nil && (class.liftedMs == 0 || class.liftedMs > w.since.TimeMs)
	scarce := class.scarce
	var found *incident
	switch {
	case !refused && waitedMs < longWaitMs:
		return
	case !refused:
		found = d.longPending(class, nil, got)
	case waitedMs < refusedWaitMs && (!ongoing || scarce == nil || class.liftedMs != 0):
		return
	case scarce == nil:
		found = d.longPending(class, model.Decisive(class.reasons), got)
	case scarce.Code == pb.Reason_CODE_UNAVAILABLE || scarce.Code == pb.Reason_CODE_ZONE_SOLD_OUT:
		found = d.shortage(scarce.Pool)
	default:
		found = d.limitReached(scarce)
	}
	if found.pods++; found.pods == 1 {
		found.cite(w.since.Say("Pod %s is unschedulable", w.name))
	}
	if refused && !slices.Contains(found.workloads, class.id) {
		found.cite(class.refusal)
	}
	if got != nil {
		found.concerns(got.claim)
	}
	found.affects(class.workload)
	found.span(w.since.TimeMs, d.now.TimeMs)
	found.waitMs += waitedMs
	found.longestMs = max(found.longestMs, waitedMs)
	found.ongoing = found.ongoing || ongoing
}

func (i *incident) waiters() string {
	return fmt.Sprintf("%s of %s waited %s%s", describe.Count(i.pods, "pod"), i.owners, phrase.When(i.pods > 1, "up to "), describe.Duration(i.longestMs))
}

func (d *doctor) limitReached(r *pb.Reason) *incident {
	pool := phrase.When(r.Code == pb.Reason_CODE_POOL_LIMIT, r.Pool)
	found := d.group(LimitReached, pool, r.Subject)
	found.word = func(i *incident) wording {
		return wording{
			summary: fmt.Sprintf("%s reached its limit of %s %s, and %s", cmp.Or(phrase.With("NodePool ", pool), "The cluster"),
				r.Subject, describe.Quantity(r.Subject, r.Limit), i.waiters()),
			cause:       "No further node was launched, because " + describe.Reason(r),
			remedy:      tell.Remedy(r),
			consequence: "the pods waited at a limit",
		}
	}
	return found
}

// longPending has one incident for each workload, since their causes can differ. Those with like reasons are merged in the end.
func (d *doctor) longPending(class *waitingPodClass, reasons []*pb.Reason, got *life) *incident {
	subject := ""
	cause := "karp recorded no refusal: it counted on room that was slow to come or that the pods did not take, or it was not running" +
		phrase.With(". kube-scheduler says: ", class.message)
	remedy := "Explain one of the pods to see which node it waited for"
	switch {
	case len(reasons) > 0:
		for _, reason := range reasons {
			subject += " " + reason.Code.String() + " " + reason.Subject
		}
		cause, remedy = "No pool could take them. "+describe.Refusal(reasons), cmp.Or(refusalRemedy(reasons), remedy)
	case got != nil && got.whole && got.launchedMs >= class.since.TimeMs && cmp.Or(got.readyMs, d.now.TimeMs)-got.launchedMs >= longWaitMs/2:
		subject = "slow start"
		cause = fmt.Sprintf("Their nodes were slow to start: %s took %s from its launch", got.name(), describe.Duration(cmp.Or(got.readyMs, d.now.TimeMs)-got.launchedMs))
		remedy = "Have the nodes of NodePool " + got.pool + " start sooner, with a smaller image or less user data"
	}
	found := d.group(LongPending, "", fmt.Sprint(class.id, subject))
	found.subject = subject
	found.word = func(i *incident) wording {
		return wording{summary: i.waiters() + " for a node", cause: cause, remedy: remedy}
	}
	return found
}

// refusalRemedy goes by the pool that got furthest, which is the nearest to taking the pods. Later rules have higher codes.
func refusalRemedy(decisive []*pb.Reason) string {
	return tell.Remedy(slices.MaxFunc(decisive, func(a, b *pb.Reason) int { return cmp.Compare(a.Code, b.Code) }))
}

func (d *doctor) finishWaits() {
	for _, w := range d.queue.pods.All() {
		d.judgeWait(w, d.now.TimeMs-w.since.TimeMs, nil, true)
	}
}
