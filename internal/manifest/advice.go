package manifest

import (
	"strings"

	"github.com/karp-sh/karp/internal/api"
	"github.com/karp-sh/karp/internal/manifest/internal/legacy"
)

// adviceFor explains keys that people put in a pool or class, and that it has nowhere.
func adviceFor(kind, apiVersion string) func(key string) string {
	return func(key string) string {
		if advice := settingAdvice(key); advice != "" {
			return advice
		}
		if kind == api.KindNodePool || kind == legacy.KindProvisioner {
			return poolAdvice(key, apiVersion)
		}
		return classAdvice(key, apiVersion)
	}
}

func settingAdvice(key string) string {
	const setting = "this is a setting of the controller: "
	switch strings.ToLower(key) {
	case "spottospot", "spottospotconsolidation":
		return "no object has this switch; spot-to-spot consolidation is a setting of the controller: FEATURE_GATES=SpotToSpotConsolidation=true"
	case "noderepair":
		return setting + "FEATURE_GATES=NodeRepair=true"
	case "featuregates":
		return setting + "FEATURE_GATES"
	case "batchidleduration":
		return setting + "BATCH_IDLE_DURATION"
	case "batchmaxduration":
		return setting + "BATCH_MAX_DURATION"
	case "preferencepolicy":
		return setting + "PREFERENCE_POLICY"
	case "minvaluespolicy":
		return setting + "MIN_VALUES_POLICY"
	case "interruptionqueue", "interruptionqueuename":
		return setting + "INTERRUPTION_QUEUE"
	case "clustername":
		return setting + "CLUSTER_NAME"
	default:
		return ""
	}
}

func poolAdvice(key, apiVersion string) string {
	switch key {
	case "role", "amiSelectorTerms", "subnetSelectorTerms", "securityGroupSelectorTerms",
		"capacityReservationSelectorTerms", "placementGroupSelector", "networkInterfaces":
		return "it belongs in the EC2NodeClass, at spec." + key
	case "instanceTypes", "instanceType":
		return "instance types are chosen by a requirement on node.kubernetes.io/instance-type"
	case "capacityType", "capacityTypes":
		return "the capacity type is chosen by a requirement on karpenter.sh/capacity-type"
	case "zones", "availabilityZones":
		return "zones are chosen by a requirement on topology.kubernetes.io/zone"
	case "price", "priceAdjustment":
		return "prices are set by a NodeOverlay"
	case "priority":
		return "pools are ordered by spec.weight"
	}
	if apiVersion == legacy.ProvisionerVersion {
		switch key {
		case "template", "disruption", "nodeClassRef", "consolidationPolicy", "consolidateAfter", "expireAfter", "budgets":
			return "it is a key of a NodePool; karp convert turns a Provisioner into one"
		}
		return ""
	}
	return nodePoolAdvice(key, apiVersion == legacy.BetaVersion)
}

func nodePoolAdvice(key string, beta bool) string {
	const old = "it is a key of v1alpha5; in a NodePool, "
	policy, expiry, kubelet := string(api.WhenEmptyOrUnderutilized), "spec.template.spec.expireAfter", "the EC2NodeClass, at spec.kubelet"
	if beta {
		policy, expiry, kubelet = "WhenUnderutilized", "spec.disruption.expireAfter", "spec.template.spec.kubelet"
	}
	switch key {
	case "consolidation":
		return old + "it belongs at spec.disruption.consolidationPolicy: " + policy
	case "ttlSecondsAfterEmpty":
		return old + "it belongs at spec.disruption.consolidateAfter, as a duration, with consolidationPolicy: WhenEmpty"
	case "ttlSecondsUntilExpired":
		return old + "it belongs at " + expiry + ", as a duration"
	case "providerRef", "provider":
		return old + "spec.template.spec.nodeClassRef names an EC2NodeClass"
	case "kubelet", "kubeletConfiguration", "maxPods", "kubeReserved", "systemReserved":
		return "kubelet settings belong in " + kubelet
	case "amiFamily", "userData", "blockDeviceMappings", "instanceProfile", "tags", "metadataOptions":
		return "it belongs in the EC2NodeClass, at spec." + key
	case "maxNodes", "maxSize":
		return "the number of nodes is capped by spec.limits.nodes"
	case "timeZone", "timezone":
		return "the time zone of a pool's budgets is its annotation " + api.AnnotationBudgetTimeZone
	case "apiVersion":
		return "v1 has group in its place: group: " + api.AWSGroup
	default:
		return ""
	}
}

func classAdvice(key, apiVersion string) string {
	switch key {
	case "requirements", "taints", "startupTaints", "limits", "weight", "disruption", "expireAfter":
		return "it belongs in the pool, not in the node class"
	}
	if apiVersion == legacy.TemplateVersion {
		return ""
	}
	switch key {
	case "subnetSelector", "securityGroupSelector", "amiSelector":
		return "it is a key of AWSNodeTemplate; here it is spec." + key + "Terms, a list of terms such as {tags: {...}}"
	case "launchTemplate":
		return "a launch template of your own cannot be used; give its image, user data and disks in this class"
	case "kubeletConfiguration":
		return "kubelet settings belong at spec.kubelet"
	default:
		return ""
	}
}
