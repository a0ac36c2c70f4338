//go:build e2e

package e2e

import (
	"fmt"
	"maps"
	"time"

	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/api/resource"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/karp-sh/karp/internal/api"
	"github.com/karp-sh/karp/internal/test/awstest"
)

// What Karpenter v1.14.1 leaves on a cluster. The keys are spelt out, and not taken from karp's
// constants, so that a mistake in those shows.

const (
	poolHashVersion  = "karpenter.sh/nodepool-hash-version"
	classHashVersion = "karpenter.k8s.aws/ec2nodeclass-hash-version"
	termination      = "karpenter.sh/termination"
)

func karpenterPoolStamp() map[string]string {
	return map[string]string{"karpenter.sh/nodepool-hash": "6821555240594823858", poolHashVersion: "v3"}
}

func karpenterClassStamp() map[string]string {
	return map[string]string{"karpenter.k8s.aws/ec2nodeclass-hash": "11730405893622347701", classHashVersion: "v5"}
}

func karpenterTags(cluster string) map[string]string {
	return map[string]string{
		"kubernetes.io/cluster/" + cluster: "owned", "eks:eks-cluster-name": cluster, "karpenter.k8s.aws/ec2nodeclass": "default",
	}
}

func karpenterInstance(account *awstest.Account, i int) awstest.Instance {
	instance := awstest.Instance{
		ID: fmt.Sprintf("i-0%016x", i), Type: "m5.2xlarge", Zone: awstest.Region + string(rune('a'+i%3)), Subnet: account.Subnets[i%3],
		Image:  awstest.ImageID("amazon-eks-node-al2023-x86_64-standard-" + awstest.KubernetesVersion + "-" + awstest.OldRelease),
		Groups: []string{account.Group}, Profile: account.Cluster + "_4815162342", Tags: karpenterTags(account.Cluster),
	}
	instance.Tags["karpenter.sh/nodepool"], instance.Tags["karpenter.sh/nodeclaim"], instance.Tags["Name"] = "default", fmt.Sprintf("default-%05x", i), instance.ID
	return instance
}

func karpenterClaim(instance *awstest.Instance, pool metav1.Object) *api.NodeClaim {
	size := func(cpu, memory, storage string) corev1.ResourceList {
		return corev1.ResourceList{
			"cpu": resource.MustParse(cpu), "memory": resource.MustParse(memory), "ephemeral-storage": resource.MustParse(storage), "pods": resource.MustParse("58"),
		}
	}
	in := func(key, value string) api.Requirement {
		return api.Requirement{Key: key, Operator: corev1.NodeSelectorOpIn, Values: []string{value}}
	}
	claim := &api.NodeClaim{
		TypeMeta: metav1.TypeMeta{APIVersion: "karpenter.sh/v1", Kind: "NodeClaim"},
		ObjectMeta: metav1.ObjectMeta{
			Name: instance.Tags["karpenter.sh/nodeclaim"], GenerateName: "default-", Finalizers: []string{termination},
			OwnerReferences: []metav1.OwnerReference{{APIVersion: "karpenter.sh/v1", Kind: "NodePool", Name: "default", UID: pool.GetUID(), BlockOwnerDeletion: new(true)}},
			Annotations:     map[string]string{"karpenter.k8s.aws/tagged": "true", "karpenter.sh/nodeclaim-min-values-relaxed": "false"},
			Labels: map[string]string{
				"karpenter.sh/nodepool": "default", "karpenter.sh/capacity-type": "on-demand", "karpenter.k8s.aws/ec2nodeclass": "default",
				"node.kubernetes.io/instance-type": instance.Type, "kubernetes.io/arch": "amd64", "kubernetes.io/os": "linux",
				"topology.kubernetes.io/region": awstest.Region, "topology.kubernetes.io/zone": instance.Zone,
				"karpenter.k8s.aws/instance-category": "m", "karpenter.k8s.aws/instance-family": "m5", "karpenter.k8s.aws/instance-generation": "5",
				"karpenter.k8s.aws/instance-size": "2xlarge", "karpenter.k8s.aws/instance-cpu": "8", "karpenter.k8s.aws/instance-memory": "32768",
				"karpenter.k8s.aws/instance-cpu-manufacturer": "intel", "karpenter.k8s.aws/instance-hypervisor": "nitro",
				"karpenter.k8s.aws/instance-ebs-bandwidth": "4750", "karpenter.k8s.aws/instance-network-bandwidth": "2500",
			},
		},
		Spec: api.NodeClaimSpec{NodeSpec: api.NodeSpec{
			NodeClassRef: api.NodeClassReference{Group: "karpenter.k8s.aws", Kind: "EC2NodeClass", Name: "default"}, ExpireAfter: "720h",
			StartupTaints: []api.Taint{{Key: "example.com/network", Effect: corev1.TaintEffectNoSchedule}},
			Requirements: []api.Requirement{
				in("karpenter.sh/nodepool", "default"), in("karpenter.k8s.aws/ec2nodeclass", "default"),
				in("karpenter.sh/capacity-type", "on-demand"), in("node.kubernetes.io/instance-type", instance.Type),
			},
		}},
		Status: api.NodeClaimStatus{
			NodeName: instance.ID, ProviderID: instance.ProviderID(), ImageID: instance.Image,
			Capacity: size("8", "30310Mi", "20Gi"), Allocatable: size("7910m", "29317Mi", "17Gi"),
		},
	}
	maps.Copy(claim.Annotations, karpenterPoolStamp())
	maps.Copy(claim.Annotations, karpenterClassStamp())
	for _, name := range []string{"Launched", "Registered", "Initialized", "ConsistentStateFound", "Consolidatable", "Ready"} {
		claim.Status.Conditions = append(claim.Status.Conditions, metav1.Condition{
			Type: name, Status: metav1.ConditionTrue, Reason: name, ObservedGeneration: 1, LastTransitionTime: metav1.NewTime(time.Now().Add(-time.Hour)),
		})
	}
	return claim
}

// karpenterNodeMeta is what a node has once it is registered and initialized.
func karpenterNodeMeta(claim *api.NodeClaim) metav1.ObjectMeta {
	meta := metav1.ObjectMeta{
		Name: claim.Status.NodeName, Labels: maps.Clone(claim.Labels), Annotations: claim.Annotations, Finalizers: []string{termination},
		OwnerReferences: []metav1.OwnerReference{{APIVersion: "karpenter.sh/v1", Kind: "NodeClaim", Name: claim.Name, UID: claim.UID, BlockOwnerDeletion: new(true)}},
	}
	meta.Labels["karpenter.sh/registered"], meta.Labels["karpenter.sh/initialized"], meta.Labels["kubernetes.io/hostname"] = "true", "true", meta.Name
	return meta
}
