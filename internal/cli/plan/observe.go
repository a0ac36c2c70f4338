package plan

import (
	"cmp"
	"maps"
	"slices"

	corev1 "k8s.io/api/core/v1"
	storagev1 "k8s.io/api/storage/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/karp-sh/karp/internal/api"
	"github.com/karp-sh/karp/internal/core/model"
	"github.com/karp-sh/karp/internal/core/step"
	"github.com/karp-sh/karp/internal/engine/intake"
	"github.com/karp-sh/karp/internal/engine/projection"
	"github.com/karp-sh/karp/internal/manifest"
	pb "github.com/karp-sh/karp/proto"
)

func (s *Supply) observe(take func(intake.Input)) {
	take(projection.Catalog(s.Catalog))
	for _, class := range s.classes {
		take(intake.Observation{
			Kind: pb.ObjectKind_OBJECT_KIND_NODE_CLASS, Name: class.Name, Object: &pb.Event{Kind: &pb.Event_NodeClass{NodeClass: class}},
		})
		take(projection.ClassSizes(s.Sizes[class.Name]))
	}
}

// observeObjects reports all but pods, volume claims and node classes.
func (c *Cluster) observeObjects(take func(intake.Input)) {
	claimed := map[string]bool{}
	for _, claim := range manifest.All[*api.NodeClaim](c.Set) {
		claimed[claim.Status.ProviderID] = true
	}
	for _, object := range c.Objects {
		switch value := object.Value.(type) {
		case *corev1.Pod, *corev1.PersistentVolumeClaim, *api.EC2NodeClass:
		case *api.NodeClaim:
			observation := projection.Claim(value)
			// Reservations name the templates of another log, and this pass makes its own.
			observation.Object.GetClaim().Reserved = nil
			take(observation)
		case *corev1.Node:
			observeNode(value, claimed, take)
		default:
			if kind := projection.KindOf(value); kind != nil {
				take(kind.Observe(value))
			}
		}
	}
}

// observeNode gives a node that someone typed what its kubelet would have reported, and a node of a
// pool the claim that counts against the pool's limits, if the input lacks that.
func observeNode(value *corev1.Node, claimed map[string]bool, take func(intake.Input)) {
	const usualMaxPods = 110
	observation := projection.Node(value)
	node := observation.Object.GetNode()
	node.Labels = model.Labels{{Key: model.LabelHostname, Value: node.Name}}.Merge(node.Labels)
	if len(node.Conditions) == 0 {
		node.Conditions = trueConditions(model.ConditionReady)
	}
	if _, given := value.Status.Allocatable[corev1.ResourcePods]; !given && len(value.Status.Allocatable) > 0 {
		node.Allocatable.Pods = usualMaxPods
	}
	if len(value.Status.Capacity) == 0 {
		node.Capacity = node.Allocatable
	}
	if pool := value.Labels[model.LabelPool]; pool != "" && !claimed[node.ProviderId] {
		node.ProviderId = cmp.Or(node.ProviderId, "plan:///"+node.Name)
		claim := &pb.Claim{
			Name: node.Name, Pool: pool, NodeClass: value.Labels[model.LabelNodeClass], Node: node.Name, ProviderId: node.ProviderId,
			Labels: node.Labels, Capacity: node.Capacity, Allocatable: node.Allocatable,
			Conditions: trueConditions(model.ConditionInitialized, model.ConditionLaunched, model.ConditionRegistered),
		}
		take(intake.Observation{Kind: pb.ObjectKind_OBJECT_KIND_CLAIM, Name: claim.Name, Object: &pb.Event{Kind: &pb.Event_Claim{Claim: claim}}})
	}
	take(observation)
}

func trueConditions(types ...string) []*pb.Condition {
	var conditions []*pb.Condition
	for _, name := range types {
		conditions = append(conditions, &pb.Condition{Type: name, Status: pb.Truth_TRUTH_TRUE})
	}
	return conditions
}

// observeVolumeClaims reports whether it had to assume a StorageClass. An application's manifests
// seldom include one, so where there is none at all, each is taken for EBS that follows its pod.
func (c *Cluster) observeVolumeClaims(take func(intake.Input)) (assumed bool) {
	noClasses := len(manifest.All[*storagev1.StorageClass](c.Set)) == 0
	seen, classes := map[string]bool{}, map[string]bool{}
	for _, value := range slices.Concat(manifest.All[*corev1.PersistentVolumeClaim](c.Set), c.madeClaims) {
		observation := projection.VolumeClaim(value)
		if seen[observation.Name] {
			continue
		}
		seen[observation.Name] = true
		claim := observation.Object.GetVolumeClaim()
		if noClasses && claim.Volume == "" && (claim.StorageClass != "" || value.Spec.StorageClassName == nil) {
			claim.StorageClass = cmp.Or(claim.StorageClass, "default")
			classes[claim.StorageClass] = true
		}
		take(observation)
	}
	for _, name := range slices.Sorted(maps.Keys(classes)) {
		take(projection.StorageClass(&storagev1.StorageClass{
			ObjectMeta: metav1.ObjectMeta{Name: name}, Provisioner: "ebs.csi.aws.com",
			VolumeBindingMode: new(storagev1.VolumeBindingWaitForFirstConsumer),
		}))
	}
	return len(classes) > 0
}

// observeNamespaces reports those that pods are in and the input lacks, for selectors to find.
func (c *Cluster) observeNamespaces(take func(intake.Input)) {
	known := map[string]bool{}
	for _, namespace := range manifest.All[*corev1.Namespace](c.Set) {
		known[namespace.Name] = true
	}
	for i := range c.pods {
		if name := c.pods[i].template.Namespace; (i == 0 || name != c.pods[i-1].template.Namespace) && !known[name] {
			known[name] = true
			take(projection.Namespace(&corev1.Namespace{ObjectMeta: metav1.ObjectMeta{Name: name}}))
		}
	}
}

// applyPods gives each pod the ID of its index and one. Pods pass the intake by: each comes once and
// never changes, so its index of them would be a fifth of a large plan's work for nothing.
func (c *Cluster) applyPods(s *step.Step) error {
	type podEvent struct {
		event pb.Event
		kind  pb.Event_Pod
		pod   pb.Pod
	}
	logged := map[uint64]bool{}
	for i := range c.pods {
		p := &c.pods[i]
		if (i == 0 || p.template != c.pods[i-1].template) && !logged[p.template.Id] {
			logged[p.template.Id] = true
			if err := s.Apply(startMs, &pb.Event{Kind: &pb.Event_Template{Template: p.template}}); err != nil {
				return err
			}
		}
		e := &podEvent{pod: pb.Pod{
			Id: uint64(i + 1), Name: p.name[len(p.template.Namespace)+1:], Template: p.template.Id, Phase: p.phase, Node: p.node, DeadlineMs: p.deadlineMs,
		}}
		e.event.Kind, e.kind.Pod = &e.kind, &e.pod
		if err := s.Apply(startMs, &e.event); err != nil {
			return err
		}
	}
	return nil
}
