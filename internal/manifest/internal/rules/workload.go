package rules

import (
	"maps"
	"slices"

	appsv1 "k8s.io/api/apps/v1"
	batchv1 "k8s.io/api/batch/v1"
	corev1 "k8s.io/api/core/v1"
	policyv1 "k8s.io/api/policy/v1"
	storagev1 "k8s.io/api/storage/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/karp-sh/karp/internal/api"
	"github.com/karp-sh/karp/internal/core/model"
	"github.com/karp-sh/karp/internal/manifest/internal/tree"
)

// MaxPods is the most pods that one workload, and all of them together, may stand for.
const MaxPods = 1_000_000

// at names a field whose line is looked up only if something is wrong with it.
func at(path string) tree.Field { return tree.Field{Path: path} }

// Other checks an object that is neither a pool nor a class, decoded from root.
func Other(object metav1.Object, root tree.Field) []tree.Problem {
	var c checker
	c.objectName(root)
	switch o := object.(type) {
	case *corev1.Pod:
		c.labels("metadata.labels", o.Labels)
		c.podSpec("spec", &o.Spec)
	case *api.NodeOverlay:
		c.overlay(root)
	case *api.CapacityBuffer:
		c.buffer(root)
	case *corev1.PodTemplate:
		c.template("template", &o.Template)
	case *appsv1.Deployment:
		c.count("spec.replicas", o.Spec.Replicas)
		c.controller(o.Spec.Selector, &o.Spec.Template)
	case *appsv1.ReplicaSet:
		c.count("spec.replicas", o.Spec.Replicas)
		c.controller(o.Spec.Selector, &o.Spec.Template)
	case *appsv1.StatefulSet:
		c.count("spec.replicas", o.Spec.Replicas)
		c.controller(o.Spec.Selector, &o.Spec.Template)
	case *appsv1.DaemonSet:
		c.controller(o.Spec.Selector, &o.Spec.Template)
	case *batchv1.Job:
		c.job("spec", &o.Spec)
	case *batchv1.CronJob:
		c.cronLine(at("spec.schedule"), o.Spec.Schedule)
		c.oneOf(root.Get("spec", "concurrencyPolicy"), "Allow", "Forbid", "Replace")
		c.job("spec.jobTemplate.spec", &o.Spec.JobTemplate.Spec)
	case *policyv1.PodDisruptionBudget:
		c.selector("spec.selector", o.Spec.Selector)
		c.oneOf(root.Get("spec", "unhealthyPodEvictionPolicy"), "IfHealthyBudget", "AlwaysAllow")
		if o.Spec.MinAvailable != nil && o.Spec.MaxUnavailable != nil {
			c.failf(at("spec.maxUnavailable"), "give only one of minAvailable and maxUnavailable")
		}
	case *storagev1.StorageClass:
		c.oneOf(root.Get("volumeBindingMode"), "Immediate", "WaitForFirstConsumer")
	case *corev1.Node:
		for _, taint := range root.Get("spec", "taints").Items() {
			c.required(taint, "key", "effect")
			c.oneOf(taint.Get("effect"), taintEffects...)
		}
	}
	for i := range c.problems {
		c.problems[i].Line = root.LineOf(c.problems[i].Field)
	}
	return c.problems
}

func (c *checker) count(path string, n *int32) {
	switch {
	case n == nil:
	case *n < 0:
		c.failf(at(path), "%d is negative", *n)
	case *n > MaxPods:
		c.failf(at(path), "%d is more than the limit of %d pods", *n, MaxPods)
	}
}

func (c *checker) job(path string, spec *batchv1.JobSpec) {
	c.count(path+".parallelism", spec.Parallelism)
	if spec.Completions != nil && *spec.Completions < 0 {
		c.failf(at(path+".completions"), "%d is negative", *spec.Completions)
	}
	c.template(path+".template", &spec.Template)
}

func (c *checker) controller(selector *metav1.LabelSelector, template *corev1.PodTemplateSpec) {
	c.template("spec.template", template)
	// An API server rejects these two, but they leave no doubt about the pods.
	if selector == nil {
		c.warnf(model.WarningSelector, at("spec.selector"), "is missing, and an API server requires it")
		return
	}
	c.selector("spec.selector", selector)
	for _, key := range slices.Sorted(maps.Keys(selector.MatchLabels)) {
		if want := selector.MatchLabels[key]; template.Labels[key] != want {
			c.warnf(model.WarningSelector, at(tree.Join("spec.selector.matchLabels", key)),
				"the template's labels lack %s=%s, and an API server requires them to match", tree.Shorten(key), tree.Shorten(want))
		}
	}
}

func (c *checker) template(path string, template *corev1.PodTemplateSpec) {
	c.labels(path+".metadata.labels", template.Labels)
	c.podSpec(path+".spec", &template.Spec)
}

func (c *checker) labels(path string, labels map[string]string) {
	before := len(c.problems)
	for key, value := range labels {
		f := at(tree.Join(path, key))
		c.labelKey(f, key)
		c.labelValue(f, value)
	}
	c.sortFrom(before)
}

func (c *checker) selector(path string, selector *metav1.LabelSelector) {
	if selector == nil {
		return
	}
	for i, expression := range selector.MatchExpressions {
		item := tree.Index(path+".matchExpressions", i)
		c.among(at(item+".operator"), string(expression.Operator), "In", "NotIn", "Exists", "DoesNotExist")
		c.expression(item, expression.Key, string(expression.Operator), expression.Values)
	}
}
