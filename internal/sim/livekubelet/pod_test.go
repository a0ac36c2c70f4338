package livekubelet

import (
	"fmt"
	"slices"
	"testing"
	"time"

	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
)

func TestAPodsLifeFollowsItsFateAndRestartPolicy(t *testing.T) {
	const (
		starts = "2s Running ready=True restarts=0"
		waits  = "7s Running ready=False restarts=0"
	)
	ends := func(code int32) Fate {
		return Fate{StartsIn: 2 * time.Second, RunsFor: 5 * time.Second, ExitCode: code}
	}
	loops := []string{starts, waits, "17s Running ready=True restarts=1", "22s Running ready=False restarts=1", "42s Running ready=True restarts=2"}
	for _, c := range []struct {
		policy corev1.RestartPolicy
		fate   Fate
		want   []string
	}{
		{corev1.RestartPolicyAlways, Fate{StartsIn: 2 * time.Second}, []string{starts}},
		{corev1.RestartPolicyNever, ends(1), []string{starts, "7s Failed ready=False restarts=0"}},
		{corev1.RestartPolicyOnFailure, ends(0), []string{starts, "7s Succeeded ready=False restarts=0"}},
		{corev1.RestartPolicyOnFailure, ends(1), loops},
		{corev1.RestartPolicyAlways, ends(0), loops},
	} {
		bound := time.Unix(1_800_000_000, 0)
		pod := &corev1.Pod{Spec: corev1.PodSpec{RestartPolicy: c.policy, Containers: []corev1.Container{{Name: "main"}}}}
		pod.Status.Conditions = []corev1.PodCondition{{Type: corev1.PodScheduled, LastTransitionTime: metav1.NewTime(bound)}}
		var got []string
		for age := time.Duration(0); age < 45*time.Second && !hasEnded(pod); age += time.Second {
			if next := advance(pod, c.fate, bound.Add(age)); next != nil {
				pod = next
				got = append(got, fmt.Sprintf("%v %s ready=%s restarts=%d",
					age, pod.Status.Phase, condition(pod, corev1.PodReady).Status, pod.Status.ContainerStatuses[0].RestartCount))
			}
		}
		if !slices.Equal(got, c.want) {
			t.Errorf("%s with %+v:\ngot  %q\nwant %q", c.policy, c.fate, got, c.want)
		}
	}
}
