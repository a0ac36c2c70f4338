package diagnose

import (
	"cmp"

	"github.com/karp-sh/karp/internal/core/state"
	pb "github.com/karp-sh/karp/proto"
	"github.com/karp-sh/karp/replay/internal/tell"
)

// podChanges takes a pod as it was, and the event that changes it.
func (d *doctor) podChanges(p *state.Pod, next *pb.Pod) {
	if p.Class.DaemonOrMirror || p.Finished() {
		return
	}
	ends := next.Phase == pb.PodPhase_POD_PHASE_SUCCEEDED || next.Phase == pb.PodPhase_POD_PHASE_FAILED
	var waitedMs int64
	if p.Node == "" && (next.Node != "" || ends || next.DeadlineMs != 0) {
		waitedMs = d.endWait(p.UID, next.Node)
	}
	if next.Node == "" || next.Node == p.Node && !ends {
		return
	}
	l := d.lifeOfNode(next.Node)
	if l == nil {
		return
	}
	if p.Node == "" {
		d.podArrives(l, p, waitedMs)
	}
	// A pod that is told to stop also ends with a phase, which says nothing of its work.
	if ends && next.DeadlineMs == 0 {
		d.podEnds(l, p, next)
	}
}

func (d *doctor) lifeOfNode(node string) *life {
	if h := d.s.HostOfNode(node); h != nil {
		return d.lives.Get(h.Spec().GetName())
	}
	return nil
}

// livesOf leaves out the claims that are gone.
func (d *doctor) livesOf(claims []string) (lives []*life) {
	for _, claim := range claims {
		if l := d.lives.Get(claim); l != nil {
			lives = append(lives, l)
		}
	}
	return lives
}

func (d *doctor) podArrives(l *life, p *state.Pod, waitedMs int64) {
	if l.bound++; l.firstBoundMs == 0 {
		l.firstBoundMs, l.ran, l.atFirstPod = d.now.TimeMs, workloadOf(p.Class), l.stageAt(d.now.TimeMs)
	}
	l.readyMs = cmp.Or(l.readyMs, d.now.TimeMs)
	l.waitedMs += waitedMs
	if v := d.replicas.succession[p.UID]; v != nil {
		d.chargeForeignMove(l, v)
	}
}

func (d *doctor) podEnds(l *life, p *state.Pod, next *pb.Pod) {
	l.lastEndMs, l.atLastEnd = d.now.TimeMs, l.stageAt(d.now.TimeMs)
	if next.Phase == pb.PodPhase_POD_PHASE_FAILED {
		if l.failed++; l.failed == 1 && l.succeeded == 0 {
			l.ran, l.exit = workloadOf(p.Class), next.Exit
			l.outcome = d.now.Say("Pod %s failed on %s with %s", p.QualifiedName(), l.name(), tell.Exit(next.Exit))
		}
		return
	}
	if l.succeeded++; l.succeeded == 1 {
		l.ran = workloadOf(p.Class)
		l.outcome = d.now.Say("Pod %s succeeded on %s", p.QualifiedName(), l.name())
	}
	d.workSucceeds(l, p)
}
