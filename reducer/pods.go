package reducer

import (
	"fmt"
	"slices"

	"github.com/karp-sh/karp/internal/core/state"
	pb "github.com/karp-sh/karp/proto"
)

func (r reduction) observePod(event *pb.Pod) error {
	p := r.Pods.Get(event.Id)
	var class *state.PodClass
	if p != nil && event.Template == 0 {
		class = p.Class
	} else if class = r.PodClasses.Get(event.Template); class == nil {
		return fmt.Errorf("pod %d refers to template %x, which was not logged", event.Id, event.Template)
	}

	waited := class.Waiting()
	var from *state.Host
	wasFinished, wasUnbound, wasServing := false, true, false
	if p == nil {
		p = r.AddPod(event, class)
	} else {
		from, wasFinished, wasUnbound, wasServing = p.Host(), p.Finished(), p.Node == "", p.Serving()
		r.UpdatePod(p, event, class)
	}

	switch to := p.Host(); {
	case to != from && to != nil:
		r.podArrived(p, to)
	case to != from:
		r.podLeft(p, from)
	case to != nil && to.MarkedForDeletion():
		r.visit(to, podSettleMs)
	}
	if from != nil {
		r.followedPodChanged(p, from, wasServing)
	}
	if p.Finished() && !wasFinished && p.DeadlineMs == 0 {
		r.podFinished(p)
	}
	if class.DaemonOrMirror && p.Phase == pb.PodPhase_POD_PHASE_UNSCHEDULABLE && r.Settings.GetMakeRoom() {
		r.resweep()
	}
	if class.Waiting() > waited {
		r.demandRose(class)
	} else if class.Waiting() < waited && wasUnbound {
		r.demandFell(class)
	}
	return nil
}

func (r reduction) removePod(id uint64) error {
	p := r.Pods.Get(id)
	if p == nil {
		return fmt.Errorf("pod %d is removed but was not logged", id)
	}
	from := p.Host()
	r.RemovePod(p)
	if from != nil {
		r.podLeft(p, from)
		r.followedPodChanged(p, from, false)
	}
	r.demandFell(p.Class)
	return nil
}

func (r reduction) demandRose(class *state.PodClass) {
	if r.Uncovered(class) > 0 {
		r.extendBatch()
	}
}

func (r reduction) demandFell(class *state.PodClass) {
	if class.Waiting() == 0 {
		r.Refusals.Delete(class.Template.Id)
	}
}

func (r reduction) podArrived(p *state.Pod, h *state.Host) {
	m := h.Memory
	if len(m.Reserved) > 0 || h.MarkedForDeletion() {
		r.visit(h, podSettleMs)
	}
	r.UseRoom(h, p.Class)
	r.bufferPodsChanged(p, h)
	r.replanRefused()
	if p.Class.DaemonOrMirror {
		return
	}
	r.notePodEvent(h)
	r.noteLanding(p, h)
	r.followSuccessor(p, h)
	if trial := trialOf(h, p); trial != nil {
		trial.Bound++
	}
	// The pod may have used room that was held for a waiting sibling.
	if r.Uncovered(p.Class) > 0 && !r.Refusals.Has(p.Class.Template.Id) {
		r.replanSoon()
	}
	r.resweep()
}

func (r reduction) podLeft(p *state.Pod, h *state.Host) {
	m := h.Memory
	m.Evicted = slices.DeleteFunc(m.Evicted, func(id uint64) bool { return id == p.ID })
	// The guard and the time-outs want to know when a node that is new, or never started, is empty.
	if h.MarkedForDeletion() || (h.NonDaemonPods() == 0 && (!h.Initialized() || slices.ContainsFunc(m.Trials, unproven))) {
		r.visit(h, podSettleMs)
	}
	r.bufferPodsChanged(p, h)
	r.replanRefused()
	if !p.Class.DaemonOrMirror {
		// A listing makes pods seem to arrive, but one that leaves has really left.
		m.BeingListed = false
		if r.notePodEvent(h); !h.MarkedForDeletion() {
			r.ease()
		}
		r.resweep()
	}
}

// podFinished keeps the guard's evidence of how a workload fares on the nodes launched for it.
func (r reduction) podFinished(p *state.Pod) {
	h := r.HostOfNode(p.Node)
	if h == nil {
		return
	}
	trial := trialOf(h, p)
	if p.Phase == pb.PodPhase_POD_PHASE_FAILED {
		if trial != nil {
			trial.Failed++
			trial.Exit = p.Exit
			r.visit(h, 0)
		}
		return
	}
	if trial != nil {
		trial.Succeeded++
	}
	r.workloadSucceeded(p.Class.Template.Workload, h.Offering.GetInstanceType())
}

func trialOf(h *state.Host, p *state.Pod) *pb.Trial {
	for _, trial := range h.Memory.Trials {
		if trial.Workload == p.Class.Template.Workload {
			return trial
		}
	}
	return nil
}

func unproven(trial *pb.Trial) bool { return !trial.Judged && trial.Succeeded == 0 }
