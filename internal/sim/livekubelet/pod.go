package livekubelet

import (
	"context"
	"slices"
	"time"

	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
)

const (
	firstRestartDelay = 10 * time.Second
	lastRestartDelay  = 5 * time.Minute
)

func (f *fleet) playPod(ctx context.Context, pod *corev1.Pod, node *corev1.Node) error {
	var next *corev1.Pod
	switch {
	case pod.DeletionTimestamp != nil && hasEnded(pod):
		return f.removePod(ctx, pod)
	case hasEnded(pod), readiness(node) != corev1.ConditionTrue:
		return nil
	case pod.DeletionTimestamp != nil:
		// A Job counts a pod only once it has ended.
		next = stopped(pod, exitTerminated, false, time.Now())
	case f.Fate == nil:
		next = advance(pod, Fate{}, time.Now())
	default:
		next = advance(pod, f.Fate(pod, node), time.Now())
	}
	if next == nil {
		return nil
	}
	_, err := f.Client.Typed.CoreV1().Pods(pod.Namespace).UpdateStatus(ctx, next, metav1.UpdateOptions{})
	if err != nil || pod.DeletionTimestamp == nil {
		return err
	}
	return f.removePod(ctx, pod)
}

func hasEnded(pod *corev1.Pod) bool {
	return pod.Status.Phase == corev1.PodSucceeded || pod.Status.Phase == corev1.PodFailed
}

// exitTerminated is the exit code of a process that SIGTERM ended.
const exitTerminated = 143

func (f *fleet) removePod(ctx context.Context, pod *corev1.Pod) error {
	if grace := pod.DeletionGracePeriodSeconds; grace != nil && *grace == 0 {
		return nil // Only a finalizer keeps it.
	}
	return f.Client.Typed.CoreV1().Pods(pod.Namespace).Delete(ctx, pod.Name, metav1.DeleteOptions{
		GracePeriodSeconds: new(int64), Preconditions: metav1.NewUIDPreconditions(string(pod.UID)),
	})
}

// advance returns the pod with its next status, or nil if none is due. All its containers share one fate.
func advance(pod *corev1.Pod, fate Fate, now time.Time) *corev1.Pod {
	if len(pod.Status.ContainerStatuses) == 0 {
		if now.Sub(condition(pod, corev1.PodScheduled).LastTransitionTime.Time) < fate.StartsIn {
			return nil
		}
		return started(pod, now)
	}
	container := &pod.Status.ContainerStatuses[0]
	if container.State.Running == nil {
		delay := min(firstRestartDelay<<min(container.RestartCount, 5), lastRestartDelay)
		if last := container.LastTerminationState.Terminated; last != nil && now.Sub(last.FinishedAt.Time) < delay {
			return nil
		}
		return started(pod, now)
	}
	if fate.RunsFor > 0 && now.Sub(container.State.Running.StartedAt.Time) >= fate.RunsFor {
		policy := pod.Spec.RestartPolicy
		restarts := policy == corev1.RestartPolicyAlways || policy == corev1.RestartPolicyOnFailure && fate.ExitCode != 0
		return stopped(pod, fate.ExitCode, restarts, now)
	}
	if condition(pod, corev1.PodReady).Status != corev1.ConditionTrue {
		// Kubernetes marked it while its node was silent.
		pod = pod.DeepCopy()
		setReady(pod, corev1.ConditionTrue, now)
		return pod
	}
	return nil
}

func condition(pod *corev1.Pod, kind corev1.PodConditionType) corev1.PodCondition {
	for _, c := range pod.Status.Conditions {
		if c.Type == kind {
			return c
		}
	}
	return corev1.PodCondition{}
}

func started(pod *corev1.Pod, now time.Time) *corev1.Pod {
	pod = pod.DeepCopy()
	pod.Status.Phase = corev1.PodRunning
	if pod.Status.StartTime == nil {
		pod.Status.StartTime = new(metav1.NewTime(now))
	}
	for i := range containerStatuses(pod) {
		status := &pod.Status.ContainerStatuses[i]
		if status.LastTerminationState.Terminated != nil {
			status.RestartCount++
		}
		status.Ready, status.State = true, corev1.ContainerState{Running: &corev1.ContainerStateRunning{StartedAt: metav1.NewTime(now)}}
	}
	setReady(pod, corev1.ConditionTrue, now)
	return pod
}

func stopped(pod *corev1.Pod, exitCode int32, restarts bool, now time.Time) *corev1.Pod {
	pod = pod.DeepCopy()
	phase, reason := corev1.PodSucceeded, "Completed"
	if exitCode != 0 {
		phase, reason = corev1.PodFailed, "Error"
	}
	for i := range containerStatuses(pod) {
		status := &pod.Status.ContainerStatuses[i]
		end := corev1.ContainerState{Terminated: &corev1.ContainerStateTerminated{ExitCode: exitCode, Reason: reason, FinishedAt: metav1.NewTime(now)}}
		if status.State.Running != nil {
			end.Terminated.StartedAt = status.State.Running.StartedAt
		}
		status.Ready, status.State = false, end
		if restarts {
			status.LastTerminationState, status.State = end, corev1.ContainerState{Waiting: &corev1.ContainerStateWaiting{Reason: "CrashLoopBackOff"}}
		}
	}
	if !restarts {
		pod.Status.Phase = phase
	}
	setReady(pod, corev1.ConditionFalse, now)
	return pod
}

// containerStatuses gives the pod a status for each container, if it has none yet.
func containerStatuses(pod *corev1.Pod) []corev1.ContainerStatus {
	if len(pod.Status.ContainerStatuses) == 0 {
		for i := range pod.Spec.Containers {
			container := &pod.Spec.Containers[i]
			pod.Status.ContainerStatuses = append(pod.Status.ContainerStatuses, corev1.ContainerStatus{Name: container.Name, Image: container.Image})
		}
	}
	return pod.Status.ContainerStatuses
}

func setReady(pod *corev1.Pod, status corev1.ConditionStatus, now time.Time) {
	for _, kind := range []corev1.PodConditionType{corev1.ContainersReady, corev1.PodReady} {
		pod.Status.Conditions = append(slices.DeleteFunc(pod.Status.Conditions, func(c corev1.PodCondition) bool { return c.Type == kind }),
			corev1.PodCondition{Type: kind, Status: status, LastTransitionTime: metav1.NewTime(now)})
	}
}
