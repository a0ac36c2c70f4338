//go:build e2e

package e2e

import (
	"context"
	"encoding/base64"
	"encoding/json"
	"errors"
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/aws/aws-sdk-go-v2/service/iam"
	iamtypes "github.com/aws/aws-sdk-go-v2/service/iam/types"
	"k8s.io/apimachinery/pkg/api/meta"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/runtime/schema"
	"k8s.io/apimachinery/pkg/types"

	"github.com/karp-sh/karp/e2e/internal/harness"
	"github.com/karp-sh/karp/internal/api"
	"github.com/karp-sh/karp/internal/test/awstest"
)

// karpenterSource returns the folder of one of Karpenter's modules, at the version that bench/ depends on.
func karpenterSource(t *testing.T, module string) string {
	t.Helper()
	output, err := exec.CommandContext(t.Context(), "go", "-C", harness.RepoPath("bench"), "mod", "download", "-json", module).Output()
	var downloaded struct{ Dir string }
	if err := errors.Join(err, json.Unmarshal(output, &downloaded)); err != nil {
		t.Fatalf("downloading %s: %v\n%s", module, err, output)
	}
	return downloaded.Dir
}

func patch[T any](c *harness.Cluster, resource schema.GroupVersionResource, name, field string, value T) {
	text, err := json.Marshal(map[string]T{field: value})
	c.Must(err)
	var subresources []string
	if field == "status" {
		subresources = []string{field}
	}
	_, err = c.Dynamic.Resource(resource).Patch(context.Background(), name, types.MergePatchType, text, metav1.PatchOptions{}, subresources...)
	c.Must(err)
}

func karpenterLease(holder string) string {
	return fmt.Sprintf(`{apiVersion: coordination.k8s.io/v1, kind: Lease, metadata: {name: karpenter-leader-election, namespace: kube-system},
  spec: {holderIdentity: %q, leaseDurationSeconds: 3600, renewTime: %q}}`, holder, time.Now().UTC().Format(metav1.RFC3339Micro))
}

// playKarpenter leaves full nodes, as Karpenter would have. It returns their instance profile.
func (a *onAWS) playKarpenter(t *testing.T, nodes int) string {
	t.Helper()
	profile, profiles := karpenterInstance(a.account, 0).Profile, iam.NewFromConfig(a.account.Config(awstest.AdminKey))
	tags := []iamtypes.Tag{{Key: new("topology.kubernetes.io/region"), Value: new(awstest.Region)}}
	for key, value := range karpenterTags(a.account.Cluster) {
		tags = append(tags, iamtypes.Tag{Key: &key, Value: &value})
	}
	_, err := profiles.CreateInstanceProfile(t.Context(), &iam.CreateInstanceProfileInput{InstanceProfileName: &profile, Tags: tags})
	a.Must(err)
	_, err = profiles.AddRoleToInstanceProfile(t.Context(), &iam.AddRoleToInstanceProfileInput{InstanceProfileName: &profile, RoleName: new(a.account.NodeRole())})
	a.Must(err)

	a.Apply(karpenterLease("karpenter-5c9d7_1") + "\n---" + a.nodeClass() + "---" + strings.Replace(oneTypePool, "WhenEmpty,", "WhenEmptyOrUnderutilized,", 1))
	patch(a.Cluster, harness.Pools, "default", "metadata", metav1.ObjectMeta{Annotations: karpenterPoolStamp()})
	patch(a.Cluster, harness.Classes, "default", "metadata", metav1.ObjectMeta{Annotations: karpenterClassStamp(), Finalizers: []string{"karpenter.k8s.aws/termination"}})
	patch(a.Cluster, harness.Classes, "default", "status", map[string]string{"instanceProfile": profile})
	pool := harness.List[api.NodePool](a.Cluster, harness.Pools)[0]
	for i := range nodes {
		instance := karpenterInstance(a.account, i)
		instance.UserData = fmt.Sprintf("Content-Type: multipart/mixed; boundary=b\n\n--b\nContent-Type: application/node.eks.aws\n\n"+
			"spec: {cluster: {name: %s, apiServerEndpoint: %q, cidr: %s, certificateAuthority: %q}, kubelet: {config: {maxPods: 58}}}\n--b--\n",
			a.account.Cluster, a.Config.Host, awstest.ServiceCIDR, base64.StdEncoding.EncodeToString([]byte("BEGIN CERTIFICATE")))
		a.account.Add(instance)
		claim := karpenterClaim(&instance, &pool)
		text, err := json.Marshal(claim)
		a.Must(err)
		a.Apply(string(text))
		patch(a.Cluster, harness.Claims, claim.Name, "status", claim.Status)
	}
	a.bootInstances(t)
	a.Eventually("Karpenter's nodes have joined", a.fleetOf(nodes, nil))
	for _, claim := range a.Claims() {
		patch(a.Cluster, schema.GroupVersionResource{Version: "v1", Resource: "nodes"}, claim.Status.NodeName, "metadata", karpenterNodeMeta(&claim))
	}
	a.Apply(webDeployment(nodes * podsPerNode))
	a.Eventually("they are full", a.Running(webPods, nodes*podsPerNode))
	return profile
}

func isDrifted(claim api.NodeClaim) bool {
	return meta.IsStatusConditionTrue(claim.Status.Conditions, "Drifted")
}

func TestTakeoverFromKarpenter(t *testing.T) {
	const nodes = 3
	core, provider := karpenterSource(t, "sigs.k8s.io/karpenter"), karpenterSource(t, "github.com/aws/karpenter-provider-aws")
	for file, version := range map[string]string{
		filepath.Join(core, "pkg/apis/v1/nodepool.go"):         karpenterPoolStamp()[poolHashVersion],
		filepath.Join(provider, "pkg/apis/v1/ec2nodeclass.go"): karpenterClassStamp()[classHashVersion],
	} {
		if text, err := os.ReadFile(file); err != nil || !strings.Contains(string(text), fmt.Sprintf("HashVersion = %q", version)) {
			t.Fatalf("the hash version in %s is not %s (%v)", file, version, err)
		}
	}
	a := newOnAWS(t, harness.Dedicated(t, filepath.Join(provider, "pkg/apis/crds")), "--disable-leader-election=false")
	a.ChartConfig(a.karp.Args...) // Installed before there is a lease for the chart to find.
	profile := a.playKarpenter(t, nodes)

	careless := a.Helm("install", "careless", harness.RepoPath("deploy/chart"), "--namespace", harness.KarpNamespace, "--set", "image.repository=r,cloud=simulated")
	if careless.Code == 0 || !strings.Contains(careless.Stderr, "set settings.leaderElectionNamespace=kube-system") {
		t.Errorf("installing under another lease than Karpenter's: %+v", careless)
	}
	// Where the chart is rendered without the cluster, only karp itself can notice.
	a.karp.Launch()
	if code := a.karp.Wait(); code != 2 || !strings.Contains(a.karp.Output(), "holds the lease kube-system/karpenter-leader-election") {
		t.Errorf("starting under another lease than Karpenter's gave status %d and %s", code, a.karp.Output())
	}
	// The price of 0 is the manual's step before going back: with any other, a node may be tainted as surplus.
	a.karp.Args = append(a.karp.Args, "--leader-election-namespace", metav1.NamespaceSystem, "--eviction-price", "0")
	a.karp.Start()
	stampedByKarpenter := func(claim api.NodeClaim) bool {
		return claim.Annotations[poolHashVersion] == karpenterPoolStamp()[poolHashVersion] || claim.Annotations[classHashVersion] == karpenterClassStamp()[classHashVersion]
	}
	a.Consistently("karp touches nothing while Karpenter leads", 3*time.Second, holds(func() bool {
		return len(slices.DeleteFunc(a.Claims(), stampedByKarpenter)) == 0
	}))

	a.Apply(karpenterLease(""))
	a.Eventually("karp has adopted every claim", holds(func() bool { return !slices.ContainsFunc(a.Claims(), stampedByKarpenter) }))
	a.Eventually("it has resolved the class, and kept its profile", holds(func() bool {
		status := harness.List[api.EC2NodeClass](a.Cluster, harness.Classes)[0].Status
		return meta.IsStatusConditionTrue(status.Conditions, "Ready") && status.InstanceProfile == profile
	}))
	a.Consistently("nothing drifts or is replaced", 5*time.Second, func() error {
		if slices.ContainsFunc(a.Claims(), isDrifted) || len(a.account.EverLaunched()) != nodes {
			return fmt.Errorf("the claims are %+v", a.Claims())
		}
		return a.fleetOf(nodes, nil)()
	})

	a.Apply(deployment("extra", 1, "750m"))
	a.Eventually("it provisions", a.fleetOf(nodes+1, nil))
	a.Eventually("the new pod runs", a.Running("app=extra", 1))
	a.checkKarpenterCouldResume(t, stampedByKarpenter)

	a.Scale("web", nodes*podsPerNode-1)
	a.Eventually("it consolidates", a.fleetOf(nodes, nil))
	a.Eventually("the pod runs again", a.Running("app=extra", 1))

	// Adopted nodes are exempt from neither drift nor removal.
	patch(a.Cluster, harness.Pools, "default", "spec", json.RawMessage(`{"disruption":{"budgets":[{"nodes":"0"}]},"template":{"metadata":{"labels":{"team":"web"}}}}`))
	a.Eventually("a real change drifts them all", holds(func() bool { return len(slices.DeleteFunc(a.Claims(), isDrifted)) == 0 }))
	a.Must(a.Dynamic.Resource(harness.Pools).Delete(t.Context(), "default", metav1.DeleteOptions{}))
	a.Eventually("they go with their pool", a.fleetOf(0, nil))
	a.karp.Stop()
	a.Verify(a.karp.LogDir)
	a.checkTemplateNamesEveryCall(t)
}

// checkTemplateNamesEveryCall goes by actions alone: nothing here can evaluate the template's conditions.
func (a *onAWS) checkTemplateNamesEveryCall(t *testing.T) {
	t.Helper()
	template, err := os.ReadFile(harness.RepoPath("deploy/aws/karp.cloudformation.yaml"))
	a.Must(err)
	for _, call := range a.account.Actions() {
		if action := strings.TrimSuffix(call, " dry"); !strings.Contains(string(template), `"`+action+`"`) {
			t.Errorf("the CloudFormation template does not allow %s", action)
		}
	}
}

// checkKarpenterCouldResume checks what Karpenter goes by, on adopted objects and on karp's own. It
// stamps afresh, and does not drift, a claim whose hashes are of a version that is not its own.
func (a *onAWS) checkKarpenterCouldResume(t *testing.T, stampedByKarpenter func(api.NodeClaim) bool) {
	t.Helper()
	pool, class := harness.List[api.NodePool](a.Cluster, harness.Pools)[0], harness.List[api.EC2NodeClass](a.Cluster, harness.Classes)[0]
	if pool.Annotations[poolHashVersion] != api.HashVersion || class.Annotations[classHashVersion] != api.HashVersion {
		t.Errorf("Karpenter restamps claims only if their pool's and class's versions have changed: %v, %v", pool.Annotations, class.Annotations)
	}
	for _, claim := range a.Claims() {
		node, err := a.Client.CoreV1().Nodes().Get(t.Context(), claim.Status.NodeName, metav1.GetOptions{})
		a.Must(err)
		is := func(condition string) bool { return meta.IsStatusConditionTrue(claim.Status.Conditions, condition) }
		for fact, holds := range map[string]bool{
			"a foreign hash version": !stampedByKarpenter(claim) && !isDrifted(claim),
			"its conditions":         is("Launched") && is("Registered") && is("Initialized"),
			"its image and size":     claim.Status.ImageID != "" && !claim.Status.Allocatable.Cpu().IsZero(),
			"its pool":               claim.Labels["karpenter.sh/nodepool"] == pool.Name && claim.OwnerReferences[0].UID == pool.UID,
			"both finalizers":        slices.Contains(claim.Finalizers, termination) && slices.Contains(node.Finalizers, termination),
			"its node's labels":      node.Labels["karpenter.sh/registered"] == "true" && node.Labels["karpenter.sh/initialized"] == "true",
			"its node's owner":       len(node.OwnerReferences) == 1 && node.OwnerReferences[0].UID == claim.UID,
			"no taint of karp's":     !strings.Contains(fmt.Sprint(node.Spec.Taints, claim.Spec.Taints), "karp.sh"),
		} {
			if !holds {
				t.Errorf("claim %s lacks %s", claim.Name, fact)
			}
		}
	}
	a.Eventually("every instance has Karpenter's tags", func() error {
		for _, instance := range a.account.Instances() {
			for key := range karpenterInstance(a.account, 0).Tags {
				if instance.Tags[key] == "" {
					return fmt.Errorf("instance %s lacks the tag %s", instance.ID, key)
				}
			}
		}
		return nil
	})
}
