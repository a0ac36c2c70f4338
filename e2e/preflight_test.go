//go:build e2e

package e2e

import (
	"encoding/json"
	"fmt"
	"net/http"
	"path/filepath"
	"slices"
	"strings"
	"testing"
	"time"

	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/runtime/schema"

	"github.com/karp-sh/karp/e2e/internal/harness"
	"github.com/karp-sh/karp/internal/api"
	"github.com/karp-sh/karp/internal/cli/preflight"
	"github.com/karp-sh/karp/internal/test/awstest"
)

// beforeHandover is a cluster that Karpenter leads, with a shadow of karp's installed.
type beforeHandover struct {
	*onAWS
	pod corev1.PodSpec
}

func (b *beforeHandover) install(values ...string) {
	b.pod = b.Install(harness.KarpNamespace, "karp-preflight", append([]string{
		"shadow=true", "replicas=0", "log.storageClassName=unused", "settings.leaderElectionNamespace=kube-system",
		"settings.clusterName=" + b.account.Cluster, "settings.interruptionQueue=" + b.account.Cluster, "settings.clusterEndpoint=" + b.Config.Host,
	}, values...)...)
}

// runKarpenter replaces the pod that holds the lease.
func (b *beforeHandover) runKarpenter(t *testing.T, gates string) {
	const name = "karpenter-5c9d7"
	pods := b.Client.CoreV1().Pods(metav1.NamespaceSystem)
	_ = pods.Delete(t.Context(), name, metav1.DeleteOptions{GracePeriodSeconds: new(int64(0))}) // At first there is none.
	pod, err := pods.Create(t.Context(), &corev1.Pod{ObjectMeta: metav1.ObjectMeta{Name: name}, Spec: corev1.PodSpec{
		SchedulerName: "none", Containers: []corev1.Container{{Name: "controller", Image: "example.com/karpenter", Args: []string{"--cluster-endpoint", b.Config.Host},
			Env: []corev1.EnvVar{{Name: "CLUSTER_NAME", Value: b.account.Cluster}, {Name: "INTERRUPTION_QUEUE", Value: b.account.Cluster}, {Name: "FEATURE_GATES", Value: gates}},
		}},
	}}, metav1.CreateOptions{})
	b.Must(err)
	pod.Status.Phase = corev1.PodRunning
	_, err = pods.UpdateStatus(t.Context(), pod, metav1.UpdateOptions{})
	b.Must(err)
}

func (b *beforeHandover) preflight(args ...string) harness.Result {
	return b.RunInPod(b.pod, b.account.Env(awstest.ControllerKey), append([]string{"preflight"}, args...)...)
}

// expect wants exactly these findings, each given as its severity and check and then some parts of its objects and message.
// It returns all their objects.
func (b *beforeHandover) expect(t *testing.T, args []string, want ...[]string) (objects []string) {
	t.Helper()
	result := b.preflight(append(args, "-o", "json")...)
	var report preflight.Report
	if err := json.Unmarshal([]byte(result.Stdout), &report); err != nil {
		t.Fatalf("%v: %+v", err, result)
	}
	stopped := slices.ContainsFunc(want, func(parts []string) bool { return strings.HasPrefix(parts[0], "error") })
	if report.Ready == stopped || (result.Code == 1) != stopped {
		t.Errorf("the status is %d, and ready is %t", result.Code, report.Ready)
	}
	var got []string
	for _, f := range report.Findings {
		got, objects = append(got, fmt.Sprintf("%s %s %q %s", f.Severity, f.Check, f.Objects, f.Message)), append(objects, f.Objects...)
	}
	for _, parts := range want {
		at := slices.IndexFunc(got, func(line string) bool {
			return strings.HasPrefix(line, parts[0]) && !slices.ContainsFunc(parts[1:], func(part string) bool { return !strings.Contains(line, part) })
		})
		if at < 0 {
			t.Errorf("no finding has %q", parts)
		} else {
			t.Log(got[at])
			got = slices.Delete(got, at, at+1)
		}
	}
	for _, line := range got {
		t.Errorf("unexpected: %s", line)
	}
	return objects
}

// versions lists everything that preflight must leave as it is.
func (b *beforeHandover) versions(t *testing.T) string {
	var all []string
	for _, resource := range []schema.GroupVersionResource{harness.Pools, harness.Classes, harness.Claims} {
		list, err := b.Dynamic.Resource(resource).List(t.Context(), metav1.ListOptions{})
		b.Must(err)
		for _, object := range list.Items {
			all = append(all, object.GetName(), object.GetResourceVersion())
		}
	}
	return fmt.Sprint(all, b.account.Profiles(), b.account.Templates(), b.account.Instances())
}

// checkEveryRightWasMissed keeps preflight's list of a leader's rights in step with the chart's.
func (b *beforeHandover) checkEveryRightWasMissed(t *testing.T, missing []string) {
	role, err := b.Client.RbacV1().ClusterRoles().Get(t.Context(), "karp-preflight:"+harness.KarpNamespace+":act", metav1.GetOptions{})
	b.Must(err)
	for _, rule := range role.Rules {
		for _, path := range rule.Resources {
			resource, subresource, _ := strings.Cut(path, "/")
			for _, verb := range rule.Verbs {
				right := verb + " " + schema.GroupResource{Group: rule.APIGroups[0], Resource: resource}.String() + strings.TrimSuffix("/"+subresource, "/")
				if !slices.Contains(missing, right) {
					t.Errorf("the chart grants a leader %s, and preflight does not check it", right)
				}
			}
		}
	}
}

func (b *beforeHandover) addPool(name, class, spec string) {
	b.Apply(fmt.Sprintf(`{apiVersion: karpenter.sh/v1, kind: NodePool, metadata: {name: %s}, spec: {disruption: {consolidateAfter: Never}, template: {spec: {
  nodeClassRef: {group: karpenter.k8s.aws, kind: EC2NodeClass, name: %s}, %s}}}}`, name, class, spec))
}

func (b *beforeHandover) remove(t *testing.T, resource schema.GroupVersionResource, names ...string) {
	for _, name := range names {
		b.Must(b.Dynamic.Resource(resource).Delete(t.Context(), name, metav1.DeleteOptions{}))
	}
}

func TestPreflight(t *testing.T) {
	crds := filepath.Join(karpenterSource(t, "github.com/aws/karpenter-provider-aws"), "pkg/apis/crds")
	b := &beforeHandover{onAWS: newOnAWS(t, harness.Dedicated(t, crds))}
	b.ChartConfig(b.karp.Args...) // Installed before there is a lease for the chart to find.
	b.install()
	b.playKarpenter(t, 2)
	b.runKarpenter(t, "ReservedCapacity=true,NodeOverlay=false")
	finding := func(parts ...string) []string { return parts }

	t.Log("a shadow lacks a leader's rights")
	missing := b.expect(t, nil,
		finding("error kubernetes-rights", "create nodeclaims.karpenter.sh", "create pods/eviction", "patch nodes", "update leases.coordination.k8s.io in kube-system"),
		finding("warning kubernetes-rights", "update nodeclaims.karpenter.sh/finalizers"), finding("warning kubernetes-rights", "create events"),
		finding("warning kubernetes-rights", "list deployments.apps"),
		finding("warning kubernetes-rights", "list leases"), finding("warning karpenter", "NodeOverlay"), finding("warning karpenter", "CapacityBuffer"))

	t.Log("with them, a healthy cluster passes and is left as it was")
	b.install("preflight=true")
	b.checkEveryRightWasMissed(t, missing)
	before := b.versions(t)
	b.Eventually("preflight passes", func() error {
		result := b.preflight("--strict")
		if result.Code != 0 || strings.Count(result.Stdout, " ok ") != 9 || !strings.Contains(result.Stdout, "karp can lead this cluster") {
			return fmt.Errorf("%+v", result)
		}
		t.Log("\n" + result.Stdout)
		return nil
	})
	if after := b.versions(t); after != before {
		t.Errorf("preflight changed something:\n%s\n%s", before, after)
	}
	for _, action := range b.account.Actions() {
		_, call, _ := strings.Cut(action, ":")
		if !slices.ContainsFunc([]string{"Describe", "Get", "List"}, func(read string) bool { return strings.HasPrefix(call, read) }) &&
			!strings.HasSuffix(call, " dry") && !strings.HasSuffix(call, "LaunchTemplate") {
			t.Errorf("preflight called %s", action)
		}
	}

	t.Log("gates, the lease, and pools and classes that launch nothing")
	b.runKarpenter(t, "NodeOverlay=true,NodeRepair=true,Teleport=true")
	b.Apply(`{apiVersion: karpenter.sh/v1alpha1, kind: NodeOverlay, metadata: {name: discount}, spec: {requirements: [], priceAdjustment: "-10%"}}`)
	for name, field := range map[string]string{"grouped": "placementGroupSelector: {name: rack}", "bulky": "userData: '#" + strings.Repeat("x", 12_000) + "'"} {
		b.Apply(strings.NewReplacer("name: default", "name: "+name, "role: "+b.account.NodeRole(), "instanceProfile: own\n  "+field).Replace(b.nodeClass()))
	}
	var taints []string
	for i := range 40 {
		taints = append(taints, fmt.Sprintf("{key: %s%d, effect: NoSchedule}", strings.Repeat("k", 60), i))
	}
	b.addPool("grouped", "grouped", "requirements: []")
	b.addPool("bulky", "bulky", "requirements: [], taints: ["+strings.Join(taints, ",")+"]")
	b.addPool("typeless", "default", "requirements: [{key: karpenter.k8s.aws/instance-family, operator: In, values: [m6g]}, {key: kubernetes.io/arch, operator: In, values: [amd64]}]")
	b.addPool("arm", "default", "requirements: [{key: kubernetes.io/arch, operator: In, values: [arm64]}]")
	b.account.Change(func(w *awstest.World) {
		w.Forbids = func(instanceType, _, _ string) bool { return instanceType == "m6g.large" }
	})
	b.expect(t, []string{"--leader-election-namespace", harness.KarpNamespace},
		finding("error kubernetes-rights", "update leases.coordination.k8s.io in "+harness.KarpNamespace),
		finding("error karpenter", "its lease is in kube-system"), finding("error karpenter", `"Teleport"`, "karp lacks it"),
		finding("error karpenter", `"NodeOverlay"`, "without the overlays' prices"),
		finding("warning karpenter", "NodeRepair", `Karpenter has "true" and karp "false"`), finding("warning karpenter", "NodeOverlay discount"),
		finding("error classes", "EC2NodeClass grouped", "PlacementGroupNotFound"), finding("error pools", "NodePool grouped", "would not use it"),
		finding("error pools", "NodePool typeless", "launches nothing"), finding("error user-data", "NodePool bulky", "EC2 takes 16384"),
		finding("error dry-run", `["NodePool arm"]`, "m6g.large"))
	b.remove(t, harness.Pools, "grouped", "bulky", "typeless", "arm")
	b.remove(t, harness.Classes, "grouped", "bulky")

	t.Log("gates that both have on")
	b.runKarpenter(t, allGates)
	b.Apply(`{apiVersion: karpenter.sh/v1alpha1, kind: NodeOverlay, metadata: {name: another}, spec: {requirements: [], priceAdjustment: "-5%"}}` +
		"\n---" + strings.Replace(staticPool, "replicas: 1", "replicas: 0", 1) + "---" + buffer("astray", "podTemplateRef: {name: later}, replicas: 1"))
	conflict := finding("warning pools", "NodeOverlay another", "discount")
	b.expect(t, []string{"--feature-gates", allGates}, finding("error kubernetes-rights", "watch nodeoverlays", "watch capacitybuffers", "get podtemplates"),
		finding("warning kubernetes-rights", "patch nodeoverlays.karpenter.sh/status"), finding("warning kubernetes-rights", "patch capacitybuffers"),
		conflict, finding("error pods", "CapacityBuffer default/astray", "cannot read PodTemplate later"))
	b.install("preflight=true", "settings.enableZonalShift=true", "settings.featureGates.nodeOverlay=true,settings.featureGates.capacityBuffer=true,settings.featureGates.staticCapacity=true")
	b.account.Change(func(w *awstest.World) { w.NoZonalShift = true })
	b.expect(t, nil, conflict, finding("warning pods", "CapacityBuffer default/astray", "there is no PodTemplate later"),
		finding("warning karpenter", "ENABLE_ZONAL_SHIFT"), finding("warning aws-rights", "would not learn of zonal shifts"))
	b.install("preflight=true")
	b.runKarpenter(t, "")
	b.remove(t, harness.Pools, "fixed")
	b.remove(t, harness.Overlays, "discount", "another")
	b.Must(b.Dynamic.Resource(harness.Buffers).Namespace(harness.Namespace).Delete(t.Context(), "astray", metav1.DeleteOptions{}))

	t.Log("rights in AWS")
	b.account.Inject("ec2:TerminateInstances dry", 1, awstest.Fail(http.StatusForbidden, "UnauthorizedOperation"))
	b.account.Inject("ec2:CreateLaunchTemplate", 1, awstest.Fail(http.StatusForbidden, "UnauthorizedOperation"))
	b.account.Inject("sqs:GetQueueUrl", 1, awstest.Fail(http.StatusForbidden, "AccessDeniedException"))
	b.expect(t, nil, finding("error aws-rights", "ec2:TerminateInstances"), finding("error aws-rights", "sqs:GetQueueUrl"), finding("error dry-run", "CreateLaunchTemplate"))
	b.account.Inject("ec2:DescribeInstances", 1, awstest.Fail(http.StatusForbidden, "UnauthorizedOperation"))
	b.expect(t, nil, finding("error aws-rights", "DescribeInstances"))

	t.Log("the user data that it prints is a real launch's")
	printed := b.preflight("--user-data", "default", "-o", "json")
	var rendering preflight.Rendering
	if err := json.Unmarshal([]byte(printed.Stdout), &rendering); err != nil || !strings.Contains(b.preflight("--user-data", "default").Stdout, "kind: NodeConfig\n") {
		t.Errorf("%v: %+v", err, printed)
	}
	if result := b.preflight("--user-data", "defaulx"); result.Code != 2 || !strings.Contains(result.Stderr, `did you mean "default"`) {
		t.Errorf("%+v", result)
	}

	t.Log("what is only worth a look")
	b.Apply(deployment("huge", 1, "100"))
	b.Scale("web", 0)
	b.Eventually("the nodes are empty", b.Running(webPods, 0))
	b.Eventually("the pod is unschedulable", holds(func() bool {
		pods := b.Pods("app=huge")
		return len(pods) == 1 && len(pods[0].Status.Conditions) > 0
	}))
	b.expect(t, nil, finding("warning nodes", "default-00000", "default-00001", "it is empty"), finding("warning pods", "default/huge", "no node"))
	if result := b.preflight("--strict"); result.Code != 1 || !strings.Contains(result.Stdout, "0 errors and 2 warnings") {
		t.Errorf("with --strict: %+v", result)
	}
	b.Scale("huge", 0)
	b.Scale("web", 2*podsPerNode)
	b.Eventually("the pod is gone", b.Running("app=huge", 0))
	b.Eventually("the nodes are full again", b.Running(webPods, 2*podsPerNode))

	t.Log("nodes that would be replaced or deleted")
	b.account.Change(func(w *awstest.World) { w.Release = awstest.NewRelease })
	stray := b.account.Instances()[0]
	stray.ID, stray.Launched = "i-0fffffffffffffff0", time.Now().Add(-time.Hour)
	b.account.Add(stray)
	expired := karpenterInstance(b.account, 9)
	claim := karpenterClaim(&expired, &harness.List[api.NodePool](b.Cluster, harness.Pools)[0])
	claim.Spec.ExpireAfter, claim.Finalizers = "1s", nil
	text, err := json.Marshal(claim)
	b.Must(err)
	b.Apply(string(text))
	b.account.SetStatus(karpenterInstance(b.account, 1).ID, awstest.Status{Events: []awstest.ScheduledEvent{{Code: "instance-retirement"}}})
	time.Sleep(time.Second)
	b.expect(t, nil, finding("error nodes", `["NodeClaim default-00001"]`, "a scheduled event"),
		finding("error nodes", "default-00000", "default-00001", "would find it drifted", "image"), finding("error nodes", stray.ID, "would terminate it"),
		finding("error nodes", claim.Name, "it has expired"), finding("warning nodes", claim.Name, "still starting"))
	b.remove(t, harness.Claims, claim.Name)
	b.account.SetStatus(karpenterInstance(b.account, 1).ID, awstest.Status{})
	b.account.Change(func(w *awstest.World) { w.Release = awstest.OldRelease })

	b.karp.Start()
	b.Apply(deployment("extra", podsPerNode+1, "750m"))
	b.Eventually("karp launches a node", holds(func() bool { return len(b.account.EverLaunched()) > 3 }))
	if launched := b.account.EverLaunched()[3]; launched.UserData != rendering.Text || launched.Type != rendering.InstanceType {
		t.Errorf("a launch of %s had\n%s\nand preflight printed, for %s,\n%s", launched.Type, launched.UserData, rendering.InstanceType, rendering.Text)
	}
	if metrics := b.karp.Metrics(); !strings.Contains(metrics, `karpenter_ec2nodeclasses_userdata_bytes{nodeclass="default"} `) {
		t.Errorf("no metric has the size of the user data:\n%s", metrics)
	}
}
