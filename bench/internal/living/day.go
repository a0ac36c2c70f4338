package living

import (
	"math/rand/v2"
	"time"

	appsv1 "k8s.io/api/apps/v1"
	batchv1 "k8s.io/api/batch/v1"
	corev1 "k8s.io/api/core/v1"
	policyv1 "k8s.io/api/policy/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/runtime"
	"k8s.io/apimachinery/pkg/util/intstr"
)

// quietEnd is how long before the end the last pod is asked for, so that one still pending then is stuck.
const quietEnd = 5 * time.Minute

// Day is one run: what the simulator is to do, and the demand that follows from it.
type Day struct {
	seed   uint64
	length time.Duration
	pool   pool
	random *rand.Rand

	objects  []runtime.Object
	rules    []podRule
	timeline []step
	changes  []change
}

// A level is a Deployment's replicas from some time on.
type level struct {
	at       time.Duration
	replicas int
}

func (d *Day) lastArrival() time.Duration { return d.length - quietEnd }

func appOf(pod *corev1.PodTemplateSpec) string { return pod.Labels["app"] }

func siblings(pod *corev1.PodTemplateSpec) *metav1.LabelSelector {
	return &metav1.LabelSelector{MatchLabels: pod.Labels}
}

// addService adds a Deployment, which has no pods until its first level.
func (d *Day) addService(pod corev1.PodTemplateSpec, levels []level) {
	name, replicas := appOf(&pod), 0
	deployment := &appsv1.Deployment{
		TypeMeta: metav1.TypeMeta{APIVersion: "apps/v1", Kind: "Deployment"}, ObjectMeta: metav1.ObjectMeta{Name: name},
		Spec: appsv1.DeploymentSpec{Replicas: new(int32(0)), Selector: siblings(&pod), Template: pod},
	}
	d.objects = append(d.objects, deployment)
	d.rules = append(d.rules, podRule{Name: name, ReadyAfter: duration(15 * time.Second), StopsIn: duration(10 * time.Second)})
	for _, l := range levels {
		switch {
		case l.at > d.lastArrival():
			return
		case l.at == 0:
			*deployment.Spec.Replicas = int32(l.replicas)
		default:
			d.timeline = append(d.timeline, step{At: duration(l.at), Scale: &scale{"deployment/" + name, l.replicas}})
		}
		d.changes = append(d.changes, change{l.at, &pod.Spec, l.replicas - replicas})
		replicas = l.replicas
	}
}

func (d *Day) addBudget(pod *corev1.PodTemplateSpec, maxUnavailable intstr.IntOrString) {
	d.objects = append(d.objects, &policyv1.PodDisruptionBudget{
		TypeMeta: metav1.TypeMeta{APIVersion: "policy/v1", Kind: "PodDisruptionBudget"}, ObjectMeta: metav1.ObjectMeta{Name: appOf(pod)},
		Spec: policyv1.PodDisruptionBudgetSpec{Selector: siblings(pod), MaxUnavailable: &maxUnavailable},
	})
}

func (d *Day) addRollout(pod *corev1.PodTemplateSpec, at time.Duration) {
	d.timeline = append(d.timeline, step{At: duration(at), Rollout: "deployment/" + appOf(pod)})
}

// addJob adds a Job of one pod, which must not be disrupted.
func (d *Day) addJob(pod corev1.PodTemplateSpec, at, runFor time.Duration) {
	pod.Annotations = map[string]string{"karpenter.sh/do-not-disrupt": "true"}
	pod.Spec.RestartPolicy = corev1.RestartPolicyNever
	job := &batchv1.Job{
		TypeMeta: metav1.TypeMeta{APIVersion: "batch/v1", Kind: "Job"}, ObjectMeta: metav1.ObjectMeta{Name: appOf(&pod)},
		Spec: batchv1.JobSpec{Template: pod},
	}
	d.rules = append(d.rules, podRule{Name: job.Name, RunFor: duration(runFor)})
	d.timeline = append(d.timeline, step{At: duration(at), Apply: []*batchv1.Job{job}})
	d.changes = append(d.changes, change{at, &pod.Spec, 1}, change{at + runFor, &pod.Spec, -1})
}
