package workload

import (
	"cmp"
	"maps"
	"slices"

	appsv1 "k8s.io/api/apps/v1"
	"k8s.io/apimachinery/pkg/api/equality"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/util/intstr"

	"github.com/karp-sh/karp/internal/manifest"
	"github.com/karp-sh/karp/internal/sim/apiserver"
)

type deployments struct {
	*controllers
	// current names each Deployment's newest ReplicaSet, until the Deployment changes.
	current map[apiserver.Key]apiserver.Key
}

func (c *controllers) startDeployments() {
	d := &deployments{c, map[apiserver.Key]apiserver.Key{}}
	queue := control(c, kindDeployment, c.Deployments, d.sync)
	c.Deployments.Watch(func(before, after *appsv1.Deployment) { delete(d.current, apiserver.KeyOf(cmp.Or(after, before))) })
	c.ReplicaSets.Watch(func(before, after *appsv1.ReplicaSet) {
		if owner := apiserver.ControllerOf(cmp.Or(after, before)); owner.Kind == kindDeployment {
			queue.Add(owner.Key)
		}
	})
	c.Pods.Watch(func(before, after *apiserver.Pod) {
		if after == nil || before.Ready() != after.Ready() {
			if owner := c.Workload(cmp.Or(after, before)); owner.Kind == kindDeployment {
				queue.Add(owner.Key)
			}
		}
	})
}

func (d *deployments) sync(deployment *appsv1.Deployment) {
	var sets []*appsv1.ReplicaSet
	for _, key := range d.Dependents(idOf(kindDeployment, deployment), kindReplicaSet) {
		sets = append(sets, d.ReplicaSets.Get(key))
	}
	newest := d.newestSet(deployment, sets)
	old := slices.DeleteFunc(sets, func(set *appsv1.ReplicaSet) bool { return set == newest })
	slices.SortStableFunc(old, func(a, b *appsv1.ReplicaSet) int { return a.CreationTimestamp.Compare(b.CreationTimestamp.Time) })
	old = slices.DeleteFunc(old, func(set *appsv1.ReplicaSet) bool {
		spent := replicasOf(set) == 0 && len(d.Dependents(idOf(kindReplicaSet, set), "Pod")) == 0
		if spent {
			d.ReplicaSets.Delete(apiserver.KeyOf(set))
		}
		return spent
	})
	switch {
	case len(old) == 0:
		d.resize(newest, valueOr(deployment.Spec.Replicas, 1))
	case deployment.Spec.Paused:
	case deployment.Spec.Strategy.Type == appsv1.RecreateDeploymentStrategyType:
		for _, set := range old {
			d.resize(set, 0)
		}
	default:
		d.roll(deployment, newest, old)
	}
}

func replicasOf(set *appsv1.ReplicaSet) int { return valueOr(set.Spec.Replicas, 1) }

func (d *deployments) newestSet(deployment *appsv1.Deployment, sets []*appsv1.ReplicaSet) *appsv1.ReplicaSet {
	key := apiserver.KeyOf(deployment)
	if set := d.ReplicaSets.Get(d.current[key]); set != nil {
		return set
	}
	for _, set := range sets {
		template := set.Spec.Template
		template.Labels = maps.Clone(template.Labels)
		delete(template.Labels, appsv1.DefaultDeploymentUniqueLabelKey)
		if equality.Semantic.DeepEqual(template, deployment.Spec.Template) {
			d.current[key] = apiserver.KeyOf(set)
			return set
		}
	}
	set := ReplicaSetOf(deployment, manifest.TemplateHash(&deployment.Spec.Template))
	for d.ReplicaSets.Create(set) != nil {
		set.Name += "x" // The name is taken by a set with another template.
	}
	d.current[key] = apiserver.KeyOf(set)
	return set
}

// ReplicaSetOf returns the empty ReplicaSet that a Deployment makes for its template, whose hash is given.
func ReplicaSetOf(deployment *appsv1.Deployment, hash string) *appsv1.ReplicaSet {
	revision := map[string]string{appsv1.DefaultDeploymentUniqueLabelKey: hash}
	set := &appsv1.ReplicaSet{
		ObjectMeta: metav1.ObjectMeta{Namespace: deployment.Namespace, Name: deployment.Name + "-" + hash, OwnerReferences: ownedBy(kindDeployment, deployment)},
		Spec:       appsv1.ReplicaSetSpec{Replicas: new(int32(0)), Template: deployment.Spec.Template, Selector: cmp.Or(deployment.Spec.Selector.DeepCopy(), &metav1.LabelSelector{})},
	}
	set.Spec.Template.Labels = merged(set.Spec.Template.Labels, revision)
	set.Spec.Selector.MatchLabels = merged(set.Spec.Selector.MatchLabels, revision)
	return set
}

func (d *deployments) resize(set *appsv1.ReplicaSet, replicas int) {
	if replicasOf(set) != replicas {
		d.ReplicaSets.Edit(apiserver.KeyOf(set), func(s *appsv1.ReplicaSet) { s.Spec.Replicas = new(int32(replicas)) })
	}
}

// roll takes one step of a rolling update.
func (d *deployments) roll(deployment *appsv1.Deployment, newest *appsv1.ReplicaSet, old []*appsv1.ReplicaSet) {
	wanted := valueOr(deployment.Spec.Replicas, 1)
	limits := cmp.Or(deployment.Spec.Strategy.RollingUpdate, &appsv1.RollingUpdateDeployment{})
	surge := scaled(limits.MaxSurge, intstr.FromString("25%"), wanted, true)
	unavailable := scaled(limits.MaxUnavailable, intstr.FromString("25%"), wanted, false)
	if surge == 0 && unavailable == 0 {
		unavailable = 1
	}
	readyOf := func(set *appsv1.ReplicaSet) int {
		return min(d.counts[idOf(kindReplicaSet, set)].ready, replicasOf(set))
	}
	oldReplicas, ready := 0, readyOf(newest)
	for _, set := range old {
		oldReplicas, ready = oldReplicas+replicasOf(set), ready+readyOf(set)
	}
	d.resize(newest, min(wanted, max(replicasOf(newest), wanted+surge-oldReplicas)))

	// Old pods that are not ready go first; ready ones go only while enough others are.
	mayGo, readyMayGo := oldReplicas+readyOf(newest)-(wanted-unavailable), max(ready-(wanted-unavailable), 0)
	for _, set := range old {
		unready := replicasOf(set) - readyOf(set)
		going := max(min(mayGo, replicasOf(set), unready+readyMayGo), 0)
		mayGo, readyMayGo = mayGo-going, readyMayGo-max(going-unready, 0)
		d.resize(set, replicasOf(set)-going)
	}
}
