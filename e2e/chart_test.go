//go:build e2e

package e2e

import (
	"context"
	"encoding/json"
	"fmt"
	"os"
	"path/filepath"
	"regexp"
	"slices"
	"strings"
	"testing"

	appsv1 "k8s.io/api/apps/v1"
	authorizationv1 "k8s.io/api/authorization/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"sigs.k8s.io/yaml"

	"github.com/karp-sh/karp/e2e/internal/harness"
)

// may asks the API server about a right such as "create pods/eviction" or "patch nodes".
func may(c *harness.Cluster, namespace, account, right string) bool {
	verb, path, _ := strings.Cut(right, " ")
	resource, subresource, _ := strings.Cut(path, "/")
	resource, group, _ := strings.Cut(resource, ".")
	review, err := c.Client.AuthorizationV1().SubjectAccessReviews().Create(context.Background(), &authorizationv1.SubjectAccessReview{
		Spec: authorizationv1.SubjectAccessReviewSpec{
			User:               "system:serviceaccount:" + namespace + ":" + account,
			ResourceAttributes: &authorizationv1.ResourceAttributes{Verb: verb, Group: group, Resource: resource, Subresource: subresource, Namespace: namespace},
		},
	}, metav1.CreateOptions{})
	c.Must(err)
	return review.Status.Allowed
}

func TestTheChartInstallsUpgradesAndUninstalls(t *testing.T) {
	const namespace = "restricted"
	c := harness.Shared(t)
	if lint := c.Helm("lint", "--strict", harness.RepoPath("deploy/chart"), "--set", "monitoring.serviceMonitor=true,monitoring.alerts=true"); lint.Code != 0 {
		t.Fatalf("helm lint: %+v", lint)
	}
	c.Apply(`{apiVersion: v1, kind: Namespace, metadata: {name: restricted, labels: {pod-security.kubernetes.io/enforce: restricted}}}`)
	rights := func(stage string, want ...string) {
		t.Helper()
		c.Eventually("the rights are those of "+stage, func() error {
			got := slices.DeleteFunc([]string{
				"watch pods", "create nodeclaims.karpenter.sh", "patch nodes", "create pods/eviction", "create events", "create leases.coordination.k8s.io",
				"patch pods", "update leases.coordination.k8s.io", "list leases.coordination.k8s.io",
				"create nodes", "create pods", "get secrets", "list configmaps", "delete nodepools.karpenter.sh",
				"watch nodeoverlays.karpenter.sh", "watch capacitybuffers.autoscaling.x-k8s.io", "get podtemplates", "get statefulsets.apps",
				"patch nodeoverlays.karpenter.sh/status", "patch capacitybuffers.autoscaling.x-k8s.io/status", "patch capacitybuffers.autoscaling.x-k8s.io",
			}, func(right string) bool { return !may(c, namespace, "karp", right) })
			if !slices.Equal(got, want) {
				return fmt.Errorf("it may %q", got)
			}
			return nil
		})
	}
	acting := []string{"watch pods", "create nodeclaims.karpenter.sh", "patch nodes", "create pods/eviction", "create events", "create leases.coordination.k8s.io"}

	c.Install(namespace, "karp", "shadow=true", "monitoring.dashboard=true")
	rights("a shadow", "watch pods")
	c.Eventually("two pods are admitted, each with a volume", func() error {
		pods, err := c.Client.CoreV1().Pods(namespace).List(t.Context(), metav1.ListOptions{})
		c.Must(err)
		volumes, err := c.Client.CoreV1().PersistentVolumeClaims(namespace).List(t.Context(), metav1.ListOptions{})
		if err == nil && (len(pods.Items) != 2 || len(volumes.Items) != 2) {
			return fmt.Errorf("%d pods and %d volumes", len(pods.Items), len(volumes.Items))
		}
		return err
	})
	c.Install(namespace, "karp", "aws.roleArn=arn:aws:iam::111122223333:role/karp")
	rights("a controller", acting...)
	account, err := c.Client.CoreV1().ServiceAccounts(namespace).Get(t.Context(), "karp", metav1.GetOptions{})
	if err != nil || account.Annotations["eks.amazonaws.com/role-arn"] != "arn:aws:iam::111122223333:role/karp" {
		t.Errorf("the account is %v: %v", account, err)
	}
	c.Install(namespace, "karp", "settings.reservationTaint=true")
	rights("one that reserves nodes", append(acting, "patch pods")...)
	c.Install(namespace, "karp", "settings.featureGates.nodeOverlay=true", "settings.featureGates.staticCapacity=true", "settings.enableZonalShift=true")
	rights("one with overlays", append(acting, "watch nodeoverlays.karpenter.sh", "patch nodeoverlays.karpenter.sh/status")...)
	c.Install(namespace, "karp", "shadow=true", "settings.featureGates.capacityBuffer=true")
	rights("a shadow with buffers", "watch pods", "watch capacitybuffers.autoscaling.x-k8s.io", "get podtemplates", "get statefulsets.apps")
	if result := c.Helm("uninstall", "karp", "--namespace", namespace); result.Code != 0 {
		t.Fatalf("helm uninstall: %+v", result)
	}
	rights("nobody")
}

// render gives the chart's objects, or why there are none.
func render(c *harness.Cluster, values string, flags ...string) harness.Result {
	return c.Helm(append([]string{
		"template", "karp", harness.RepoPath("deploy/chart"), "--kube-version", "1.34.0",
		"--set", "image.repository=example.com/karp,aws.region=us-east-1,settings.clusterName=e2e," + values,
	}, flags...)...)
}

func TestTheChartRefusesBadValues(t *testing.T) {
	c := harness.Shared(t)
	for values, want := range map[string]string{
		"settings.clusterName=":                "settings.clusterName is required",
		"aws.region=":                          "aws.region is required",
		"log.volumeGiB=10":                     "one and a half times",
		"log.archive=bucket":                   "/log/archive",
		"settings.vmMemoryOverheadPercent=7.5": "vmMemoryOverheadPercent",
		"settings.batchMaxDuration=10":         "batchMaxDuration",
		"settings.featureGates.nodeRepare=yes": "nodeRepare",
	} {
		if result := render(c, values); result.Code == 0 || !strings.Contains(result.Stderr, want) {
			t.Errorf("%s gave status %d and %q", values, result.Code, result.Stderr)
		}
	}
}

func TestTheChartTakesRefreshIntervalsUnderAMinute(t *testing.T) {
	result := render(harness.Shared(t), "settings.amiRefreshInterval=30s,settings.subnetRefreshInterval=0s")
	if result.Code != 0 || !strings.Contains(result.Stdout, "AMI_REFRESH_INTERVAL") {
		t.Errorf("got %+v", result)
	}
}

func TestTheChartTakesKarpentersDefaultSettings(t *testing.T) {
	c := harness.Shared(t)
	text, err := os.ReadFile(filepath.Join(karpenterSource(t, "github.com/aws/karpenter-provider-aws"), "charts/karpenter/values.yaml"))
	c.Must(err)
	var values struct {
		Settings json.RawMessage `json:"settings"`
	}
	c.Must(yaml.Unmarshal(text, &values))
	text, err = json.Marshal(values)
	c.Must(err)
	if result := render(c, "replicas=2", "--values", c.WriteFile("values.json", string(text))); !strings.Contains(result.Stdout, "SUBNET_REFRESH_INTERVAL") {
		t.Errorf("got %+v", result)
	}
}

func TestTheChartRefusesVolumesThatWouldNeverBeBound(t *testing.T) {
	c := harness.Shared(t)
	accepts := func(values string) bool {
		result := render(c, values, "--dry-run=server")
		if result.Code != 0 && !strings.Contains(result.Stderr, "set log.storageClassName (it has gp2)") {
			t.Fatalf("%s: %s", values, result.Stderr)
		}
		return result.Code == 0
	}
	c.Apply(`{apiVersion: storage.k8s.io/v1, kind: StorageClass, metadata: {name: gp2}, provisioner: ebs.csi.aws.com}`)
	for values, want := range map[string]bool{"log.persistent=true": false, "log.persistent=false": true, "log.storageClassName=gp2": true} {
		if got := accepts(values); got != want {
			t.Errorf("%s without a default class: accepted %t", values, got)
		}
	}
	c.Apply(`{apiVersion: storage.k8s.io/v1, kind: StorageClass, provisioner: ebs.csi.aws.com,
  metadata: {name: gp3, annotations: {storageclass.kubernetes.io/is-default-class: "true"}}}`)
	if !accepts("log.persistent=true") {
		t.Error("refused although there is a default class")
	}
}

func TestALogOnAnEmptyDirIsRequestedAsEphemeralStorage(t *testing.T) {
	c := harness.Shared(t)
	for values, want := range map[string]string{
		"log.persistent=true":  "",
		"log.persistent=false": "16Gi",
		"log.persistent=false,resources.requests.ephemeral-storage=9Gi": "9Gi",
		"log.persistent=false,resources.limits.ephemeral-storage=9Gi":   "",
	} {
		var set appsv1.StatefulSet
		for document := range strings.SplitSeq(render(c, values).Stdout, "\n---\n") {
			if strings.Contains(document, "\nkind: StatefulSet\n") {
				c.Must(yaml.Unmarshal([]byte(document), &set))
			}
		}
		requests, got := set.Spec.Template.Spec.Containers[0].Resources.Requests, ""
		if storage := requests.StorageEphemeral(); !storage.IsZero() {
			got = storage.String()
		}
		if got != want || requests.Cpu().IsZero() {
			t.Errorf("%s requests %v", values, requests)
		}
	}
}

func TestEverySettingOfTheChartReachesKarp(t *testing.T) {
	c := harness.Shared(t)
	var schema struct {
		Properties struct {
			Settings struct {
				Properties map[string]struct {
					Type  json.RawMessage
					Enum  []string
					Const *bool
				}
			}
		}
	}
	text, err := os.ReadFile(harness.RepoPath("deploy/chart/values.schema.json"))
	c.Must(err)
	c.Must(json.Unmarshal(text, &schema))
	values := []string{"log.archive=s3://logs", "settings.featureGates.spotToSpotConsolidation=true", "settings.vmMemoryOverheadPercent=0.08"}
	for name, setting := range schema.Properties.Settings.Properties {
		value := "1s"
		switch kind := string(setting.Type); {
		case kind == `"object"` || name == "vmMemoryOverheadPercent":
			continue
		case setting.Const != nil:
			value = fmt.Sprint(*setting.Const)
		case len(setting.Enum) > 0:
			value = setting.Enum[0]
		case kind == `"boolean"`:
			value = "false"
		case strings.Contains(kind, "integer"):
			value = "1"
		}
		values = append(values, "settings."+name+"="+value)
	}
	// A test of the settings keeps this page true. It also lists the flags that --help hides.
	manual, err := os.ReadFile(harness.RepoPath("docs/settings.md"))
	c.Must(err)
	rendered := render(c, strings.Join(values, ","))
	variables := regexp.MustCompile(`- \{name: "([A-Z_]+)", value`).FindAllStringSubmatch(rendered.Stdout, -1)
	if len(variables) < len(values) || !strings.Contains(rendered.Stdout, `"SpotToSpotConsolidation=true"`) {
		t.Fatalf("%d values gave %d variables: %s", len(values), len(variables), rendered.Stderr)
	}
	for _, variable := range variables {
		flag := strings.ToLower(strings.ReplaceAll(variable[1], "_", "-"))
		if !strings.HasPrefix(flag, "aws-") && !strings.Contains(string(manual), "\n| `"+flag+"` |") {
			t.Errorf("karp does not read %s", variable[1])
		}
	}
}

func TestKarpLaunchesNoNodeForItself(t *testing.T) {
	c := harness.Shared(t)
	c.Apply(nodeClass + "---" + oneTypePool + "---" + webDeployment(1))
	karp := c.StartKarp("karp")
	// With an emptyDir, nothing but its affinity keeps it off the node that has room.
	c.Install(harness.Namespace, "karp-itself", "log.persistent=false", "shadow=true", "replicas=1")
	t.Cleanup(func() { c.Helm("uninstall", "karp-itself", "--namespace", harness.Namespace) })
	c.Eventually("the other pod runs", c.Running(webPods, 1))
	c.Eventually("karp refuses its own pod", exports(karp, "karpenter_scheduler_unschedulable_pods_count", "1"))
	c.Eventually("there is one node", fleetOf(c, 1))
	if pods := c.Pods("app.kubernetes.io/name=karp"); len(pods) != 1 || pods[0].Spec.NodeName != "" {
		t.Errorf("karp's pods: %v", pods)
	}
}
