package workloads

import (
	"math"

	"github.com/karp-sh/karp/internal/core/model"
	pb "github.com/karp-sh/karp/proto"
	"github.com/karp-sh/karp/replay/internal/tell"
)

const (
	never = math.MaxInt64
	// batchMs is how long karp gathers pending pods at most, by default, with a little to spare.
	batchMs = 12 * model.Second
	// startingMs is about how long a node takes from joining until it is open to pods.
	startingMs = 30 * model.Second
)

type class struct {
	template      *pb.PodTemplate
	pods, waiting int
	// refusal is karp's latest, which held until refusedUntil.
	refusal      []*pb.Reason
	refusedUntil int64
}

type pod struct {
	Pod
	status
	class *class
	tally *tally
	node  *node
	exit  *pb.ContainerExit

	waiting tell.Mark
	claim   string

	// eviction is karp's latest that was not refused.
	eviction tell.Mark
	forced   bool
	end      *End
}

type status struct {
	phase                 pb.PodPhase
	stopping, gone, inGap bool
}

func (s status) finished() bool {
	return s.phase == pb.PodPhase_POD_PHASE_SUCCEEDED || s.phase == pb.PodPhase_POD_PHASE_FAILED
}

func (s status) live() bool  { return !s.gone && !s.stopping && !s.finished() }
func (s status) ready() bool { return s.live() && s.phase == pb.PodPhase_POD_PHASE_READY }

func (l *Ledger) observePod(event *pb.Pod) {
	p, to := l.pods[event.Id], status{phase: event.Phase, stopping: event.DeadlineMs != 0}
	c := l.classes[event.Template]
	if p == nil && c == nil {
		return
	}
	if p == nil {
		p = l.addPod(event, c.template)
	}
	if c != nil && c != p.class {
		l.leaveClass(p)
		p.class, p.Template = c, c.template
		if c.pods++; p.waiting.Set() {
			c.waiting++
		}
	}
	// What ended before the log began is not its story.
	if p.tally == nil && l.listing && to.finished() || p.tally == nil && p.finished() {
		p.status = to
		return
	}
	if p.exit = event.Exit; p.Node == "" && event.Node != "" {
		p.Node, p.Bound, p.node = event.Node, l.now, l.holdNode(event.Node)
		if l.reports.Bound != nil {
			l.reports.Bound(p.Pod)
		}
	}
	l.change(p, to)
}

func (l *Ledger) addPod(event *pb.Pod, t *pb.PodTemplate) *pod {
	p := l.missing[event.Uid]
	if delete(l.missing, event.Uid); p == nil {
		p = &pod{Pod: Pod{UID: event.Uid, Name: event.Name, Workload: Of(t, event.Name)}, status: status{gone: true}}
	}
	p.ID, p.class, l.pods[event.Id] = event.Id, nil, p
	return p
}

func (l *Ledger) removePod(id uint64) {
	if p := l.pods[id]; p != nil {
		l.change(p, status{phase: p.phase, stopping: p.stopping, gone: true})
		l.leaveClass(p)
		delete(l.pods, id)
	}
}

func (l *Ledger) leaveClass(p *pod) {
	c := p.class
	if c == nil {
		return
	}
	if p.waiting.Set() {
		c.waiting--
	}
	if c.pods--; c.pods == 0 {
		delete(l.classes, c.template.Id)
	}
}

func (l *Ledger) change(p *pod, to status) {
	was := p.status
	if p.status = to; p.tally == nil && to.gone {
		return
	}
	switch preempting := to.phase == pb.PodPhase_POD_PHASE_PREEMPTING; {
	case p.Node != "" || !to.live():
		l.endWait(p, false)
	case preempting || to.phase == pb.PodPhase_POD_PHASE_UNSCHEDULABLE:
		if !p.waiting.Set() {
			p.waiting = l.now
			p.class.waiting++
		}
		if preempting && was.phase != to.phase {
			l.Preempts(l.now, p.QualifiedName(), p.Template.Priority)
		}
	}
	if !to.live() && p.end == nil {
		l.ended(p, was)
	}
	if l.count(p, was); to.gone {
		l.releaseNode(p.node)
	}
}

func (l *Ledger) endWait(p *pod, open bool) {
	if !p.waiting.Set() {
		return
	}
	c, wait := p.class, Wait{Span: Span{p.waiting, l.now, open}, Pod: p.Pod, Claim: p.claim}
	wait.NewNode = p.node != nil && p.node.createdMs+startingMs > p.waiting.TimeMs
	if c.refusedUntil > p.waiting.TimeMs && !l.servedAtOnce(p, wait) {
		wait.Refusal = c.refusal
	}
	p.waiting = tell.Mark{}
	if c.waiting--; c.waiting == 0 {
		c.refusedUntil = min(c.refusedUntil, l.now.TimeMs)
	}
	if l.reports.Wait != nil {
		l.reports.Wait(wait)
	}
}

// servedAtOnce reports whether a pod got room from the first plan after it came, so that its class's refusal was of
// other pods. It goes by where the pod landed, since kube-scheduler chooses who gets room. A shadow's refusal holds back nothing.
func (l *Ledger) servedAtOnce(p *pod, wait Wait) bool {
	if p.node == nil {
		return false
	}
	return l.role == pb.Epoch_ROLE_SHADOW || wait.Ms() <= batchMs || wait.NewNode && p.node.claim != nil && p.node.claim.createdMs <= wait.From.TimeMs+batchMs
}
