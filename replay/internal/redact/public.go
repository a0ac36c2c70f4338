package redact

import (
	"reflect"
	"strings"

	"github.com/karp-sh/karp/cloud/catalog"
	"github.com/karp-sh/karp/internal/api"
	"github.com/karp-sh/karp/internal/core/model"
	"github.com/karp-sh/karp/internal/engine/projection"
	pb "github.com/karp-sh/karp/proto"
)

// These are the only strings that a copy keeps, beside the catalog. They are the same in every
// cluster, and include each one that the reducer or the scheduler reads or writes.

func setOf(words string, more ...string) map[string]bool {
	set := map[string]bool{}
	for _, word := range append(strings.Fields(words), more...) {
		set[word] = true
	}
	return set
}

func publicKeys() map[string]bool {
	return setOf(`
		kubernetes.io/metadata.name beta.kubernetes.io/arch beta.kubernetes.io/os beta.kubernetes.io/instance-type
		failure-domain.beta.kubernetes.io/zone failure-domain.beta.kubernetes.io/region topology.ebs.csi.aws.com/zone
		node.kubernetes.io/windows-build node.cloudprovider.kubernetes.io/uninitialized
		node.kubernetes.io/disk-pressure node.kubernetes.io/memory-pressure node.kubernetes.io/pid-pressure
		node.kubernetes.io/network-unavailable node.kubernetes.io/out-of-service CriticalAddonsOnly
		app app.kubernetes.io/name app.kubernetes.io/instance app.kubernetes.io/version job-name controller-uid
		batch.kubernetes.io/job-name batch.kubernetes.io/controller-uid batch.kubernetes.io/job-completion-index pod-template-hash
		pod-template-generation controller-revision-hash apps.kubernetes.io/pod-index statefulset.kubernetes.io/pod-name
		hugepages-1Gi hugepages-2Mi nvidia.com/gpu amd.com/gpu habana.ai/gaudi aws.amazon.com/neuron aws.amazon.com/neuroncore
		vpc.amazonaws.com/efa vpc.amazonaws.com/pod-eni vpc.amazonaws.com/PrivateIPv4Address ebs.csi.aws.com efs.csi.aws.com`,
		append(catalog.LabelKeys(), model.LabelZoneID, model.LabelTenancy, model.ResourceEnclaveSlots,
			model.LabelReservation, model.LabelReservationType, model.LabelReservationInterruptible, model.LabelPlacementGroup, model.LabelPartition,
			model.LabelPool, model.LabelCapacityType, model.LabelRegistered, model.LabelInitialized, model.LabelNoTaintSync, model.LabelNodeClass,
			model.LabelInstanceType, model.LabelNoBalancers, model.LabelZone, model.LabelRegion, model.LabelHostname, model.LabelArch, model.LabelOS,
			model.FieldNodeName, model.TaintDisrupted, model.TaintUnregistered, model.TaintReserved, model.TaintSurplus, model.TaintCordoned, model.TaintNotReady,
			model.TaintUnreachable, model.ResourceCPU, model.ResourceMemory, model.ResourcePods, model.ResourceStorage, model.ResourceNodes)...)
}

func publicNames() map[string]bool {
	names := setOf(`
		true false any default dedicated kube-system spot on-demand reserved linux windows amd64 arm64 aws: simulated: TCP UDP SCTP
		karp karpenter kubelet kubectl kubectl-cordon kubectl-drain kubectl-taint kubectl-edit kubectl-patch k9s kube-controller-manager
		Pod Node DaemonSet StatefulSet Deployment ReplicaSet ReplicationController Job CronJob PersistentVolumeClaim PersistentVolume StorageClass
		In NotIn Exists DoesNotExist Gt Lt Gte Lte NoSchedule PreferNoSchedule NoExecute True False Unknown
		podAffinity podAntiAffinity topologySpreadConstraints Empty Underutilized Drifted Draining SpotInterruption
		Error Completed OOMKilled ContainerCannotRun StartError ContainerStatusUnknown DeadlineExceeded Evicted OutOfcpu OutOfmemory OutOfpods
		MemoryPressure DiskPressure PIDPressure NetworkUnavailable KubeletReady KubeletNotReady NodeStatusUnknown
		AcceleratedHardwareReady StorageReady NetworkingReady KernelReady ContainerRuntimeReady
		AMIsReady SubnetsReady SecurityGroupsReady InstanceProfileReady AMINotFound SubnetsNotFound SecurityGroupsNotFound
		NodeClassNotFound NodeClassTerminating NodeClassNotResolved RequirementsContradict NoInstanceTypes AwaitingReconciliation catalog instances notices acknowledgements statuses
		NodePoolDrifted RequirementsDrifted InstanceTypeNotFound AMIDrift SubnetDrift SecurityGroupDrift NodeClassDrift ConsistencyCheckFailed
		10.0.17763 10.0.20348 10.0.26100 CapacityReservationDrift PlacementGroupDrift CapacityReservationsReady PlacementGroupReady
		PlacementGroupNotFound PlacementGroupResolutionFailed Conflict RuntimeValidation UnhealthyDependents Resolved PodTemplateNotFound
		ScalableRefNotFound ResolutionFailed FitsExistingCapacity RequiresNewCapacity BufferEmpty NotReadyForProvisioning`,
		"zonal shifts", api.KindNodeOverlay, model.KindBuffer, model.KindPodTemplate, model.ReservationBlock, model.ConditionReadyForProvisioning, model.ConditionProvisioning,
		model.ConditionReady, model.ConditionLaunched, model.ConditionRegistered, model.ConditionInitialized, model.ConditionConsolidatable,
		model.ConditionDisruptionReason, model.ConditionDrained, model.ConditionVolumesDetached, model.ConditionInstanceTerminating,
		model.ConditionConsistent, model.ConditionValidation)
	for _, reason := range projection.KarpenterReasons() {
		names[reason] = true
	}
	for kind := range pb.Interruption_Kind_value {
		names[strings.TrimPrefix(kind, "KIND_")] = true
	}
	return names
}

// publicFields has the API's field names in lower case, so that a wrongly cased key is kept too.
func publicFields() map[string]bool {
	fields := setOf("containers resources resourceclaims cluster certificateauthority")
	seen := map[reflect.Type]bool{}
	var add func(t reflect.Type)
	add = func(t reflect.Type) {
		for t.Kind() == reflect.Pointer || t.Kind() == reflect.Slice {
			t = t.Elem()
		}
		if t.Kind() != reflect.Struct || seen[t] {
			return
		}
		seen[t] = true
		for field := range t.Fields() {
			name, _, _ := strings.Cut(field.Tag.Get("json"), ",")
			fields[strings.ToLower(name)] = true
			add(field.Type)
		}
	}
	add(reflect.TypeFor[api.NodePool]())
	add(reflect.TypeFor[api.EC2NodeClass]())
	return fields
}

// reducerText is the one error that the reducer words itself.
const reducerText = "the cloud launched nothing and gave no reason"

// stockPhrases are what kube-scheduler, the API server, AWS, Karpenter and the operating system say most often.
func stockPhrases() []string {
	return []string{
		"Insufficient cpu", "Insufficient memory", "Insufficient ephemeral-storage", "Insufficient nvidia.com/gpu", "Too many pods",
		"no nodes available", "untolerated taint", "were unschedulable", "didn't match Pod's node affinity/selector",
		"didn't match pod affinity rules", "didn't match pod anti-affinity rules", "didn't match pod topology spread constraints",
		"didn't have free ports", "volume node affinity conflict", "exceed max volume count", "unbound immediate PersistentVolumeClaims",
		"InsufficientInstanceCapacity", "InsufficientFreeAddressesInSubnet", "VcpuLimitExceeded", "MaxSpotInstanceCountExceeded",
		"UnauthorizedOperation", "AccessDenied", "AuthFailure", "ExpiredToken", "RequestLimitExceeded", "Throttling",
		"is forbidden", "not found", "already exists", "the object has been modified", "admission webhook",
		"context deadline exceeded", "connection refused", "no space left on device",
		"Pod should schedule on", ": Underutilized", ": Empty", ": Drifted", "Forceful Termination", "Can't replace with a cheaper node",
		"Can't remove without creating", "SpotToSpotConsolidation", "has consolidation disabled", "prevents pod evictions",
		"karpenter.sh/do-not-disrupt", "nominated for a pending pod", "blocking budget", "would schedule against uninitialized",
	}
}
