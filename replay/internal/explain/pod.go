package explain

import (
	"cmp"
	"context"
	"fmt"
	"slices"
	"strings"

	"github.com/karp-sh/karp/internal/core/model"
	"github.com/karp-sh/karp/internal/core/state"
	"github.com/karp-sh/karp/internal/text/describe"
	"github.com/karp-sh/karp/internal/text/phrase"
	pb "github.com/karp-sh/karp/proto"
	"github.com/karp-sh/karp/replay/internal/tell"
	"github.com/karp-sh/karp/replay/internal/walk"
)

// pods listens for the last pod of a name: a StatefulSet uses its pods' names again.
type pods struct {
	*reading
	namespace, name string
	namespaces      tell.Names
	*podStory
	// deletions says why each claim that is still there was deleted.
	deletions map[string]string
}

type podStory struct {
	timeline
	pod            *pod
	waiting, bound tell.Mark
	endedMs        int64
	exit           string
	refused        spells
	// hosts follows the claims that the pod waits for.
	hosts  *hosts
	plans  []tell.Line
	closed string
}

func (q *inquiry) pod(ctx context.Context, name string) (*Explanation, error) {
	l := &pods{reading: q.newReading(), name: name, deletions: map[string]string{}}
	if strings.Contains(name, "/") {
		l.namespace, l.name = state.SplitName(name)
	}
	if err := l.read(ctx, walk.From{}, l); err != nil || l.podStory == nil {
		return nil, err
	}
	if l.namespaces.Only() == "" {
		return nil, fmt.Errorf("there are pods named %q in the namespaces %s: write NAMESPACE/NAME", name, describe.Clean(l.namespaces.String()))
	}
	p, endMs := l.pod, cmp.Or(l.bound.TimeMs, l.endedMs, q.atMs)
	e := &Explanation{Kind: "pod", Name: p.qualifiedName(), Summary: l.summary()}
	if p.node == "" && !p.finished() {
		if err := q.restore(ctx); err != nil {
			return nil, err
		}
		e.answer("Why is it pending at "+describe.Time(q.atMs)+"?", whyPending(q.log.State(), p, l.refused.since)...)
	} else if l.waiting.Set() {
		e.answer("Why did it wait?", slices.Concat(l.refused.digest(endMs, 0), l.plans)...)
	}
	var progress []tell.Line
	for _, s := range l.hosts.stories {
		for _, line := range between(s.lines(q.atMs), s.born.TimeMs, endMs) {
			if line.Text = "Claim " + s.claim.GetName() + ": " + line.Text; !l.bound.Set() || line.Seq < l.bound.Seq {
				progress = append(progress, line)
			}
		}
	}
	e.answer("What happened to it?", l.lines(q.atMs, progress)...)
	e.answer("Which settings were in force?", settingsLines(l.settings)...)
	return e, nil
}

func (l *pods) summary() string {
	p := l.pod
	status := "is " + describe.Word(p.phase) + phrase.With(" on node ", p.node)
	switch {
	case p.gone:
		status = "is gone" + phrase.With(", and was on node ", p.node)
	case p.finished():
		status = "has " + describe.Word(p.phase) + phrase.With(" on node ", p.node)
	case p.node == "":
		status = "is pending"
	}
	waitedMs := cmp.Or(l.bound.TimeMs, l.endedMs, l.atMs) - l.waiting.TimeMs
	return tell.Sentence("Pod %s (%s; it requests %s) %s%s", p.qualifiedName(), describe.Owner(p.class.template), describe.Resources(p.class.template.Requests), status,
		phrase.When(l.waiting.Set(), phrase.Either(p.node == "" && !p.finished(), ". It has waited ", ". It waited ")+describe.Duration(waitedMs)+" for a node"))
}

func (l *pods) matches(p *pod) bool {
	return p.name == l.name && (l.namespace == "" || p.class.template.Namespace == l.namespace)
}

func (l *pods) begin(p *pod) {
	l.namespaces.Add(cmp.Or(p.class.template.Namespace, "default"))
	l.podStory = &podStory{pod: p, hosts: newHosts(l.reading, []string{})}
}

func (l *pods) found(snapshot *pb.Snapshot) {
	if l.podStory != nil {
		l.hosts.found(snapshot)
	}
	for _, listed := range snapshot.Pods {
		p := l.pods[listed.Id]
		if !l.matches(p) {
			continue
		}
		if l.podStory == nil || l.pod.gone || l.pod.qualifiedName() != p.qualifiedName() {
			l.begin(p)
			l.add(l.now, "The pod is there already, made at %s%s", describe.Time(listed.CreatedMs), phrase.With(" and bound to ", p.node))
			l.changed(podStatus{node: p.node}, listed)
		}
		l.pod = p
	}
	if l.podStory != nil && !l.pod.gone && l.pods[l.pod.id] != l.pod {
		l.pod.gone, l.endedMs = true, cmp.Or(l.endedMs, l.now.TimeMs)
		l.refused.end(l.now.TimeMs)
		l.add(l.now, lostInGap)
	}
}

func (l *pods) podChanged(p *pod, was podStatus, raw *walk.Raw) error {
	if p.name != l.name || !l.matches(p) {
		return nil
	}
	event, err := raw.Decode()
	if err != nil {
		return err
	}
	if event.GetPod().GetName() != "" {
		l.begin(p)
		l.add(l.now, "The pod appeared, made at %s", describe.Time(event.GetPod().CreatedMs))
	}
	if l.podStory != nil && l.pod == p {
		l.changed(was, event.GetPod())
	}
	return nil
}

func (l *pods) changed(was podStatus, whole *pb.Pod) {
	p, now := l.pod, l.now
	if p.pending() && !l.waiting.Set() {
		l.waiting = now
		l.add(now, "kube-scheduler found no node for it")
		l.refusal()
	}
	if p.node != "" && was.node == "" {
		l.bound = now
		l.add(now, "It was bound to node %s%s", p.node, phrase.When(l.waiting.Set(), ", after "+describe.Duration(now.TimeMs-l.waiting.TimeMs)))
	}
	if !p.pending() {
		l.refused.end(now.TimeMs)
	}
	if p.stopping && !was.stopping {
		l.add(now, "It was told to stop%s", phrase.When(l.closed != "", ", on a node that "+l.closed))
	}
	exit := phrase.When(whole.GetExit() != nil, tell.Exit(whole.GetExit()))
	switch {
	case p.gone:
		l.add(now, "It was gone")
	case p.phase == was.phase:
	case p.phase == pb.PodPhase_POD_PHASE_GATED:
		l.add(now, "A scheduling gate holds it")
	case p.finished():
		l.add(now, "It %s%s", phrase.Either(p.stopping, "stopped", describe.Word(p.phase)), phrase.With(" with ", exit))
	case p.phase == pb.PodPhase_POD_PHASE_READY:
		l.addRoutine(now, "It was ready")
	}
	if restarts := whole.GetExit().GetRestarts(); exit != "" && !p.finished() && l.exit != fmt.Sprint(exit, restarts) {
		l.exit = fmt.Sprint(exit, restarts)
		l.addRoutine(now, "A container ended with %s, after %s", exit, describe.Count(restarts, "restart"))
	}
	if p.finished() {
		l.endedMs = cmp.Or(l.endedMs, now.TimeMs)
	}
}

func (l *pods) refusal() {
	reasons := model.Decisive(l.pod.class.refusal)
	l.refused.begin(&l.timeline, l.now, reasons, "karp had no node for pods like it. "+describe.Refusal(reasons), 0)
}

func (l *pods) done() bool { return false }

func (l *pods) wants(raw *walk.Raw) bool {
	switch {
	case raw.Kind == "delete_claim":
		return true
	case raw.Kind == "removed":
		return len(l.deletions) > 0 || l.podStory != nil
	case l.podStory == nil || l.pod.finished():
		return false
	case l.pod.node == "":
		return raw.Kind == "create_claim" || raw.Kind == "reserve" || l.hosts.wants(raw)
	}
	return raw.Kind == "evict" && raw.Mentions([]byte(l.name)) || raw.Kind == "node" && raw.Mentions([]byte(l.pod.node))
}

func (l *pods) hear(event *pb.Event) {
	d := event.GetDecision()
	if deletion := d.GetDeleteClaim(); deletion != nil {
		l.deletions[deletion.Claim] = describe.Removal(deletion.Reason)
	}
	delete(l.deletions, event.GetRemoved().GetName())
	if l.podStory == nil || l.pod.finished() {
		return
	}
	p := l.pod
	if p.node != "" {
		l.hearOfNode(event)
		return
	}
	switch create, reserve := d.GetCreateClaim(), d.GetReserve(); {
	case event.GetSchedulerMessage().GetTemplate() == p.class.template.Id:
		l.addRoutine(l.now, "kube-scheduler said: %s", p.class.message)
	case d.GetRefuse().GetTemplate() == p.class.template.Id && p.pending() && len(l.plans) == 0:
		l.refusal()
	case d.GetRefuse().GetTemplate() == p.class.template.Id && !slices.ContainsFunc(l.hosts.stories, func(s *story) bool { return !s.deleted.Set() }):
		l.refusal()
	case slices.Contains(create.GetPods(), p.id):
		l.plan(create.Claim.GetName(), "karp made claim %s for it%s, as %s", create.Claim.GetName(),
			phrase.When(len(create.Pods) > 1, " and "+describe.Count(len(create.Pods)-1, "other pod")), describe.Offering(create.Claim.GetPlanned()))
	case slices.Contains(reserve.GetPods(), p.id):
		l.plan(reserve.Host.GetClaim(), "karp counted on room for it on %s", cmp.Or(reserve.Host.GetNode(), reserve.Host.GetClaim()))
	}
	l.hosts.hear(event)
}

func (l *pods) plan(claim, format string, args ...any) {
	l.refused.end(l.now.TimeMs)
	l.plans = latest(l.plans, l.addRoutine(l.now, format, args...).line())
	if len(l.hosts.only) < changesKept {
		l.hosts.follow(claim)
	}
}

func (l *pods) hearOfNode(event *pb.Event) {
	p := l.pod
	if node := event.GetNode(); node.GetName() == p.node {
		l.closed = phrase.When(model.HasTaint(node.Taints, model.DisruptedTaint()), "was tainted for removal")
		if node.Cordoned {
			l.closed = "was cordoned" + phrase.With(" by ", node.CordonedBy)
		}
	}
	if evict := event.GetDecision().GetEvict(); slices.ContainsFunc(evict.GetPods(), func(ref *pb.PodRef) bool { return ref.Id == p.id }) {
		l.addRoutine(l.now, "karp %s, to remove node %s%s", phrase.Either(evict.ForceGraceMs == nil, "asked to evict it", "deleted it by force"),
			evict.Node, phrase.With(" because ", l.deletions[evict.Claim]))
	}
}

// whyPending takes the state at the end of the reading, and the event of the refusal if that is known.
func whyPending(s *state.State, p *pod, refused tell.Mark) []tell.Line {
	if !p.pending() {
		return []tell.Line{tell.Say("%s", cmp.Or(phrase.When(p.phase == pb.PodPhase_POD_PHASE_GATED, "A scheduling gate holds it, and karp waits until that is lifted"),
			phrase.When(p.phase == pb.PodPhase_POD_PHASE_PREEMPTING, "kube-scheduler is making room for it on a node, so it needs no new one"),
			phrase.When(p.stopping, "It is being deleted"), "kube-scheduler has not given up on it, and karp acts only once it has"))}
	}
	var lines []tell.Line
	template := p.class.template.Id
	refusal, nomination := s.Refusals.Get(template), s.Nomination(template)
	if refusal != nil {
		lines = append(lines, refused.Say("karp has no node for %s like it, since %s", describe.Count(s.Refused(template), "pod"), describe.Time(refusal.SinceMs)))
		lines = append(lines, refusalLines(refusal.Reasons)...)
	}
	if nomination.Count > 0 {
		lines = append(lines, tell.Say("Room for %s like it is nominated on %s. kube-scheduler chooses which pods get it",
			describe.Count(nomination.Count, "pod"), describe.List(phrase.Each(nomination.Hosts, hostProgress))))
	}
	switch {
	case !s.Synced():
		lines = append(lines, tell.Say("karp has not finished listing the cluster, and decides nothing until it has"))
	case s.Epoch.GetRole() != pb.Epoch_ROLE_LEADER:
		lines = append(lines, tell.Say("This karp is a %s, and launches nothing", describe.Word(s.Epoch.GetRole())))
	case len(lines) == 0:
		lines = append(lines, tell.Say("%s", phrase.Either(p.class.daemonOrMirror(), "It belongs on one node, and karp launches no node for such a pod",
			"karp is gathering a batch of pending pods, and has not planned for it yet")))
	}
	if p.class.message != "" {
		lines = append(lines, tell.Say("kube-scheduler says: %s", p.class.message))
	}
	return lines
}

// refusalLines gives each pool's deciding reason first.
func refusalLines(reasons []*pb.Reason) []tell.Line {
	var lines []tell.Line
	for _, last := range describe.TellingFirst(model.Decisive(reasons)) {
		earlier := slices.DeleteFunc(slices.Clone(reasons), func(r *pb.Reason) bool { return r.Pool != last.Pool || r == last })
		lines = append(lines, tell.Say("%s%s%s%s", phrase.Either(last.Pool == "", "In any pool: ", "NodePool "+last.Pool+": "), describe.Reason(last),
			phrase.With(". Before that: ", describe.Reasons(earlier)), phrase.With(". ", tell.Remedy(last))))
	}
	return lines
}

func hostProgress(h *state.Host) string {
	progress := "ready"
	switch {
	case len(h.Memory.Waiting) > 0:
		progress = describe.Reasons(h.Memory.Waiting)
	case !h.Launched():
		progress = "not launched yet"
	case h.Node == nil:
		progress = "launched, and its node has not joined yet"
	case !h.Initialized():
		progress = "starting"
	}
	return cmp.Or(h.Spec().GetName(), h.Node.GetName()) + " (" + progress + ")"
}
