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
			d.endWait(uid)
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
	class := d.queue.classes.Get(p.Class.Template.Id)
	if class == nil {
		class = &waitingPodClass{workload: workloadOf(p.Class), since: d.now}
		d.queue.classes.Put(class.template, class)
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
	case refuse.Count == 0, d.s.Epoch.GetRole() == pb.Epoch_ROLE_SHADOW && slices.ContainsFunc(reasons, unusablePool):
		class.liftedMs = cmp.Or(class.liftedMs, d.now.TimeMs)
	default:
		class.reasons, class.liftedMs = reasons, 0
		class.refusal = d.now.Say("karp has no node for %s of %s. %s", describe.Count(refuse.Count, "pod"), class.owner, describe.Refusal(model.Decisive(reasons)))
	}
}

// unusablePool is true of a reason that says nothing of what another autoscaler could do with the pool.
func unusablePool(r *pb.Reason) bool {
	return r.Code == pb.Reason_CODE_POOL_NOT_READY || r.Code == pb.Reason_CODE_NO_POOLS
}

// endWait returns how long a pod has waited, if it has.
func (d *doctor) endWait(uid string) int64 {
	w := d.queue.pods.Get(uid)
	if w.class == nil {
		return 0
	}
	d.queue.pods.Delete(uid)
	if w.class.pods--; w.class.pods == 0 {
		d.queue.classes.Delete(w.class.template)
	}
	d.judgeWait(w, false)
	return d.now.TimeMs - w.since.TimeMs
}

// scarcity returns the limit or the shortage, if any, but for which a refused pod would have a node.
func scarcity(reasons []*pb.Reason) *pb.Reason {
	var found *pb.Reason
	for _, r := range model.Decisive(reasons) {
		switch r.Code {
		case pb.Reason_CODE_POOL_LIMIT, pb.Reason_CODE_CLUSTER_LIMIT:
			return r
		case pb.Reason_CODE_UNAVAILABLE:
			found = r
		default:
		}
	}
	return found
}

func (d *doctor) judgeWait(w waiter, ongoing bool) {
	class, waitedMs := w.class, d.now.TimeMs-w.since.TimeMs
	refused := class.reasons != nil && (class.liftedMs == 0 || class.liftedMs > w.since.TimeMs)
	scarce := scarcity(class.reasons)
	var found *incident
	switch {
	case !refused && waitedMs < longWaitMs:
		return
	case !refused:
		found = d.longPending(class, nil)
	case waitedMs < refusedWaitMs && (!ongoing || scarce == nil || class.liftedMs != 0):
		return
	case scarce == nil:
		found = d.longPending(class, model.Decisive(class.reasons))
	case scarce.Code == pb.Reason_CODE_UNAVAILABLE:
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
			cause:  "No further node was launched, because " + describe.Reason(r),
			remedy: tell.Remedy(r),
		}
	}
	return found
}

func (d *doctor) longPending(class *waitingPodClass, reasons []*pb.Reason) *incident {
	// Classes of one workload can wait for different reasons.
	key := fmt.Sprint(class.id)
	for _, reason := range reasons {
		key += " " + reason.Code.String()
	}
	found := d.group(LongPending, "", key)
	cause := "karp recorded no refusal: it counted on room that was slow to come or that the pods did not take, or it was not running" +
		phrase.With(". kube-scheduler says: ", class.message)
	remedy := "Explain one of the pods to see which node it waited for"
	if len(reasons) > 0 {
		cause = "No pool could take them. " + describe.Refusal(reasons)
		// The pool that got furthest is the nearest to taking them, and later rules have higher codes.
		remedy = cmp.Or(tell.Remedy(slices.MaxFunc(reasons, func(a, b *pb.Reason) int { return cmp.Compare(a.Code, b.Code) })), remedy)
	}
	found.word = func(i *incident) wording {
		return wording{summary: i.waiters() + " for a node", cause: cause, remedy: remedy}
	}
	return found
}

// finishWaits also books long waits to the incident that caused them, if there is one.
func (d *doctor) finishWaits() {
	for _, w := range d.queue.pods.All() {
		d.judgeWait(w, true)
	}
	causes := slices.DeleteFunc(slices.Clone(d.incidents), func(i *incident) bool { return i.nodes == 0 })
	d.incidents = slices.DeleteFunc(d.incidents, func(wait *incident) bool {
		i := slices.IndexFunc(causes, func(cause *incident) bool {
			return wait.kind == LongPending && slices.Contains(cause.workloads, wait.workloads[0]) && cause.startMs <= wait.endMs && wait.startMs <= cause.endMs
		})
		if i >= 0 {
			causes[i].waitMs, causes[i].ongoing = max(causes[i].waitMs, wait.waitMs), causes[i].ongoing || wait.ongoing
		}
		return i >= 0
	})
}
