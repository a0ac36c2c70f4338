package projection

import (
	"slices"
	"strings"

	corev1 "k8s.io/api/core/v1"

	"github.com/karp-sh/karp/internal/api"
	"github.com/karp-sh/karp/internal/engine/intake"
	"github.com/karp-sh/karp/internal/text/phrase"
	pb "github.com/karp-sh/karp/proto"
)

const maxMessageBytes = 512

// Pod projects a pod and its template.
func Pod(pod *corev1.Pod) intake.Observation {
	return observePod(pod, Template(pod))
}

// PodWith is Pod for one of many pods that differ only in name, times, node and status, and so can
// share a template. A pod with an ephemeral volume gets its own, since that claim is named after it.
func PodWith(pod *corev1.Pod, template *pb.PodTemplate) intake.Observation {
	for i := range pod.Spec.Volumes {
		if pod.Spec.Volumes[i].Ephemeral != nil {
			return Pod(pod)
		}
	}
	return observePod(pod, template)
}

func observePod(pod *corev1.Pod, template *pb.PodTemplate) intake.Observation {
	projected := &pb.Pod{
		Uid:        string(pod.UID),
		Name:       pod.Name,
		CreatedMs:  timeMs(&pod.CreationTimestamp),
		Template:   template.Id,
		Phase:      phase(pod),
		Node:       pod.Spec.NodeName,
		DeadlineMs: timeMs(pod.DeletionTimestamp),
		Exit:       lastExit(&pod.Status),
	}
	if template.DoNotDisruptForMs > 0 {
		projected.StartedMs = timeMs(pod.Status.StartTime)
	}
	observation := observe(pb.ObjectKind_OBJECT_KIND_POD, pod, &pb.Event{Kind: &pb.Event_Pod{Pod: projected}})
	observation.Template = template
	if value, given := pod.Annotations[api.AnnotationDoNotDisrupt]; given {
		observation.VoidProtection = !template.DoNotDisrupt && value != "false"
	}
	if projected.Phase == pb.PodPhase_POD_PHASE_UNSCHEDULABLE {
		observation.SchedulerMessage = normaliseMessage(podCondition(pod, corev1.PodScheduled).Message)
	}
	return observation
}

func phase(pod *corev1.Pod) pb.PodPhase {
	bound := pod.Spec.NodeName != ""
	switch {
	case pod.Status.Phase == corev1.PodSucceeded:
		return pb.PodPhase_POD_PHASE_SUCCEEDED
	case pod.Status.Phase == corev1.PodFailed:
		return pb.PodPhase_POD_PHASE_FAILED
	case bound && pod.Status.Phase != corev1.PodRunning:
		return pb.PodPhase_POD_PHASE_STARTING
	case bound && podCondition(pod, corev1.PodReady).Status == corev1.ConditionTrue:
		return pb.PodPhase_POD_PHASE_READY
	case bound:
		return pb.PodPhase_POD_PHASE_RUNNING
	case len(pod.Spec.SchedulingGates) > 0:
		return pb.PodPhase_POD_PHASE_GATED
	case pod.Status.NominatedNodeName != "":
		return pb.PodPhase_POD_PHASE_PREEMPTING
	case podCondition(pod, corev1.PodScheduled).Reason == corev1.PodReasonUnschedulable:
		return pb.PodPhase_POD_PHASE_UNSCHEDULABLE
	default:
		return pb.PodPhase_POD_PHASE_UNSPECIFIED
	}
}

// podCondition gives the zero value for a condition that is absent.
func podCondition(pod *corev1.Pod, conditionType corev1.PodConditionType) corev1.PodCondition {
	for i := range pod.Status.Conditions {
		if pod.Status.Conditions[i].Type == conditionType {
			return pod.Status.Conditions[i]
		}
	}
	return corev1.PodCondition{}
}

// lastExit leaves out termination messages, which hold whatever the container wrote.
func lastExit(status *corev1.PodStatus) *pb.ContainerExit {
	if status.Phase == corev1.PodFailed && status.Reason != "" {
		// The kubelet refused or evicted the pod, which explains any exit of its containers.
		return &pb.ContainerExit{Reason: status.Reason}
	}
	var exit *pb.ContainerExit
	var exitMs int64
	for _, containers := range [...][]corev1.ContainerStatus{status.InitContainerStatuses, status.ContainerStatuses} {
		for i := range containers {
			c := &containers[i]
			for _, ended := range [...]*corev1.ContainerStateTerminated{c.State.Terminated, c.LastTerminationState.Terminated} {
				if ended != nil && ended.ExitCode != 0 && (exit == nil || timeMs(&ended.FinishedAt) > exitMs) {
					exit = &pb.ContainerExit{Container: c.Name, Code: ended.ExitCode, Reason: ended.Reason, Restarts: c.RestartCount}
					exitMs = timeMs(&ended.FinishedAt)
				}
			}
		}
	}
	return exit
}

// normaliseMessage keeps the sorted causes from kube-scheduler's message, without the counts and
// names that change from one pod or moment to the next, and without the part on preemption.
func normaliseMessage(message string) string {
	if message == "" {
		return ""
	}
	if _, causes, found := strings.Cut(message, " nodes are available: "); found {
		message = causes
	}
	message, _, _ = strings.Cut(message, ". ")
	causes := strings.Split(strings.TrimSuffix(message, "."), ", ")
	for i, cause := range causes {
		cause = strings.TrimLeft(cause, "0123456789 ")
		if taintKey, _, found := strings.Cut(cause, ": "); found && strings.Contains(taintKey, "{") {
			cause = taintKey + "}"
		}
		causes[i] = withoutQuoted(cause)
	}
	slices.Sort(causes)
	message = strings.Join(slices.Compact(causes), ", ")
	return phrase.Clip(message, maxMessageBytes)
}

func withoutQuoted(text string) string {
	before, rest, found := strings.Cut(text, ` "`)
	if !found {
		return text
	}
	_, after, _ := strings.Cut(rest, `"`)
	return before + withoutQuoted(after)
}
