package living

import (
	"fmt"
	"math"
	"slices"
	"time"

	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/util/intstr"

	"github.com/karp-sh/karp/bench/internal/workload"
)

// web deals the kinds of service out in turn, so that a small cluster has all of them too.
func web(services int) func(*Day) {
	return func(d *Day) {
		for i := range services {
			cpu := d.pick(50, 100, 100, 100, 200, 250, 250, 250, 500, 500, 500, 1000, 1000, 1500, 2000, 3000)
			pod := workload.Template(fmt.Sprint("web", i), cpu, cpu*d.pick(1, 2, 2, 3, 4, 4, 8), 0)
			switch i % 10 {
			case 0, 1, 2:
				d.addService(pod, []level{{0, 1}})
			case 3:
				keepApart(&pod)
				d.addBudget(&pod, intstr.FromInt32(1))
				d.addService(pod, []level{{0, 3}})
			case 4:
				spread(&pod, corev1.LabelHostname, 2, corev1.DoNotSchedule)
				d.addAutoscaled(pod)
			case 5, 6:
				spread(&pod, corev1.LabelTopologyZone, 1, corev1.DoNotSchedule)
				d.addAutoscaled(pod)
			case 7:
				spread(&pod, corev1.LabelTopologyZone, 1, corev1.ScheduleAnyway)
				d.addAutoscaled(pod)
			default:
				d.addAutoscaled(pod)
			}
			for at := range d.arrivals(0, 2*day) {
				d.addRollout(&pod, at)
			}
		}
	}
}

func keepApart(pod *corev1.PodTemplateSpec) {
	pod.Spec.Affinity = &corev1.Affinity{PodAntiAffinity: &corev1.PodAntiAffinity{
		RequiredDuringSchedulingIgnoredDuringExecution: []corev1.PodAffinityTerm{{TopologyKey: corev1.LabelHostname, LabelSelector: siblings(pod)}},
	}}
}

func spread(pod *corev1.PodTemplateSpec, key string, skew int32, otherwise corev1.UnsatisfiableConstraintAction) {
	pod.Spec.TopologySpreadConstraints = []corev1.TopologySpreadConstraint{
		{TopologyKey: key, MaxSkew: skew, WhenUnsatisfiable: otherwise, LabelSelector: siblings(pod)},
	}
}

func (d *Day) addAutoscaled(pod corev1.PodTemplateSpec) {
	if d.chance(60) {
		d.addBudget(&pod, intstr.FromString("20%"))
	}
	d.addService(pod, d.autoscale(min(max(d.logNormal(13, 0.8), 4), 150)))
}

// autoscale follows a load as a HorizontalPodAutoscaler does by default: it ignores a tenth either
// way, and scales down only to the most that it wanted in five minutes. The day starts near its
// peak, so that a short run has to consolidate too.
func (d *Day) autoscale(peakReplicas float64) []level {
	const (
		tolerance, stableMinutes = 0.1, 5
		// The noise is a share of the load, and keeps this much of itself from one minute to the next.
		noiseSigma, noiseMemory = 0.12, 0.96
	)
	shift := time.Duration(d.random.NormFloat64() * float64(90*time.Minute))
	offset := time.Duration(d.random.IntN(60)) * time.Second
	levels := []level{{0, max(2, int(math.Ceil(peakReplicas*wave(shift, day, 0.4))))}}
	wanted, noise := []int{levels[0].replicas}, 0.0
	for at := time.Minute + offset; at < d.length; at += time.Minute {
		noise = noiseMemory*noise + noiseSigma*math.Sqrt(1-noiseMemory*noiseMemory)*d.random.NormFloat64()
		load, current := peakReplicas*wave(at+shift, day, 0.4)*math.Exp(noise), levels[len(levels)-1].replicas
		want := current
		if math.Abs(load/float64(current)-1) > tolerance {
			want = max(2, int(math.Ceil(load)))
		}
		wanted = append(wanted, want)
		if next := slices.Max(wanted[max(0, len(wanted)-stableMinutes):]); next != current {
			levels = append(levels, level{at, next})
		}
	}
	return levels
}
