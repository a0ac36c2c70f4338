//go:build e2e

package e2e

import (
	"fmt"
	"slices"
	"strings"
	"testing"

	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/api/meta"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"sigs.k8s.io/yaml"

	"github.com/karp-sh/karp/e2e/internal/harness"
	"github.com/karp-sh/karp/internal/api"
	"github.com/karp-sh/karp/internal/core/model"
)

const oldAPIs = `
apiVersion: karpenter.sh/v1alpha5
kind: Provisioner
metadata: {name: full, uid: "1", resourceVersion: "7"}
spec:
  providerRef: {name: shared}
  labels: {team: ops}
  annotations: {karpenter.sh/do-not-consolidate: "true"}
  taints: [{key: team, value: "", effect: NoSchedule}]
  startupTaints: [{key: example.com/cni, value: "true", effect: NoExecute}]
  kubeletConfiguration: {maxPods: 20, containerRuntime: containerd, kubeReserved: {cpu: 1}, evictionHard: {memory.available: 5%}}
  ttlSecondsAfterEmpty: 90
  ttlSecondsUntilExpired: 2592000
  limits: {resources: {cpu: 100, memory: 1000Gi}}
  weight: 10
status: {resources: {cpu: "4"}}
---
apiVersion: karpenter.sh/v1alpha5
kind: Provisioner
metadata: {name: inline}
spec:
  consolidation: {enabled: true}
  provider: {amiFamily: Bottlerocket, subnetSelector: {Name: "a,b"}, securityGroupSelector: {aws-ids: "sg-1, sg-2"}}
---
apiVersion: karpenter.k8s.aws/v1alpha1
kind: AWSNodeTemplate
metadata: {name: shared}
spec:
  instanceProfile: node
  amiSelector: {"aws::name": my-image, "aws::owners": "self,amazon"}
  subnetSelector: {Public: "no"}
  securityGroupSelector: {cluster: "*"}
  blockDeviceMappings: [{deviceName: /dev/xvda, ebs: {volumeSize: 50Gi, encrypted: true}}]
  userData: |
    echo "${HOME}"
---
apiVersion: karpenter.sh/v1beta1
kind: NodePool
metadata: {name: beta}
spec:
  disruption: {consolidationPolicy: WhenUnderutilized, expireAfter: Never, budgets: [{nodes: "0", schedule: "@daily", duration: 1h}]}
  template:
    spec:
      nodeClassRef: {apiVersion: karpenter.k8s.aws/v1beta1, kind: EC2NodeClass, name: beta}
      kubelet: {podsPerCore: 4}
      requirements: [{key: kubernetes.io/arch, operator: In, values: [amd64]}]
---
apiVersion: karpenter.k8s.aws/v1beta1
kind: EC2NodeClass
metadata: {name: beta}
spec: {amiFamily: AL2023, role: node, subnetSelectorTerms: [{id: subnet-1}], securityGroupSelectorTerms: [{name: nodes}]}
`

// createAsKubectlApply sends an object as a client-side `kubectl apply` does.
func createAsKubectlApply(t *testing.T, c *harness.Cluster, document, validation string) error {
	applied, err := yaml.YAMLToJSON([]byte(document))
	c.Must(err)
	var object unstructured.Unstructured
	c.Must(object.UnmarshalJSON(applied))
	object.SetAnnotations(map[string]string{corev1.LastAppliedConfigAnnotation: string(applied)})
	resource := harness.Pools
	if object.GetKind() == api.KindEC2NodeClass {
		resource = harness.Classes
	}
	_, err = c.Dynamic.Resource(resource).Create(t.Context(), &object, metav1.CreateOptions{FieldValidation: validation})
	return err
}

func TestConvertedManifestsPassStrictValidation(t *testing.T) {
	c := harness.Shared(t)
	result := c.Run("karp", "convert", "-f", c.WriteFile("old.yaml", oldAPIs))
	documents := strings.Split(result.Stdout, "---\n")[1:]
	// The Provisioner with its own provider gives a class too.
	if result.Code != 0 || len(documents) != 6 {
		t.Fatalf("convert gave %d documents: %+v", len(documents), result)
	}
	for _, document := range documents {
		if err := createAsKubectlApply(t, c, document, metav1.FieldValidationStrict); err != nil {
			t.Errorf("%v\n%s", err, document)
		}
	}
}

func TestMistakesInAPoolBecomeAConditionAndEvents(t *testing.T) {
	c := harness.Shared(t)
	c.Apply(nodeClass)
	pool := strings.NewReplacer("startupTaints:", "taints::", "[m5.2xlarge]", "[m5.2xlarge, m5.2xlrage]").Replace(oneTypePool)
	if err := createAsKubectlApply(t, c, pool, metav1.FieldValidationStrict); err == nil {
		t.Fatal("strict validation let the doubled colon through")
	}
	c.Must(createAsKubectlApply(t, c, pool, metav1.FieldValidationIgnore))
	karp := c.StartKarp("karp")

	const dropped, nearMiss = "spec.template.spec.taints:", "m5.2xlrage"
	sound := func(want metav1.ConditionStatus, texts ...string) func() error {
		return func() error {
			conditions := harness.List[api.NodePool](c, harness.Pools)[0].Status.Conditions
			found := meta.FindStatusCondition(conditions, model.ConditionConfigurationSound)
			if found == nil || found.Status != want || slices.ContainsFunc(texts, func(text string) bool { return !strings.Contains(found.Message, text) }) {
				return fmt.Errorf("the condition is %v", found)
			}
			return nil
		}
	}
	c.Eventually("the condition names both mistakes", sound(metav1.ConditionFalse, dropped, nearMiss))
	c.Eventually("an Event names each", func() error {
		events, err := c.Client.CoreV1().Events("").List(t.Context(), metav1.ListOptions{FieldSelector: "type=Warning,involvedObject.kind=NodePool"})
		c.Must(err)
		for _, text := range []string{dropped, nearMiss} {
			if !slices.ContainsFunc(events.Items, func(e corev1.Event) bool { return strings.Contains(e.Message, text) }) {
				return fmt.Errorf("none of %d Events names %s", len(events.Items), text)
			}
		}
		return nil
	})

	ignore := func(names string) {
		patch(c, harness.Pools, "default", "metadata", metav1.ObjectMeta{Annotations: map[string]string{api.AnnotationIgnoreWarnings: names}})
	}
	ignore("dropped-key, unknown-valeu")
	c.Eventually("a misspelt name is told, and silences nothing", sound(metav1.ConditionFalse, `"unknown-valeu"`, "[unknown-value]"))
	ignore("dropped-key, unknown-value")
	c.Eventually("both are silenced", sound(metav1.ConditionTrue))

	c.Must(c.Dynamic.Resource(harness.Pools).Delete(t.Context(), "default", metav1.DeleteOptions{}))
	c.Must(createAsKubectlApply(t, c, oneTypePool, metav1.FieldValidationStrict))
	c.Eventually("the mended pool is sound", sound(metav1.ConditionTrue))
	karp.Stop()
	c.Verify(karp.LogDir)
}
