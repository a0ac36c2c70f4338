package fork

import (
	"fmt"
	"path"
	"slices"
	"strings"

	"google.golang.org/protobuf/proto"
	appsv1 "k8s.io/api/apps/v1"
	batchv1 "k8s.io/api/batch/v1"
	corev1 "k8s.io/api/core/v1"
	policyv1 "k8s.io/api/policy/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/karp-sh/karp/internal/api"
	"github.com/karp-sh/karp/internal/core/model"
	"github.com/karp-sh/karp/internal/engine/projection"
	"github.com/karp-sh/karp/internal/settings"
	"github.com/karp-sh/karp/internal/text/describe"
	"github.com/karp-sh/karp/internal/text/phrase"
	pb "github.com/karp-sh/karp/proto"
	"github.com/karp-sh/karp/replay/internal/change"
)

// Comparison sets a change beside the cluster at the fork's start.
type Comparison struct {
	Differences []Difference
	// Same holds what is as recorded, and Whole that and what differs. Both leave out what cannot be previewed.
	Same, Whole *change.Change
	// Unseen says what else may differ, since the log does not record it.
	Unseen []string
}

// Difference is an object, a class's image or a setting that is not as recorded.
type Difference struct {
	Subject string
	Added   bool
	Fields  []string
}

// Compare refuses a new image for a class that does not exist.
func (f *Fork) Compare(c *change.Change) (*Comparison, error) {
	result := &Comparison{Same: &change.Change{Base: c.Base}, Whole: &change.Change{Settings: c.Settings, NewImages: c.NewImages, Base: c.Base}}
	var passedOver []string
	for _, object := range c.Objects {
		target := targetOf(object)
		subject := target.Kind + " " + path.Join(target.Namespace, target.Name)
		if f.passesOver(object) {
			passedOver = append(passedOver, subject)
			continue
		}
		result.Whole.Objects = append(result.Whole.Objects, object)
		if fields, known := f.fieldsOf(c, object); known && len(fields) == 0 {
			result.Same.Objects = append(result.Same.Objects, object)
		} else {
			result.Differences = append(result.Differences, Difference{subject, !known, fields})
		}
	}
	for _, name := range c.NewImages {
		subject := api.KindEC2NodeClass + " " + name
		switch {
		case slices.ContainsFunc(result.Differences, func(d Difference) bool { return d.Subject == subject }):
		case f.at.NodeClasses.Has(name):
			result.Differences = append(result.Differences, Difference{Subject: subject, Fields: []string{imageField}})
		default:
			return nil, fmt.Errorf("the cluster has no EC2NodeClass %q%s", name, phrase.DidYouMean(name, phrase.Each(f.at.NodeClasses.Values(), (*pb.NodeClass).GetName)))
		}
	}
	changed, err := c.Over(f.at.Settings)
	if err != nil {
		return nil, err
	}
	before := settings.Values(f.at.Settings)
	for i, value := range settings.Values(changed) {
		if value != before[i] {
			result.Differences = append(result.Differences, Difference{Subject: "Setting " + value.Name, Fields: []string{settingChange(before[i], value)}})
		}
	}
	if result.Unseen = f.unseen(result); passedOver != nil {
		result.Unseen = append(result.Unseen, "these are left as the cluster has them: "+describe.List(passedOver))
	}
	for _, object := range result.Whole.Objects {
		if warning := gateWarning(object, changed); warning != "" {
			result.Unseen = append(result.Unseen, describe.Clean(warning))
		}
	}
	return result, nil
}

// settingChange leaves out the feature gates that stay as they are.
func settingChange(before, after settings.Value) string {
	was, is := before.Text, after.Text
	if after.Name == "feature-gates" {
		only := func(these, those string) string {
			return strings.Join(slices.DeleteFunc(strings.Split(these, ","), func(gate string) bool { return strings.Contains(those, gate) }), ",")
		}
		was, is = only(was, is), only(is, was)
	}
	return fmt.Sprintf("%q to %q", was, is)
}

// passesOver is true of what controllers own once it exists, and of CronJobs, whose demand never stands still.
func (f *Fork) passesOver(object metav1.Object) bool {
	switch object.(type) {
	case *batchv1.CronJob, *appsv1.ReplicaSet, *corev1.Node, *api.NodeClaim:
		return true
	case *corev1.Pod:
		for _, p := range f.at.Pods.All() {
			if p.Name == object.GetName() && p.Class.Template.Namespace == object.GetNamespace() {
				return true
			}
		}
		return false
	}
	kind := projection.KindOf(object)
	return kind != nil && kind.Origin == projection.Derived && kind.Store.Has(&f.at.Objects, path.Join(object.GetNamespace(), object.GetName()))
}

// fieldsOf returns false for an object that the cluster does not have.
func (f *Fork) fieldsOf(c *change.Change, object metav1.Object) (fields []string, known bool) {
	name := path.Join(object.GetNamespace(), object.GetName())
	kind := projection.KindOf(object)
	if kind != nil && (kind.Store == nil || !kind.Store.Has(&f.at.Objects, name)) {
		return nil, false
	}
	switch o := object.(type) {
	case *appsv1.Deployment:
		return f.replicaFields(c, o, o.Spec.Replicas)
	case *appsv1.StatefulSet:
		return f.replicaFields(c, o, o.Spec.Replicas)
	case *batchv1.Job:
		return f.jobFields(c, o)
	case *appsv1.DaemonSet:
		return daemonFields(c, o, f.at.DaemonSets.Get(name)), true
	case *api.NodePool:
		return poolFields(f.at.Pools.Get(name), projection.Pool(o).Object.GetPool()), true
	case *api.EC2NodeClass:
		return append(classFields(f.at.NodeClasses.Get(name), c.Class(f.at.NodeClasses.Get(name))), f.selectorFields(o)...), true
	case *api.NodeOverlay:
		return specFields(projection.KubeOverlay(f.at.Overlays.Get(name)).Spec, projection.KubeOverlay(projection.Overlay(o).Object.GetOverlay()).Spec), true
	case *api.CapacityBuffer:
		return specFields(projection.KubeBuffer(f.at.Buffers.Get(name)).Spec, projection.KubeBuffer(projection.Buffer(o).Object.GetBuffer()).Spec), true
	case *corev1.PodTemplate:
		return f.templateFields(o)
	case *policyv1.PodDisruptionBudget:
		return f.budgetFields(f.at.PodBudgets.Get(name), o), true
	}
	if kind == nil {
		return nil, true // A PriorityClass or a RuntimeClass bears only on the given workloads.
	}
	_, given := storedIn(kind.Observe(object).Object)
	for recorded := range kind.Store.In(&f.at.Objects) {
		if recorded.Name == name && !proto.Equal(recorded.Message, given.Message) {
			fields = []string{phrase.Either(kind.ID == pb.ObjectKind_OBJECT_KIND_NAMESPACE, "metadata.labels", "spec")}
		}
	}
	return fields, true
}

func (f *Fork) replicaFields(c *change.Change, workload metav1.Object, replicas *int32) (fields []string, known bool) {
	groups := f.runningGroupsOf(workload)
	if len(groups) == 0 {
		return nil, replicas != nil && *replicas == 0
	}
	if pods := f.podsIn(groups); replicas != nil && *replicas != pods {
		fields = append(fields, fmt.Sprintf("spec.replicas (%d to %d)", pods, *replicas))
	}
	return append(fields, f.podFields(c, workload, groups[len(groups)-1])...), true
}

// unseen warns of the edits that a log cannot show, for the objects that the base does not vouch for.
func (f *Fork) unseen(result *Comparison) (warnings []string) {
	var classes, selectors, workloads []string
	c := result.Whole
	for _, object := range c.Objects {
		class, is := object.(*api.EC2NodeClass)
		if !is || !f.at.NodeClasses.Has(class.Name) {
			continue
		}
		fields, _ := f.fieldsOf(c, class)
		switch base := change.Find(c.Base, class); {
		case base == nil && !slices.Contains(fields, imageField):
			classes = append(classes, class.Name)
		case base != nil && slices.ContainsFunc(networkFields(base, class), func(field string) bool { return !slices.Contains(fields, field) }):
			selectors = append(selectors, class.Name)
		}
	}
	for _, object := range result.Same.Objects {
		if kind := targetOf(object).Kind; baseOf(c, object) == nil && slices.Contains([]string{model.KindDeployment, model.KindStatefulSet, model.KindDaemonSet}, kind) {
			workloads = append(workloads, path.Join(object.GetNamespace(), object.GetName()))
		}
	}
	warn := func(names []string, format string) {
		if names != nil {
			warnings = append(warnings, fmt.Sprintf(format, describe.List(names)))
		}
	}
	warn(classes, "the log does not hold the selector terms of EC2NodeClass %s: if the edit picks another image, add --new-image or --base")
	warn(selectors, "EC2NodeClass %s selects its subnets or security groups otherwise: if the cloud then finds other ones, more nodes will drift")
	warn(workloads, "the log does not hold container images or variables, so a rollout of %s for those is seen only with --base")
	return warnings
}
