package kubelet

import (
	"cmp"
	"slices"
	"time"

	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/types"

	"github.com/karp-sh/karp/internal/sim/apiserver"
	"github.com/karp-sh/karp/internal/sim/scenario"
)

// A container that exits is started again at once, and from then on after a wait that doubles.
const (
	firstCrashBackOff = 10 * time.Second
	lastCrashBackOff  = 5 * time.Minute
	// backOffReset is how long a container must run for its earlier exits to be forgotten.
	backOffReset = 10 * time.Minute
)

const (
	exitTerminated = 143
	exitKilled     = 137
)

type podID struct {
	key apiserver.Key
	uid types.UID
}

func idOf(pod *apiserver.Pod) podID { return podID{apiserver.KeyOf(pod), pod.UID} }

func (f *Fleet) pod(id podID) *apiserver.Pod {
	if pod := f.Pods.Get(id.key); pod != nil && pod.UID == id.uid {
		return pod
	}
	return nil
}

func (f *Fleet) podChanged(before, after *apiserver.Pod) {
	f.trackEnded(before, after)
	if after == nil || after.Spec.NodeName == "" {
		return
	}
	if f.world.IsStartupAgent(&after.Pod) {
		f.nodes.Add(after.Spec.NodeName)
	}
	arrived := before == nil || before.Spec.NodeName == ""
	leaving := after.DeletionTimestamp != nil && (arrived || !after.DeletionTimestamp.Equal(before.DeletionTimestamp))
	if !arrived && !leaving {
		return
	}
	name := after.Spec.NodeName
	node, m := f.Nodes.Named(name), f.machines[name]
	if node == nil || m == nil {
		f.Clock.After(orphanTime, func() { f.collectOrphans(name) })
		return
	}
	r := &run{Fleet: f, machine: m, id: idOf(after), rule: f.world.RuleFor(&after.Pod, node.Labels)}
	switch {
	case leaving:
		r.stop(after)
	case after.Status.Phase == corev1.PodPending:
		r.later(f.world.PodStart, r.start)
	case after.Status.Phase == corev1.PodRunning && len(after.Status.Conditions) == 0:
		r.later(0, r.start) // A manifest said no more than that it runs.
	case after.Status.Phase == corev1.PodRunning && r.rule.RunFor > 0:
		r.later(r.rule.RunFor, r.exit)
	}
	if arrived && slices.ContainsFunc(node.Spec.Taints, expels) {
		f.nodes.Add(name)
	}
}

// A run is one pod's life on its node.
type run struct {
	*Fleet
	machine  *machine
	id       podID
	rule     scenario.PodRule
	restarts int32
	backOff  time.Duration
	lastExit *corev1.ContainerStateTerminated
}

// later changes the pod after a delay, if it is still active then.
func (r *run) later(delay time.Duration, change func(*apiserver.Pod)) {
	r.after(r.machine, delay, func() {
		if r.pod(r.id).Active() {
			r.Pods.Edit(r.id.key, change)
		}
	})
}

func (f *Fleet) setPodReady(pod *apiserver.Pod, ready bool) {
	status := corev1.ConditionFalse
	if ready {
		status = corev1.ConditionTrue
	}
	pod.SetCondition(corev1.PodCondition{Type: corev1.PodReady, Status: status, LastTransitionTime: f.Timestamp()})
}

func (f *Fleet) setPodsReady(node string, ready bool) {
	for _, pod := range f.PodsOn(node) {
		if pod.Active() && pod.Status.Phase == corev1.PodRunning && pod.Ready() != ready {
			f.Pods.Edit(apiserver.KeyOf(pod), func(p *apiserver.Pod) { f.setPodReady(p, ready) })
		}
	}
}

func (r *run) start(pod *apiserver.Pod) {
	pod.Status.Phase = corev1.PodRunning
	pod.Status.StartTime = cmp.Or(pod.Status.StartTime, new(r.Timestamp()))
	if r.lastExit != nil {
		r.restarts++
		r.report(pod, corev1.ContainerState{Running: &corev1.ContainerStateRunning{StartedAt: r.Timestamp()}})
	}
	r.setPodReady(pod, r.rule.ReadyAfter == 0)
	if r.rule.ReadyAfter > 0 && (r.rule.RunFor == 0 || r.rule.ReadyAfter < r.rule.RunFor) {
		r.later(r.rule.ReadyAfter, func(pod *apiserver.Pod) { r.setPodReady(pod, true) })
	}
	if r.rule.RunFor > 0 {
		r.later(r.rule.RunFor, r.exit)
	}
}

// report sets the status of the first container, which stands for all.
func (r *run) report(pod *apiserver.Pod, state corev1.ContainerState) {
	status := corev1.ContainerStatus{State: state, RestartCount: r.restarts, LastTerminationState: corev1.ContainerState{Terminated: r.lastExit}}
	if len(pod.Spec.Containers) > 0 {
		status.Name = pod.Spec.Containers[0].Name
	}
	pod.Status.ContainerStatuses = []corev1.ContainerStatus{status}
}

func (r *run) exitWith(code int32) *corev1.ContainerStateTerminated {
	exit := &corev1.ContainerStateTerminated{ExitCode: code, Reason: "Error", FinishedAt: r.Timestamp()}
	if code == 0 {
		exit.Reason = "Completed"
	}
	return exit
}

func (r *run) exit(pod *apiserver.Pod) {
	code, policy := r.rule.ExitCode, pod.Spec.RestartPolicy
	if policy == corev1.RestartPolicyNever || policy == corev1.RestartPolicyOnFailure && code == 0 {
		r.end(pod, code)
		return
	}
	if r.rule.RunFor >= backOffReset {
		r.backOff = 0
	}
	r.lastExit = r.exitWith(code)
	r.setPodReady(pod, false)
	r.report(pod, corev1.ContainerState{Waiting: &corev1.ContainerStateWaiting{Reason: "CrashLoopBackOff"}})
	r.later(max(r.backOff, time.Second), r.start)
	r.backOff = min(max(2*r.backOff, firstCrashBackOff), lastCrashBackOff)
}

func (r *run) end(pod *apiserver.Pod, code int32) {
	pod.Status.Phase = corev1.PodFailed
	if code == 0 {
		pod.Status.Phase = corev1.PodSucceeded
	}
	r.setPodReady(pod, false)
	r.report(pod, corev1.ContainerState{Terminated: r.exitWith(code)})
}

// stop ends a pod that is being deleted. As under a real kubelet it gets a final phase first: a
// server exits cleanly, a task is cut short, and what outlasts its grace period is killed.
func (r *run) stop(pod *apiserver.Pod) {
	takes, code := cmp.Or(r.rule.StopsIn, time.Second), int32(exitTerminated)
	if pod.Spec.RestartPolicy == corev1.RestartPolicyAlways {
		code = 0
	}
	if left := pod.DeletionTimestamp.Sub(r.Clock.Now()); left < takes {
		takes, code = left, exitKilled
	}
	r.after(r.machine, takes, func() {
		pod := r.pod(r.id)
		if pod == nil {
			return
		}
		if pod.Status.Phase == corev1.PodRunning {
			r.Pods.Edit(r.id.key, func(p *apiserver.Pod) { r.end(p, code) })
		}
		r.DeletePodWithin(r.id.key, 0)
	})
}
