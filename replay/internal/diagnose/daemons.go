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

// daemonlessMs is how long a node in service may lack a daemon. It leaves karp time to make room.
const daemonlessMs = 30 * model.Minute

// absence is a stretch in which a node in service lacked a daemon, of which some pod was unschedulable.
type absence struct {
	daemonSet       string
	sinceMs, seenMs int64
	pending         tell.Line
	// lacks is the resource that the node is short of, if any.
	lacks string
	// kept is why karp does not replace the node.
	kept *pb.Reason
}

// daemonWaits keeps the latest sign that a DaemonSet has a pod without room.
func (d *doctor) daemonWaits(p *state.Pod) {
	if t := p.Class.Template; p.Phase == pb.PodPhase_POD_PHASE_UNSCHEDULABLE && t.GetOwner().GetKind() == model.KindDaemonSet {
		d.pendingDaemons[t.Namespace+"/"+t.Owner.Name] = d.now.Say("Pod %s is unschedulable", p.QualifiedName())
	}
}

// surveyDaemons goes by which nodes lack a daemon: the log does not say which node a pending one is for.
func (d *doctor) surveyDaemons() {
	for name := range d.s.DaemonSets.All() {
		classes := d.s.DaemonClasses(name)
		at := slices.IndexFunc(classes, func(c *state.PodClass) bool {
			return slices.ContainsFunc(c.Unbound, func(p *state.Pod) bool { return p.Phase == pb.PodPhase_POD_PHASE_UNSCHEDULABLE })
		})
		if at < 0 {
			delete(d.pendingDaemons, name)
			continue
		}
		running := map[string]bool{}
		for _, class := range classes {
			for _, p := range class.Bound {
				running[p.Node] = true
			}
		}
		for claim, l := range d.lives.All() {
			if h := d.s.HostOfClaim(claim); h != nil && l.readyMs != 0 && h.Ready() && !h.Deleting() && !running[l.node] && meantFor(classes[at].Template, h) {
				d.daemonAbsent(l, h, name, classes[at])
			}
		}
	}
	for _, l := range d.lives.All() {
		l.absences = slices.DeleteFunc(l.absences, func(a *absence) bool {
			if a.seenMs == d.now.TimeMs {
				return false
			}
			d.judgeAbsence(l, a, false)
			return true
		})
	}
}

func meantFor(t *pb.PodTemplate, h *state.Host) bool {
	return model.Repels(h.Spec().Taints, t.Tolerations, false) == nil && h.Labels.Match(model.SelectorOf(t.NodeSelector)) &&
		(len(t.NodeTerms) == 0 || slices.ContainsFunc(t.NodeTerms, func(term *pb.Selector) bool { return model.Selects(term, h.Labels) }))
}

func (d *doctor) daemonAbsent(l *life, h *state.Host, daemonSet string, class *state.PodClass) {
	at := slices.IndexFunc(l.absences, func(a *absence) bool { return a.daemonSet == daemonSet })
	if at < 0 {
		at, l.absences = len(l.absences), append(l.absences, &absence{daemonSet: daemonSet, sinceMs: d.now.TimeMs, pending: d.pendingDaemons[daemonSet]})
	}
	a := l.absences[at]
	a.seenMs, a.lacks = d.now.TimeMs, h.Free.Lacks(class.Requests)
	if at := slices.IndexFunc(h.Memory.Kept, func(r *pb.Reason) bool { return tell.Remedy(r) != "" && r.Code != pb.Reason_CODE_NOT_PAID_YET }); at >= 0 && d.inCharge() == thisKarp {
		a.kept = h.Memory.Kept[at]
	}
}

func (d *doctor) judgeAbsence(l *life, a *absence, ongoing bool) {
	lackedMs := a.seenMs - a.sinceMs
	if lackedMs < daemonlessMs {
		return
	}
	found, makesRoom := d.group(DaemonCannotRun, l.pool, ""), d.s.Settings.GetMakeRoom()
	found.blame(l)
	found.owners.Add("DaemonSet " + a.daemonSet)
	found.details.Add(a.lacks)
	found.span(a.sinceMs, a.seenMs)
	found.cite(a.pending, l.joined.Say("Node %s is in the cluster. It later lacks DaemonSet %s for %s%s", l.node, a.daemonSet, describe.Duration(lackedMs), phrase.With(", with too little free ", a.lacks)))
	found.waitMs, found.longestMs, found.ongoing = found.waitMs+lackedMs, max(found.longestMs, lackedMs), found.ongoing || ongoing
	found.word = func(i *incident) wording {
		w := wording{
			summary: fmt.Sprintf("%s could not run on %s of NodePool %s for %s%s", i.owners, describe.Count(i.nodes, "node"), i.pool, phrase.When(i.nodes > 1, "up to "), describe.Duration(i.longestMs)),
			cause:   "The nodes have room for its pods, and kube-scheduler refuses them for another reason, such as a host port that is taken",
			remedy:  "Read the Events of one of its pending pods",
		}
		if i.details.First() == "" {
			return w
		}
		w.cause = fmt.Sprintf("The nodes were filled before the daemon came or grew, and have too little %s left for it", i.details)
		if a.kept != nil && makesRoom {
			w.cause += ". karp does not replace them, because " + describe.Reason(a.kept)
		}
		w.remedy = i.by.choose(remedies{
			now:       "delete the nodes' NodeClaims one at a time, since new nodes are sized for every daemon. A high priorityClassName lets a daemon take its room at once",
			sinceThen: "replaces a node that has no room for a daemon",
			setting:   cmp.Or(phrase.When(!makesRoom, "Turn on karp's --make-room"), tell.Remedy(a.kept)),
		})
		return w
	}
}
