package metrics

import (
	"github.com/prometheus/client_golang/prometheus"

	"github.com/karp-sh/karp/internal/core/state"
	pb "github.com/karp-sh/karp/proto"
)

var (
	unboundTime          = gauge{"karpenter_pods_unbound_time_seconds", "The age of a pod that has no node."}
	unstartedTime        = gauge{"karpenter_pods_unstarted_time_seconds", "The age of a pod that has yet to be ready."}
	undecidedTime        = gauge{"karpenter_pods_provisioning_scheduling_undecided_time_seconds", "How long a pod has waited for its first pass."}
	plannedUnboundTime   = gauge{"karpenter_pods_provisioning_unbound_time_seconds", "How long ago karp found room for a pod that has no node."}
	plannedUnstartedTime = gauge{"karpenter_pods_provisioning_unstarted_time_seconds", "How long ago karp found room for a pod that has yet to be ready."}
)

// podTimer follows each pod until it is first ready, and keeps nothing of the others. It belongs to the engine's goroutine.
type podTimer struct {
	startup                                      prometheus.Summary
	bound, decided, plannedBound, plannedStartup prometheus.Histogram

	starting map[uint64]podProgress
	// undecided holds when each pod that waits for its first pass was seen to be unschedulable.
	undecided map[uint64]int64
}

type podProgress struct {
	// plannedMs is when karp first found room for the pod, or 0.
	plannedMs int64
	noticed   bool
}

func newPodTimer(define definer) *podTimer {
	return &podTimer{
		startup: define.NewSummary(prometheus.SummaryOpts{
			Name: "karpenter_pods_startup_duration_seconds", Help: "From a pod's creation until it is first ready.", Objectives: quantiles(),
		}),
		bound:          define.NewHistogram(histogramOptions("karpenter_pods_bound_duration_seconds", "From a pod's creation until it has a node.")),
		decided:        define.NewHistogram(histogramOptions("karpenter_pods_scheduling_decision_duration_seconds", "From seeing a pod unschedulable until the first pass for it.")),
		plannedBound:   define.NewHistogram(histogramOptions("karpenter_pods_provisioning_bound_duration_seconds", "From finding room for a pod until it has a node.")),
		plannedStartup: define.NewHistogram(histogramOptions("karpenter_pods_provisioning_startup_duration_seconds", "From finding room for a pod until it is first ready.")),
		starting:       map[uint64]podProgress{}, undecided: map[uint64]int64{},
	}
}

func (t *podTimer) event(s *state.State, event *pb.Event) {
	switch kind := event.Kind.(type) {
	case *pb.Event_Pod:
		t.observe(s, kind.Pod, event.TimeMs)
	case *pb.Event_PodRemoved:
		t.forget(kind.PodRemoved)
	case *pb.Event_Pass:
		if kind.Pass.Stage == pb.Pass_STAGE_PROVISION {
			for _, seenMs := range t.undecided {
				t.decided.Observe(secondsBetween(seenMs, event.TimeMs))
			}
			t.undecided = map[uint64]int64{}
		}
	case *pb.Event_Decision:
		t.plan(kind.Decision.GetCreateClaim().GetPods(), event.TimeMs)
		t.plan(kind.Decision.GetReserve().GetPods(), event.TimeMs)
	}
}

// observe times only pods that were seen starting, so that one that turns ready again does not count twice.
func (t *podTimer) observe(s *state.State, pod *pb.Pod, nowMs int64) {
	before := s.Pods.Get(pod.Id)
	progress, followed := t.starting[pod.Id]
	if pod.Phase != pb.PodPhase_POD_PHASE_UNSCHEDULABLE {
		delete(t.undecided, pod.Id)
	} else if !progress.noticed {
		progress.noticed = true
		if hasSpareRoom(s, pod, before) {
			progress.plannedMs = nowMs
			t.decided.Observe(0)
		} else {
			t.undecided[pod.Id] = nowMs
		}
	}
	if before != nil && before.Node == "" && pod.Node != "" {
		t.bound.Observe(secondsBetween(before.CreatedMs, nowMs))
		observeSince(t.plannedBound, progress.plannedMs, nowMs)
	}
	switch {
	case pod.Phase <= pb.PodPhase_POD_PHASE_STARTING:
		t.starting[pod.Id] = progress
	case pod.Phase == pb.PodPhase_POD_PHASE_RUNNING:
	case pod.Phase == pb.PodPhase_POD_PHASE_READY && followed && before != nil:
		t.startup.Observe(secondsBetween(before.CreatedMs, nowMs))
		observeSince(t.plannedStartup, progress.plannedMs, nowMs)
		t.forget(pod.Id)
	default:
		t.forget(pod.Id)
	}
}

// hasSpareRoom reports whether room that was nominated for a pod's class awaits it, so that it needs no pass.
func hasSpareRoom(s *state.State, pod *pb.Pod, before *state.Pod) bool {
	class := s.PodClasses.Get(pod.Template)
	if class == nil && before != nil {
		class = before.Class
	}
	return class != nil && s.PendingRoom(class) > class.Demand(state.Pending)
}

func (t *podTimer) plan(pods []uint64, nowMs int64) {
	for _, id := range pods {
		if progress, followed := t.starting[id]; followed && progress.plannedMs == 0 {
			progress.plannedMs = nowMs
			t.starting[id] = progress
		}
	}
}

func (t *podTimer) forget(id uint64) {
	delete(t.starting, id)
	delete(t.undecided, id)
}

func observeSince(histogram prometheus.Observer, sinceMs, nowMs int64) {
	if sinceMs != 0 {
		histogram.Observe(secondsBetween(sinceMs, nowMs))
	}
}

// startingPod is the sample of a pod that has yet to be ready.
type startingPod struct {
	name                              string
	template                          *pb.PodTemplate
	createdMs, undecidedMs, plannedMs int64
	bound                             bool
}

// sample also gives the pending pods that have not changed since this replica began to lead.
func (t *podTimer) sample(p *state.Pod) (_ startingPod, starting bool) {
	if p.Phase > pb.PodPhase_POD_PHASE_RUNNING {
		return startingPod{}, false
	}
	progress, followed := t.starting[p.ID]
	return startingPod{p.Name, p.Class.Template, p.CreatedMs, t.undecided[p.ID], progress.plannedMs, p.Node != ""},
		followed || p.Phase <= pb.PodPhase_POD_PHASE_STARTING
}

func (out *sample) streamStartingPods(to *stream) {
	for _, timer := range []struct {
		gauge
		onlyUnbound bool
		sinceMs     func(startingPod) int64
	}{
		{unboundTime, true, func(p startingPod) int64 { return p.createdMs }},
		{unstartedTime, false, func(p startingPod) int64 { return p.createdMs }},
		{undecidedTime, true, func(p startingPod) int64 { return p.undecidedMs }},
		{plannedUnboundTime, true, func(p startingPod) int64 { return p.plannedMs }},
		{plannedUnstartedTime, false, func(p startingPod) int64 { return p.plannedMs }},
	} {
		to.begin(timer.gauge)
		for _, p := range out.starting {
			if sinceMs := timer.sinceMs(p); sinceMs != 0 && (!p.bound || !timer.onlyUnbound) {
				to.add(secondsBetween(sinceMs, out.nowMs), "name", p.name, "namespace", p.template.Namespace)
			}
		}
	}
}
