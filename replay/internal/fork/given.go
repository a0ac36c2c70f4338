package fork

import (
	"cmp"
	"fmt"
	"slices"
	"strings"

	appsv1 "k8s.io/api/apps/v1"
	batchv1 "k8s.io/api/batch/v1"
	corev1 "k8s.io/api/core/v1"
	schedulingv1 "k8s.io/api/scheduling/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/karp-sh/karp/internal/api"
	"github.com/karp-sh/karp/internal/core/model"
	"github.com/karp-sh/karp/internal/engine/projection"
	"github.com/karp-sh/karp/internal/sim/apiserver"
	"github.com/karp-sh/karp/internal/sim/workload"
	"github.com/karp-sh/karp/internal/text/phrase"
	pb "github.com/karp-sh/karp/proto"
	"github.com/karp-sh/karp/replay/internal/change"
)

// addGiven adds the change's objects, but for buffers and the workloads that take over recorded pods.
func (b *builder) addGiven() {
	for _, object := range b.change.Objects {
		// A preview warns of it instead.
		if warning := gateWarning(object, b.settings); warning != "" && !b.ahead {
			b.note("%s", warning)
		}
		switch o := object.(type) {
		case *appsv1.Deployment, *appsv1.StatefulSet, *batchv1.Job, *api.CapacityBuffer:
		case *api.EC2NodeClass:
			b.addClass(o)
		case *appsv1.DaemonSet:
			b.addDaemonSet(o)
		case *appsv1.ReplicaSet, *batchv1.CronJob:
			b.note("%s starts afresh as given, in place of any recorded pods", refOf(targetOf(object)))
			b.add(0, object)
		default:
			b.add(0, object)
		}
	}
}

// gateWarning returns "" unless an object needs a feature gate that is off.
func gateWarning(object metav1.Object, settings *pb.Settings) string {
	var gate string
	if pool, is := object.(*api.NodePool); is && pool.Spec.Replicas != nil && !settings.StaticCapacity {
		gate = "StaticCapacity"
	} else if kind := projection.KindOf(object); kind != nil && !kind.AskedFor(settings) {
		gate = kind.Name
	}
	return phrase.When(gate != "", fmt.Sprintf("%s has no effect, since the feature gate %s is off: add --set %[2]s=true", refOf(targetOf(object)), gate))
}

// addGivenWorkloads needs the nodes to be there.
func (b *builder) addGivenWorkloads() {
	for _, object := range b.change.Objects {
		switch o := object.(type) {
		case *appsv1.Deployment:
			b.addDeployment(o.DeepCopy())
		case *appsv1.StatefulSet:
			b.addStatefulSet(o.DeepCopy())
		case *batchv1.Job:
			if b.given[targetOf(o)] {
				b.addGivenJob(o)
			}
		}
	}
}

// addClass keeps the recorded zones, since only the cloud could say otherwise.
func (b *builder) addClass(given *api.EC2NodeClass) {
	class := given.DeepCopy()
	class.Generation, class.Status = 0, api.EC2NodeClassStatus{Subnets: projection.KubeSubnets(b.sizes[class.Name])}
	class.Spec.CapacityReservationSelectorTerms, class.Spec.PlacementGroupSelector = b.givenTerms(class), b.givenGroup(class)
	b.add(0, class)
	recorded := b.at.NodeClasses.Get(class.Name)
	if recorded == nil || slices.ContainsFunc(classFields(recorded, b.change.Class(recorded)), func(field string) bool {
		return slices.Contains([]string{"spec.amiFamily", "spec.blockDeviceMappings", "spec.instanceStorePolicy", "spec.kubelet"}, field)
	}) {
		b.note("EC2NodeClass %s is not the recorded one, but its nodes are taken to be as large as the recorded ones, up to its maxPods", class.Name)
	}
}

// addDaemonSet begins with the recorded one if that differs, so that the simulator rolls its pods.
func (b *builder) addDaemonSet(given *appsv1.DaemonSet) {
	if recorded := b.at.DaemonSets.Get(given.Namespace + "/" + given.Name); recorded != nil && len(daemonFields(b.change, given, recorded)) > 0 {
		b.add(0, projection.KubeDaemonSet(recorded))
		b.add(b.Span.StartMs+model.Second, given)
	} else {
		b.add(0, given)
	}
}

// addDeployment puts the recorded ReplicaSets under a given Deployment, which then scales them or rolls them out.
func (b *builder) addDeployment(given *appsv1.Deployment) {
	groups := b.runningGroupsOf(given)
	given.Spec.Replicas = cmp.Or(given.Spec.Replicas, new(max(b.podsIn(groups), 1)))
	var current *group
	for _, g := range groups {
		if len(b.podFields(b.change, given, g)) == 0 {
			current = g
		}
	}
	if current != nil {
		// The recorded template has what admission added.
		given.Spec.Template = current.podTemplate()
		delete(given.Spec.Template.Labels, model.LabelRevision)
	} else if len(groups) > 0 {
		b.inherit(&given.Spec.Template, groups[len(groups)-1])
	}
	b.add(0, given)
	for _, g := range groups {
		set := g.replicaSet(g.name, g.aliveAt(b.Span.StartMs))
		set.OwnerReferences = apiserver.OwnedBy("apps/v1", model.KindDeployment, given)
		b.add(0, set)
		b.addPods(g, model.KindReplicaSet, g.name)
	}
}

func (b *builder) addStatefulSet(given *appsv1.StatefulSet) {
	groups := b.runningGroupsOf(given)
	given.Spec.Replicas = cmp.Or(given.Spec.Replicas, new(max(b.podsIn(groups), 1)))
	var current *group
	for _, g := range groups {
		pods := b.addPods(g, model.KindStatefulSet, given.Name)
		if len(b.podFields(b.change, given, g)) == 0 {
			current = g
			continue
		}
		for _, pod := range pods {
			metav1.SetMetaDataAnnotation(&pod.ObjectMeta, workload.RevisionAnnotation, outdated)
		}
	}
	if current != nil {
		given.Spec.Template = current.podTemplate()
		given.Spec.Template.Spec.Volumes = slices.DeleteFunc(given.Spec.Template.Spec.Volumes, func(v corev1.Volume) bool {
			return strings.HasSuffix(v.PersistentVolumeClaim.ClaimName, "-"+current.name)
		})
	} else if len(groups) > 0 {
		b.inherit(&given.Spec.Template, groups[0])
	}
	b.add(0, given)
}

// addGivenJob keeps the running pods of its name, unless their template is another: a Job's cannot be edited.
func (b *builder) addGivenJob(given *batchv1.Job) {
	b.add(0, given)
	for _, g := range b.runningGroupsOf(given) {
		if len(b.podFields(b.change, given, g)) == 0 {
			b.addPods(g, model.KindJob, given.Name)
		}
	}
	b.note("the pods of %s are taken to run without end", refOf(targetOf(given)))
}

// inherit gives a workload's new template what the log knows only of its pods: how they start, and their priority.
func (b *builder) inherit(template *corev1.PodTemplateSpec, g *group) {
	metav1.SetMetaDataLabel(&template.ObjectMeta, workloadLabel, workloadLabels(g.template)[workloadLabel])
	class := &schedulingv1.PriorityClass{ObjectMeta: metav1.ObjectMeta{Name: template.Spec.PriorityClassName}}
	if !g.template.Critical && !strings.HasPrefix(class.Name, "system-") && change.Find(b.change.Objects, class) == nil && g.template.Priority != 0 {
		template.Spec.Priority = new(g.template.Priority)
	}
}

// groupsOf returns the recorded groups of a workload, oldest first.
func (f *Fork) groupsOf(object metav1.Object) (groups []*group) {
	target := targetOf(object)
	for _, g := range f.demand.groups.All() {
		if g.template.Namespace == target.Namespace && g.controller() == target {
			groups = append(groups, g)
		}
	}
	return groups
}

func (f *Fork) runningGroupsOf(object metav1.Object) []*group {
	return slices.DeleteFunc(f.groupsOf(object), func(g *group) bool { return g.aliveAt(f.Span.StartMs) == 0 })
}

func (f *Fork) podsIn(groups []*group) (pods int32) {
	for _, g := range groups {
		pods += g.aliveAt(f.Span.StartMs)
	}
	return pods
}

// isRecordedJob is true of a Job that the log has as it is given. Applying it again would not run it again.
func (f *Fork) isRecordedJob(c *change.Change, object metav1.Object) bool {
	job, is := object.(*batchv1.Job)
	if !is {
		return false
	}
	fields, known := f.jobFields(c, job)
	return known && len(fields) == 0
}
