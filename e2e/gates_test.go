//go:build e2e

package e2e

import (
	"fmt"
	"path/filepath"
	"slices"
	"strings"
	"testing"

	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/api/meta"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/runtime/schema"
	"k8s.io/apimachinery/pkg/types"
	"k8s.io/utils/ptr"

	"github.com/karp-sh/karp/e2e/internal/harness"
	"github.com/karp-sh/karp/internal/api"
)

const allGates = "NodeOverlay=true,CapacityBuffer=true,StaticCapacity=true"

// Without the overlay "large" the pool would buy an m5.xlarge, and without "pages" nothing. "early" loses to "large" by its name.
const overlaid = `
apiVersion: karpenter.sh/v1
kind: NodePool
metadata: {name: paged}
spec:
  template:
    spec:
      nodeClassRef: {group: karpenter.k8s.aws, kind: EC2NodeClass, name: default}
      taints: [{key: example.com/paged, effect: NoSchedule}]
      requirements:
        - {key: node.kubernetes.io/instance-type, operator: In, values: [m5.xlarge, m5.2xlarge]}
        - {key: karpenter.sh/capacity-type, operator: In, values: [on-demand]}
---
apiVersion: karpenter.sh/v1alpha1
kind: NodeOverlay
metadata: {name: pages}
spec:
  requirements: [{key: karpenter.sh/nodepool, operator: In, values: [paged]}]
  capacity: {hugepages-2Mi: 2Gi}
---
apiVersion: karpenter.sh/v1alpha1
kind: NodeOverlay
metadata: {name: large}
spec:
  requirements: [{key: node.kubernetes.io/instance-type, operator: In, values: [m5.2xlarge]}]
  price: "0.01"
---
apiVersion: karpenter.sh/v1alpha1
kind: NodeOverlay
metadata: {name: early}
spec:
  requirements: [{key: node.kubernetes.io/instance-type, operator: In, values: [m5.2xlarge]}]
  priceAdjustment: "+50%"
---
apiVersion: v1
kind: Pod
metadata: {name: paged, labels: {app: paged}}
spec:
  tolerations: [{key: example.com/paged, operator: Exists}]
  containers: [{name: main, image: example.com/app, resources: {limits: {cpu: "1", memory: 256Mi, hugepages-2Mi: 1Gi}}}]
`

const staticPool = `
apiVersion: karpenter.sh/v1
kind: NodePool
metadata: {name: fixed}
spec:
  replicas: 1
  template:
    spec:
      nodeClassRef: {group: karpenter.k8s.aws, kind: EC2NodeClass, name: default}
      taints: [{key: example.com/fixed, effect: NoSchedule}]
      requirements:
        - {key: node.kubernetes.io/instance-type, operator: In, values: [m5.large]}
        - {key: karpenter.sh/capacity-type, operator: In, values: [on-demand]}
`

func buffer(name, spec string) string {
	return fmt.Sprintf("\n{apiVersion: autoscaling.x-k8s.io/v1beta1, kind: CapacityBuffer, metadata: {name: %s}, spec: {%s}}\n", name, spec)
}

// hasCondition checks an object's condition, given as in "Ready=False/Conflict", and that its message has some words.
func hasCondition(c *harness.Cluster, resource schema.GroupVersionResource, name, want string, words ...string) func() error {
	type object struct {
		metav1.ObjectMeta `json:"metadata"`
		Status            struct {
			Conditions []metav1.Condition `json:"conditions"`
		} `json:"status"`
	}
	return func() error {
		conditionType, _, _ := strings.Cut(want, "=")
		for _, o := range harness.List[object](c, resource) {
			got := meta.FindStatusCondition(o.Status.Conditions, conditionType)
			switch {
			case o.Name != name || got == nil:
			case fmt.Sprintf("%s=%s/%s", got.Type, got.Status, got.Reason) != want || got.ObservedGeneration != o.Generation,
				slices.ContainsFunc(words, func(word string) bool { return !strings.Contains(got.Message, word) }):
				return fmt.Errorf("%s has %+v, want %s with %q", name, *got, want, words)
			default:
				return nil
			}
		}
		return fmt.Errorf("%s has no condition %s", name, conditionType)
	}
}

func (a *onAWS) claimsOf(pool string) []api.NodeClaim {
	return slices.DeleteFunc(a.Claims(), func(claim api.NodeClaim) bool { return claim.Labels["karpenter.sh/nodepool"] != pool })
}

func (a *onAWS) poolHas(pool string, n int) func() error {
	return func() error {
		claims := a.claimsOf(pool)
		if len(claims) != n || slices.ContainsFunc(claims, func(c api.NodeClaim) bool { return !meta.IsStatusConditionTrue(c.Status.Conditions, "Ready") }) {
			return fmt.Errorf("pool %s has %d claims, want %d that are Ready", pool, len(claims), n)
		}
		return nil
	}
}

func (a *onAWS) scalePool(t *testing.T, pool string, replicas int) {
	_, err := a.Dynamic.Resource(harness.Pools).Patch(t.Context(), pool, types.MergePatchType, fmt.Appendf(nil, `{"spec":{"replicas":%d}}`, replicas), metav1.PatchOptions{}, "scale")
	a.Must(err)
}

func TestAWSOverlaysBuffersAndStaticPools(t *testing.T) {
	a := newOnAWS(t, harness.Alongside(t), "--feature-gates", allGates)
	a.runGates(t)
}

func TestAWSOverlaysBuffersAndStaticPoolsUnderKarpentersCRDs(t *testing.T) {
	t.Parallel()
	crds := filepath.Join(karpenterSource(t, "github.com/aws/karpenter-provider-aws"), "pkg/apis/crds")
	newOnAWS(t, harness.Dedicated(t, crds), "--feature-gates", allGates).runGates(t)
}

// runGates has the three side by side, each in a pool of its own, since most of the time goes in waiting.
func (a *onAWS) runGates(t *testing.T) {
	a.bootInstances(t)
	a.Apply(strings.Join([]string{
		a.nodeClass(), oneTypePool, staticPool, overlaid, webDeployment(0),
		buffer("spare", fmt.Sprintf("scalableRef: {kind: Deployment, name: web}, replicas: %d", podsPerNode)),
		buffer("astray", "podTemplateRef: {name: later}, replicas: 0"),
	}, "---"))
	a.karp.Start()

	a.Eventually("the static pool has its node", a.poolHas("fixed", 1))
	a.scalePool(t, "fixed", 3)
	a.Eventually("the buffer has its node", a.poolHas("default", 1))
	a.Eventually("the buffer says so", hasCondition(a.Cluster, harness.Buffers, "spare", "Provisioning=True/FitsExistingCapacity"))
	if pods := a.Pods("app!=paged"); len(pods) > 0 {
		t.Errorf("the buffer has %d Pod objects", len(pods))
	}
	spare := a.claimsOf("default")[0].Status.NodeName
	a.Scale("web", podsPerNode)
	a.checkOverlays(t)

	a.Eventually("real pods run", a.Running(webPods, podsPerNode))
	if pods := a.Pods(webPods); slices.ContainsFunc(pods, func(pod corev1.Pod) bool { return pod.Spec.NodeName != spare }) {
		t.Errorf("not all pods are on the buffer's node %s: %v", spare, pods)
	}
	a.Eventually("the static pool has grown", a.poolHas("fixed", 3))
	var zones []string
	for _, claim := range a.claimsOf("fixed") {
		zones = append(zones, claim.Labels[corev1.LabelTopologyZone])
	}
	if slices.Sort(zones); len(slices.Compact(slices.Clone(zones))) != 3 {
		t.Errorf("the static nodes are in %q", zones)
	}
	a.scalePool(t, "fixed", 1)
	a.Eventually("the buffer is refilled", a.poolHas("default", 2))
	a.Eventually("all its pods have room", exports(a.karp, "karp_buffer_ready_pods", fmt.Sprint(podsPerNode)))
	a.checkBufferStatus(t)
	a.Eventually("the static pool has shrunk", a.poolHas("fixed", 1))
	a.Eventually("its scale says so", holds(func() bool {
		scale, err := a.Dynamic.Resource(harness.Pools).Get(t.Context(), "fixed", metav1.GetOptions{}, "scale")
		return err == nil && strings.Contains(fmt.Sprint(scale.Object["status"]), "replicas:1")
	}))
	a.Eventually("claims, nodes and instances agree", a.fleetOf(4, nil))
	a.karp.Stop()
	if launched := len(a.account.EverLaunched()); launched != 6 {
		t.Errorf("%d instances were launched, want one for the overlay, two for the buffer and three for the static pool", launched)
	}
	a.Verify(a.karp.LogDir)
}

func (a *onAWS) checkOverlays(t *testing.T) {
	for name, want := range map[string]string{"pages": "Ready=True/Ready", "large": "Ready=True/Ready", "early": "ValidationSucceeded=False/Conflict"} {
		a.Eventually("overlay "+name+" has its status", hasCondition(a.Cluster, harness.Overlays, name, want))
	}
	a.Eventually("the pod that asks for huge pages has a registered node", holds(func() bool {
		claims := a.claimsOf("paged")
		return len(claims) == 1 && meta.IsStatusConditionTrue(claims[0].Status.Conditions, "Registered")
	}))
	claim := a.claimsOf("paged")[0]
	if claim.Labels[corev1.LabelInstanceTypeStable] != "m5.2xlarge" || meta.IsStatusConditionTrue(claim.Status.Conditions, "Initialized") ||
		claim.Annotations["karpenter.sh/price-overlay-applied"] != "true" || claim.Annotations["karpenter.sh/capacity-overlay-applied"] != "true" {
		t.Errorf("want an m5.2xlarge that has both overlays and waits for its huge pages: %+v", claim)
	}
	_, err := a.Client.CoreV1().Nodes().PatchStatus(t.Context(), claim.Status.NodeName,
		[]byte(`{"status": {"capacity": {"hugepages-2Mi": "2Gi"}, "allocatable": {"hugepages-2Mi": "2Gi"}}}`))
	a.Must(err)
	a.Eventually("it runs once the kubelet has them", a.Running("app=paged", 1))
	a.Eventually("the price counts", exports(a.karp, "karp_cost_dollars_per_hour", "0.01"))
}

func (a *onAWS) checkBufferStatus(t *testing.T) {
	a.Eventually("a buffer without its template says so", hasCondition(a.Cluster, harness.Buffers, "astray", "ReadyForProvisioning=False/PodTemplateNotFound", "later"))
	a.Apply(`{apiVersion: v1, kind: PodTemplate, metadata: {name: now}, template: {spec: {containers: [{name: main, image: example.com/app}]}}}` +
		"\n---" + buffer("astray", "podTemplateRef: {name: now}, replicas: 0"))
	a.Eventually("it is resolved once it is mended", hasCondition(a.Cluster, harness.Buffers, "astray", "ReadyForProvisioning=True/Resolved"))
	var got []string
	for _, b := range harness.List[api.CapacityBuffer](a.Cluster, harness.Buffers) {
		s := b.Status
		got = append(got, fmt.Sprintf("%s %d %v %d %s", b.Name, ptr.Deref(s.Replicas, -1), s.PodTemplateRef, ptr.Deref(s.PodTemplateGeneration, -1), ptr.Deref(s.ProvisioningStrategy, "")))
	}
	if want := []string{"astray 0 &{now} 1 " + api.ActiveCapacity, "spare 10 <nil> -1 " + api.ActiveCapacity}; !slices.Equal(got, want) {
		t.Errorf("the buffers' status is %q, want %q", got, want)
	}
}

func TestAGateWithoutItsCRDOrItsRightsStopsNothingElse(t *testing.T) {
	const unsound = "ConfigurationSound=False/ConfigurationInDoubt"
	c := harness.Alongside(t)
	crds := schema.GroupVersionResource{Group: "apiextensions.k8s.io", Version: "v1", Resource: "customresourcedefinitions"}
	c.Must(c.Dynamic.Resource(crds).Delete(t.Context(), "nodeoverlays.karpenter.sh", metav1.DeleteOptions{}))
	c.Apply(nodeClass + "---" + oneTypePool + "---" + webDeployment(1) + "---" + buffer("spare", "scalableRef: {kind: Deployment, name: web}, replicas: 1"))
	karp := c.NewKarp("karp")
	karp.Env = []string{"FEATURE_GATES=" + allGates} // The chart is not told, and so grants nothing for them.
	karp.Start()
	c.Eventually("the pod runs", c.Running(webPods, 1))
	c.Eventually("the pool names the rights", hasCondition(c, harness.Pools, "default", unsound, "may not list and watch nodeoverlays", "may not list and watch capacitybuffers"))
	c.Eventually("the cloud is not blamed", hasCondition(c, harness.Pools, "default", "CloudReachable=True/CloudReachable"))
	c.Eventually("a metric shows it", exports(karp, "karp_kind_unwatched", "1"))
	c.Eventually("so does an Event for each", holds(func() bool { return len(c.Events("ConfigurationWarning")) == 2 }))

	c.Install(harness.KarpNamespace, "karp-simulated", "replicas=0", "log.storageClassName=unused", "cloud=simulated",
		"settings.featureGates.nodeOverlay=true", "settings.featureGates.capacityBuffer=true")
	c.Eventually("the buffer has its room without a restart", hasCondition(c, harness.Buffers, "spare", "Provisioning=True/FitsExistingCapacity"))
	c.Eventually("the pool names the CRD", hasCondition(c, harness.Pools, "default", unsound, "does not serve nodeoverlays.karpenter.sh"))

	c.ApplyFile(harness.RepoPath("deploy/crds/karpenter.sh_nodeoverlays.yaml"))
	c.Eventually("the CRD is served", func() error {
		_, err := c.Dynamic.Resource(harness.Overlays).List(t.Context(), metav1.ListOptions{})
		return err
	})
	c.Apply(`{apiVersion: karpenter.sh/v1alpha1, kind: NodeOverlay, metadata: {name: discount}, spec: {requirements: [], priceAdjustment: "-10%"}}`)
	c.Eventually("the overlay is applied", hasCondition(c, harness.Overlays, "discount", "Ready=True/Ready"))
	c.Eventually("the pool is sound", hasCondition(c, harness.Pools, "default", "ConfigurationSound=True/ConfigurationSound"))
	karp.Stop()
	c.Verify(karp.LogDir)
}
