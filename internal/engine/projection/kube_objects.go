package projection

import (
	"fmt"
	"maps"
	"strconv"
	"strings"
	"time"

	appsv1 "k8s.io/api/apps/v1"
	corev1 "k8s.io/api/core/v1"
	policyv1 "k8s.io/api/policy/v1"
	storagev1 "k8s.io/api/storage/v1"
	"k8s.io/apimachinery/pkg/api/resource"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/util/intstr"

	"github.com/karp-sh/karp/internal/api"
	"github.com/karp-sh/karp/internal/core/model"
	"github.com/karp-sh/karp/internal/settings"
	"github.com/karp-sh/karp/internal/text/units"
	pb "github.com/karp-sh/karp/proto"
)

// The functions of this file undo a projection, as far as the log allows. They set no TypeMeta and no UID.

// KubeTime converts a time from the log's form.
func KubeTime(ms int64) metav1.Time {
	if ms == 0 {
		return metav1.Time{}
	}
	return metav1.NewTime(time.UnixMilli(ms).UTC().Truncate(time.Second))
}

func kubeMeta(qualified string) metav1.ObjectMeta {
	if namespace, name, found := strings.Cut(qualified, "/"); found {
		return metav1.ObjectMeta{Namespace: namespace, Name: name}
	}
	return metav1.ObjectMeta{Name: qualified}
}

// KubePool gives a NodePool. The annotations of its template are not recorded.
func KubePool(p *pb.Pool) *api.NodePool {
	pool := &api.NodePool{ObjectMeta: kubeMeta(p.Name)}
	pool.Spec.Template.Metadata.Labels = labelMap(p.Labels)
	delete(pool.Spec.Template.Metadata.Labels, model.LabelNodeClass)
	like := &pb.Claim{
		NodeClass: p.NodeClass, Requirements: p.Requirements, Taints: p.Taints, StartupTaints: p.StartupTaints,
		ExpireAfterMs: p.ExpireAfterMs, GracePeriodMs: p.GracePeriodMs,
	}
	pool.Spec.Template.Spec = NewClaim(like, pool).Spec.NodeSpec
	disruption := &pool.Spec.Disruption
	disruption.ConsolidateAfter, disruption.Budgets = api.Never, append([]api.Budget{}, kubeEach(p.Budgets, kubeBudget)...)
	if p.ConsolidateAfterMs != nil {
		disruption.ConsolidateAfter = durationText(p.GetConsolidateAfterMs())
	}
	disruption.ConsolidationPolicy = PolicyName(p.ConsolidationPolicy)
	pool.Spec.Limits = corev1.ResourceList{}
	maps.Copy(pool.Spec.Limits, kubeAmounts(p.Limits))
	if p.Replicas != nil {
		pool.Spec.Replicas = new(p.GetReplicas())
	}
	if p.Weight != 0 {
		pool.Spec.Weight = new(p.Weight)
	}
	annotate(pool, api.AnnotationIgnoreWarnings, strings.Join(p.IgnoredWarnings, ","))
	if p.GracefulExpiry {
		annotate(pool, api.AnnotationGracefulExpiry, "true")
	}
	if p.EvictionMicros != nil {
		annotate(pool, api.AnnotationEvictionPrice, units.Decimal(p.GetEvictionMicros()))
	}
	if p.NodeCostMicros != 0 {
		annotate(pool, api.AnnotationNodeCost, units.Decimal(p.NodeCostMicros))
	}
	if p.MinOnDemandPercent != 0 {
		annotate(pool, api.AnnotationMinOnDemand, strconv.Itoa(int(p.MinOnDemandPercent)))
	}
	annotate(pool, api.AnnotationMinSize, settings.FormatAmounts(p.MinSize))
	annotate(pool, api.AnnotationResumeRoll, p.ResumeRoll)
	annotate(pool, api.AnnotationBudgetTimeZone, p.TimeZone.GetName())
	return pool
}

func kubeBudget(b *pb.Budget) api.Budget {
	budget := api.Budget{Nodes: strconv.Itoa(int(b.Nodes)), Schedule: b.Schedule}
	if b.Percent {
		budget.Nodes += "%"
	}
	if b.Schedule != "" {
		budget.Duration = api.Duration(strconv.FormatInt(b.DurationMs/model.Minute, 10) + "m")
	}
	for _, reason := range b.Reasons {
		for _, name := range []api.DisruptionReason{api.ReasonEmpty, api.ReasonUnderutilized, api.ReasonDrifted} {
			if removalReason(name) == reason {
				budget.Reasons = append(budget.Reasons, name)
			}
		}
	}
	return budget
}

// KubeClaim gives a NodeClaim with its status. It leaves out its owner, its deletion and its launch's stamp.
func KubeClaim(c *pb.Claim) *api.NodeClaim {
	claim := NewClaim(c, &api.NodePool{ObjectMeta: kubeMeta(c.Pool)})
	SetLaunch(claim, nil, "")
	claim.OwnerReferences, claim.CreationTimestamp = nil, KubeTime(c.CreatedMs)
	claim.Status = api.NodeClaimStatus{
		NodeName: c.Node, ProviderID: c.ProviderId, ImageID: c.Image, Capacity: KubeResources(c.Capacity), Allocatable: KubeResources(c.Allocatable),
		Conditions: kubeEach(c.Conditions, func(c *pb.Condition) metav1.Condition {
			return metav1.Condition{Type: c.Type, Status: KubeStatus(c.Status), Reason: c.Reason, LastTransitionTime: KubeTime(c.SinceMs)}
		}),
	}
	SetClaimTimes(claim, c.TerminateAtMs, c.PodEventMs)
	if c.Pool == "" {
		delete(claim.Labels, model.LabelPool)
	}
	return claim
}

// KubeNode gives a Node with its status. It leaves out its deletion.
func KubeNode(n *pb.Node) *corev1.Node {
	node := &corev1.Node{
		ObjectMeta: metav1.ObjectMeta{Name: n.Name, Labels: labelMap(n.Labels), CreationTimestamp: KubeTime(n.CreatedMs)},
		Spec:       corev1.NodeSpec{ProviderID: n.ProviderId, Unschedulable: n.Cordoned, Taints: kubeEach(n.Taints, KubeTaint)},
		Status: corev1.NodeStatus{
			Capacity: KubeResources(n.Capacity), Allocatable: KubeResources(n.Allocatable),
			Conditions: kubeEach(n.Conditions, func(c *pb.Condition) corev1.NodeCondition {
				return corev1.NodeCondition{
					Type: corev1.NodeConditionType(c.Type), Status: corev1.ConditionStatus(KubeStatus(c.Status)), Reason: c.Reason, LastTransitionTime: KubeTime(c.SinceMs),
				}
			}),
		},
	}
	if n.DoNotDisrupt {
		annotate(node, api.AnnotationDoNotDisrupt, "true")
	}
	if n.Finalizer {
		node.Finalizers = []string{api.Finalizer}
	}
	return node
}

// KubeDaemonSet gives a DaemonSet that selects all of its template's labels. As many of its containers
// request no CPU, and no memory, as the recorded one's did, since a LimitRange may fill those in.
func KubeDaemonSet(d *pb.DaemonSet) *appsv1.DaemonSet {
	template := KubePodTemplate(d.Template)
	first := template.Spec.Containers[0]
	without := map[corev1.ResourceName]int32{corev1.ResourceCPU: d.ContainersWithoutCpu, corev1.ResourceMemory: d.ContainersWithoutMemory}
	for name, count := range without {
		switch _, requested := first.Resources.Requests[name]; {
		case requested:
		case count > 0:
			without[name]--
		case first.Resources.Requests != nil:
			first.Resources.Requests[name] = resource.Quantity{}
		}
	}
	for i := range min(max(without[corev1.ResourceCPU], without[corev1.ResourceMemory]), maxContainers) {
		requests := corev1.ResourceList{}
		for name, count := range without {
			if i >= count {
				requests[name] = resource.Quantity{}
			}
		}
		template.Spec.Containers = append(template.Spec.Containers,
			corev1.Container{Name: fmt.Sprint("extra-", i), Image: first.Image, Resources: corev1.ResourceRequirements{Requests: requests}})
	}
	return &appsv1.DaemonSet{ObjectMeta: kubeMeta(d.Name), Spec: appsv1.DaemonSetSpec{Selector: &metav1.LabelSelector{MatchLabels: template.Labels}, Template: template}}
}

// maxContainers keeps a damaged count from filling memory.
const maxContainers = 1000

// KubeLimitRange gives a LimitRange that sets default requests and nothing else.
func KubeLimitRange(l *pb.LimitRange) *corev1.LimitRange {
	return &corev1.LimitRange{ObjectMeta: kubeMeta(l.Name), Spec: corev1.LimitRangeSpec{
		Limits: []corev1.LimitRangeItem{{Type: corev1.LimitTypeContainer, DefaultRequest: KubeResources(l.DefaultRequests)}},
	}}
}

// KubeNodeClass gives only what makes a class valid: the log has just the hashes of its spec.
func KubeNodeClass(c *pb.NodeClass) *api.EC2NodeClass {
	const unknown = "not-recorded"
	tags := map[string]string{"karpenter.sh/discovery": unknown}
	return &api.EC2NodeClass{ObjectMeta: kubeMeta(c.Name), Spec: api.EC2NodeClassSpec{
		Role: unknown, AMISelectorTerms: []api.AMISelectorTerm{{Alias: "al2023@latest"}},
		SubnetSelectorTerms: []api.SubnetSelectorTerm{{Tags: tags}}, SecurityGroupSelectorTerms: []api.SecurityGroupSelectorTerm{{Tags: maps.Clone(tags)}},
	}}
}

// KubeSubnets makes up a subnet in each zone that a node class had one in.
func KubeSubnets(sizes *pb.ClassSizes) (subnets []api.Subnet) {
	for i, zone := range sizes.GetZones() {
		subnets = append(subnets, api.Subnet{ID: fmt.Sprintf("subnet-%017d", i), Zone: zone})
	}
	return subnets
}

// KubePodBudget gives a PodDisruptionBudget. Only its effect is recorded, so as many pods may be away as it allowed.
func KubePodBudget(b *pb.PodBudget) *policyv1.PodDisruptionBudget {
	budget := &policyv1.PodDisruptionBudget{ObjectMeta: kubeMeta(b.Name), Spec: policyv1.PodDisruptionBudgetSpec{
		Selector: kubeSelector(b.Selector), MaxUnavailable: new(intstr.FromInt32(b.Allowed)),
	}}
	if b.AllowsUnready {
		budget.Spec.UnhealthyPodEvictionPolicy = new(policyv1.AlwaysAllow)
	}
	return budget
}

// KubeNamespace gives a Namespace.
func KubeNamespace(n *pb.Namespace) *corev1.Namespace {
	return &corev1.Namespace{ObjectMeta: metav1.ObjectMeta{Name: n.Name, Labels: labelMap(n.Labels)}}
}

// Neither the size nor the access mode of a volume is recorded.
func anySize() corev1.ResourceList {
	return corev1.ResourceList{corev1.ResourceStorage: resource.MustParse("1Gi")}
}

// KubeVolumeClaim gives a PersistentVolumeClaim.
func KubeVolumeClaim(c *pb.VolumeClaim) *corev1.PersistentVolumeClaim {
	return &corev1.PersistentVolumeClaim{ObjectMeta: kubeMeta(c.Name), Spec: corev1.PersistentVolumeClaimSpec{
		VolumeName: c.Volume, StorageClassName: new(c.StorageClass),
		AccessModes: []corev1.PersistentVolumeAccessMode{corev1.ReadWriteOnce}, Resources: corev1.VolumeResourceRequirements{Requests: anySize()},
	}}
}

// KubeVolume gives a PersistentVolume.
func KubeVolume(v *pb.Volume) *corev1.PersistentVolume {
	volume := &corev1.PersistentVolume{ObjectMeta: kubeMeta(v.Name), Spec: corev1.PersistentVolumeSpec{
		AccessModes: []corev1.PersistentVolumeAccessMode{corev1.ReadWriteOnce}, Capacity: anySize(),
	}}
	if v.Driver != "" {
		volume.Spec.CSI = &corev1.CSIPersistentVolumeSource{Driver: v.Driver, VolumeHandle: v.Name}
	}
	if len(v.NodeTerms) > 0 {
		volume.Spec.NodeAffinity = &corev1.VolumeNodeAffinity{Required: kubeNodeSelector(v.NodeTerms)}
	}
	return volume
}

// KubeStorageClass gives a StorageClass.
func KubeStorageClass(c *pb.StorageClass) *storagev1.StorageClass {
	class := &storagev1.StorageClass{ObjectMeta: kubeMeta(c.Name), Provisioner: c.Driver}
	if c.WaitsForConsumer {
		class.VolumeBindingMode = new(storagev1.VolumeBindingWaitForFirstConsumer)
	}
	class.AllowedTopologies = kubeEach(c.NodeTerms, func(term *pb.Selector) corev1.TopologySelectorTerm {
		return corev1.TopologySelectorTerm{MatchLabelExpressions: kubeEach(term.Requirements, func(r *pb.Requirement) corev1.TopologySelectorLabelRequirement {
			return corev1.TopologySelectorLabelRequirement{Key: r.Key, Values: r.Values}
		})}
	})
	return class
}

// KubeCSINode gives a CSINode.
func KubeCSINode(n *pb.CSINode) *storagev1.CSINode {
	return &storagev1.CSINode{ObjectMeta: kubeMeta(n.Name), Spec: storagev1.CSINodeSpec{Drivers: kubeEach(n.Limits, func(limit *pb.Amount) storagev1.CSINodeDriver {
		return storagev1.CSINodeDriver{Name: limit.Name, NodeID: n.Name, Allocatable: &storagev1.VolumeNodeResources{Count: new(clampInt32(limit.Value))}}
	})}}
}
