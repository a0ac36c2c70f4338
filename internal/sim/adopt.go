package sim

import (
	"cmp"
	"maps"
	"slices"

	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/karp-sh/karp/internal/api"
	"github.com/karp-sh/karp/internal/core/model"
	"github.com/karp-sh/karp/internal/engine/projection"
	"github.com/karp-sh/karp/internal/sim/apiserver"
	"github.com/karp-sh/karp/internal/sim/cloudworld"
	"github.com/karp-sh/karp/internal/sim/scenario"
	pb "github.com/karp-sh/karp/proto"
)

// adoptInstances gives the cloud an instance for each launched claim, and each node of a pool, that
// manifests have brought. The instance of a claim that has no node yet boots.
func (s *Simulation) adoptInstances(objects []metav1.Object) error {
	nodes, claims := map[string]*corev1.Node{}, map[string]*api.NodeClaim{}
	for _, object := range objects {
		switch o := object.(type) {
		case *corev1.Node:
			if o.Labels[model.LabelPool] != "" {
				nodes[o.Spec.ProviderID] = s.Cluster.Nodes.Named(o.Name)
			}
		case *api.NodeClaim:
			claims[o.Status.ProviderID] = s.Cluster.Claims.Named(o.Name)
		}
	}
	statuses := map[string]api.EC2NodeClassStatus{}
	if len(nodes)+len(claims) > 0 {
		for _, class := range s.Cluster.NodeClasses.List() {
			status, _, err := s.Cloud.ResolveClass(s.ctx, class, true)
			if err != nil {
				return err
			}
			statuses[class.Name] = status
		}
	}
	for _, id := range slices.Concat(slices.Sorted(maps.Keys(nodes)), slices.Sorted(maps.Keys(claims))) {
		if _, known := s.Cloud.Machine(id); known || id == "" || nodes[id] == nil && claims[id] == nil {
			continue
		}
		if err := s.adoptInstance(id, nodes[id], claims[id], statuses); err != nil {
			return err
		}
	}
	return nil
}

func (s *Simulation) adoptInstance(id string, node *corev1.Node, claim *api.NodeClaim, statuses map[string]api.EC2NodeClassStatus) error {
	booting := node == nil
	if booting {
		node = nodeOf(claim)
	}
	labels := node.Labels
	instance := &pb.Instance{
		ProviderId: id, Pool: labels[model.LabelPool], LaunchedMs: node.CreationTimestamp.UnixMilli(),
		Offering: model.OfferingOf(projection.Labels(labels)), PlacementGroup: labels[model.LabelPlacementGroup],
	}
	class := labels[model.LabelNodeClass]
	if claim != nil {
		class, instance.Image, instance.LaunchedMs = claim.Spec.NodeClassRef.Name, claim.Status.ImageID, claim.CreationTimestamp.UnixMilli()
	}
	// It is taken to be as its class is now, so that it has drifted only if its claim says so.
	status := statuses[class]
	for _, subnet := range status.Subnets {
		if subnet.Zone == instance.Offering.Zone {
			instance.Subnet = subnet.ID
		}
	}
	for _, group := range status.SecurityGroups {
		instance.SecurityGroups = append(instance.SecurityGroups, group.ID)
	}
	if claim != nil && instance.Image == "" {
		instance.Image = imageFor(status, labels)
		s.Cluster.Claims.Edit(apiserver.KeyOf(claim), func(c *api.NodeClaim) { c.Status.ImageID = instance.Image })
	}
	if claim != nil {
		instance.Subnet = cmp.Or(claim.Annotations[scenario.AnnotationSubnet], instance.Subnet)
		if group := claim.Annotations[scenario.AnnotationSecurityGroup]; group != "" {
			instance.SecurityGroups = []string{group}
		}
	}
	existing := cloudworld.Existing{Instance: instance, Node: node}
	if its := s.Cluster.NodeClasses.Named(class); its != nil && its.Spec.Family().IsWindows() {
		existing.Family = its.Spec.Family()
	}
	if err := s.Cloud.Adopt(s.ctx, existing); err != nil {
		return err
	}
	machine, _ := s.Cloud.Machine(id)
	s.record.running(machine, false)
	if claim != nil {
		s.record.live[id].Claim = claim.Name
	}
	if booting {
		machine.Node.CreationTimestamp = metav1.Time{}
		s.fleet.Boot(machine)
	}
	return nil
}

// imageFor returns "" if a class has no image for a node.
func imageFor(status api.EC2NodeClassStatus, labels map[string]string) string {
	for _, image := range projection.NodeClass(&api.EC2NodeClass{Status: status}).Object.GetNodeClass().Images {
		if model.Labels(projection.Labels(labels)).Match(image.Requirements) {
			return image.Id
		}
	}
	return ""
}

// nodeOf returns the node that a claim's instance will register.
func nodeOf(claim *api.NodeClaim) *corev1.Node {
	node := &corev1.Node{ObjectMeta: metav1.ObjectMeta{Name: cmp.Or(claim.Status.NodeName, claim.Name), Labels: maps.Clone(claim.Labels)}}
	metav1.SetMetaDataLabel(&node.ObjectMeta, model.LabelHostname, node.Name)
	node.Spec = corev1.NodeSpec{ProviderID: claim.Status.ProviderID, Taints: []corev1.Taint{projection.KubeTaint(model.UnregisteredTaint())}}
	for _, taint := range slices.Concat(claim.Spec.Taints, claim.Spec.StartupTaints) {
		node.Spec.Taints = append(node.Spec.Taints, corev1.Taint(taint))
	}
	node.Status = corev1.NodeStatus{Capacity: corev1.ResourceList{}, Allocatable: corev1.ResourceList{}}
	maps.Copy(node.Status.Capacity, claim.Status.Capacity)
	maps.Copy(node.Status.Allocatable, claim.Status.Allocatable)
	return node
}
