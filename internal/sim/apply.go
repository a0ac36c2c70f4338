package sim

import (
	"cmp"
	"fmt"
	"maps"
	"reflect"
	"slices"

	appsv1 "k8s.io/api/apps/v1"
	batchv1 "k8s.io/api/batch/v1"
	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/api/equality"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/runtime"

	"github.com/karp-sh/karp/internal/api"
	"github.com/karp-sh/karp/internal/sim/apiserver"
	"github.com/karp-sh/karp/internal/sim/scenario"
	"github.com/karp-sh/karp/internal/sim/workload"
)

// applyOrder puts what admission needs first, and pods after their owners and nodes.
func applyOrder(object metav1.Object) int {
	switch scenario.KindOf(object) {
	case "Namespace", "LimitRange", "PriorityClass", "RuntimeClass", "StorageClass", api.KindEC2NodeClass:
		return 0
	case api.KindNodeClaim:
		return 2
	case "Pod":
		return 3
	default:
		return 1
	}
}

// apply creates or updates copies of the objects. With renew, one that has a generateName gets a new name.
func (s *Simulation) apply(objects []metav1.Object, renew bool) error {
	objects = slices.Clone(objects)
	slices.SortStableFunc(objects, func(a, b metav1.Object) int { return applyOrder(a) - applyOrder(b) })
	families := podFamilies{}
	for _, given := range objects {
		object := given.(runtime.Object).DeepCopyObject().(metav1.Object)
		if renew && object.GetGenerateName() != "" {
			object.SetName("")
		}
		s.ensureNamespace(object.GetNamespace())
		if err := s.applyOne(object, families); err != nil {
			return fmt.Errorf("%s %s: %w", scenario.KindOf(given), given.GetName(), err)
		}
	}
	return s.adoptInstances(objects)
}

func (s *Simulation) ensureNamespace(name string) {
	if name != "" && s.Cluster.Namespaces.Named(name) == nil {
		s.fail(s.applyOne(&corev1.Namespace{ObjectMeta: metav1.ObjectMeta{Name: name}}, nil))
	}
}

func (s *Simulation) applyOne(object metav1.Object, families podFamilies) error {
	c := s.Cluster
	c.Configure(object)
	switch o := object.(type) {
	case *corev1.Pod:
		return s.applyPod(o, families)
	case *corev1.Node:
		if c.Nodes.Named(o.Name) == nil {
			s.fleet.Adopt(o)
		}
	case *corev1.Namespace:
		metav1.SetMetaDataLabel(&o.ObjectMeta, corev1.LabelMetadataName, o.Name)
	case *corev1.PersistentVolumeClaim:
		if c.VolumeClaims.Get(apiserver.KeyOf(o)) != nil {
			return nil // Nothing that matters here can be changed.
		}
		return c.CreateVolumeClaim(o)
	case *api.EC2NodeClass:
		s.CloudWorld.Resolved[o.Name] = o.Status
	case *batchv1.CronJob:
		if _, err := workload.ScheduleOf(o); err != nil {
			return err
		}
	}
	return s.put(object)
}

// put does what kubectl apply does: it replaces all but the metadata and the status, and leaves the
// labels and annotations that others have added.
func (s *Simulation) put(object metav1.Object) error {
	table := s.Cluster.Resource(scenario.KindOf(object))
	if table == nil {
		return nil // Only admission needs it.
	}
	old := table.Find(apiserver.KeyOf(object))
	if old == nil {
		if object.GetName() != "" {
			s.mergeMetadata(object, object)
		}
		return table.Add(object)
	}
	table.Change(apiserver.KeyOf(object), func(stored metav1.Object) {
		into, from := reflect.ValueOf(stored).Elem(), reflect.ValueOf(object).Elem()
		for i := range into.NumField() {
			if name := into.Type().Field(i).Name; name != "TypeMeta" && name != "ObjectMeta" && name != "Status" {
				into.Field(i).Set(from.Field(i))
			}
		}
		if !equality.Semantic.DeepEqual(old, stored) {
			stored.SetGeneration(old.GetGeneration() + 1)
		}
		s.mergeMetadata(stored, object)
	})
	return nil
}

func (s *Simulation) mergeMetadata(stored, given metav1.Object) {
	merge := func(current, last, next map[string]string) map[string]string {
		merged := map[string]string{}
		for key, value := range current {
			if _, ours := last[key]; !ours {
				merged[key] = value
			}
		}
		maps.Copy(merged, next)
		return merged
	}
	id := apiserver.ObjectID{Kind: scenario.KindOf(given), Key: apiserver.KeyOf(given)}
	last, next := s.applied[id], metav1.ObjectMeta{Labels: given.GetLabels(), Annotations: given.GetAnnotations()}
	s.applied[id] = next
	stored.SetLabels(merge(stored.GetLabels(), last.Labels, next.Labels))
	stored.SetAnnotations(merge(stored.GetAnnotations(), last.Annotations, next.Annotations))
}

// podFamilies lets the like pods of a dump share their spec.
type podFamilies map[string]*apiserver.Pod

func (s *Simulation) applyPod(pod *corev1.Pod, families podFamilies) error {
	if s.Cluster.Pods.Get(apiserver.KeyOf(pod)) != nil {
		s.Cluster.Pods.Edit(apiserver.KeyOf(pod), func(stored *apiserver.Pod) {
			stored.Family, stored.Labels, stored.Annotations = &apiserver.Family{}, pod.Labels, pod.Annotations
			if len(pod.Spec.SchedulingGates) == 0 && len(stored.Spec.SchedulingGates) > 0 {
				stored.Spec.SchedulingGates, stored.Status.Conditions = nil, nil
			}
		})
		return nil
	}
	admitted := s.Cluster.Admit(pod)
	if owner := apiserver.ControllerOf(pod); owner.Kind == "ReplicaSet" {
		if err := s.supplyReplicaSet(owner.Key, pod); err != nil {
			return err
		}
		like := corev1.Pod{ObjectMeta: metav1.ObjectMeta{Namespace: pod.Namespace, Name: owner.Name, Labels: pod.Labels, Annotations: pod.Annotations}, Spec: admitted.Spec}
		like.Spec.NodeName = ""
		if key, err := like.Marshal(); err == nil && len(admitted.ClaimNames()) == 0 {
			first := cmp.Or(families[string(key)], admitted)
			families[string(key)] = first
			admitted.Family, admitted.Spec = first.Family, first.Spec
			admitted.Spec.NodeName = pod.Spec.NodeName
		}
	}
	return s.Cluster.Pods.Create(admitted)
}

// supplyReplicaSet links a pod to its Deployment where the manifests leave out the ReplicaSet between them.
func (s *Simulation) supplyReplicaSet(key apiserver.Key, pod *corev1.Pod) error {
	hash := pod.Labels[appsv1.DefaultDeploymentUniqueLabelKey]
	if _, given := s.applied[apiserver.ObjectID{Kind: "ReplicaSet", Key: key}]; given || len(key.Name) <= len(hash) {
		return nil
	}
	deployment := s.Cluster.Deployments.Get(apiserver.Key{Namespace: key.Namespace, Name: key.Name[:len(key.Name)-len(hash)-1]})
	if deployment == nil {
		return nil
	}
	if s.Cluster.ReplicaSets.Get(key) == nil {
		if err := s.Cluster.ReplicaSets.Create(workload.ReplicaSetOf(deployment, hash)); err != nil {
			return err
		}
	}
	s.Cluster.ReplicaSets.Edit(key, func(set *appsv1.ReplicaSet) { set.Spec.Replicas = new(*set.Spec.Replicas + 1) })
	return nil
}
