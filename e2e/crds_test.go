//go:build e2e

package e2e

import (
	"strings"
	"testing"

	"google.golang.org/protobuf/proto"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/runtime"
	"k8s.io/apimachinery/pkg/runtime/schema"
	"k8s.io/apimachinery/pkg/types"
	"sigs.k8s.io/yaml"

	"github.com/karp-sh/karp/e2e/internal/harness"
	"github.com/karp-sh/karp/internal/api"
	"github.com/karp-sh/karp/internal/engine/projection"
)

const bareResources = nodeClass + `---
apiVersion: karpenter.sh/v1
kind: NodePool
metadata: {name: default}
spec: {template: {spec: {requirements: [], nodeClassRef: {group: karpenter.k8s.aws, kind: EC2NodeClass, name: default}}}}
---
apiVersion: karpenter.sh/v1
kind: NodeClaim
metadata: {name: default}
spec: {requirements: [], nodeClassRef: {group: karpenter.k8s.aws, kind: EC2NodeClass, name: default}}
`

func TestCRDsRefuseMistakes(t *testing.T) {
	c := harness.Shared(t)
	c.Apply(bareResources)
	inTemplate := func(fields string) string { return "template: {spec: {" + fields + "}}" }
	for _, change := range []struct {
		resource      schema.GroupVersionResource
		spec, refusal string
	}{
		{harness.Pools, inTemplate("requirements: [{key: karpenter.k8s.aws/instance-cpu, operator: Gte, values: ['4']}]"), ""},
		{harness.Pools, inTemplate("requirements: [{key: karpenter.k8s.aws/instance-cpus, operator: Exists}]"), "reserved domain"},
		{harness.Pools, inTemplate("requirements: [{key: karpenter.sh/nodepool, operator: Exists}]"), "cannot have a requirement"},
		{harness.Pools, inTemplate("requirements: [{key: a, operator: In, values: [b], minValues: 2}]"), "at least minValues"},
		{harness.Pools, inTemplate("nodeClassRef: {kind: Other}"), "cannot be changed"},
		{harness.Pools, inTemplate("expireAfter: 30d"), "expireAfter"},
		{harness.Pools, "template: {metadata: {labels: {team: a b}}}", "labels.team"},
		{harness.Pools, "disruption: {budgets: [{schedule: '@daily'}]}", "both schedule and duration"},
		{harness.Pools, "replicas: 1", "neither added"},
		{harness.Claims, "expireAfter: 720h", ""},
		{harness.Claims, "expireAfter: 720h0m0s", "cannot be changed"},
		{harness.Classes, "amiFamily: AL2023, blockDeviceMappings: [{ebs: {volumeSize: 100Gi}}]", ""},
		{harness.Classes, "amiFamily: Bottlerocket", "family of the alias"},
		{harness.Classes, "instanceProfile: p", "either role or instanceProfile"},
		{harness.Classes, "tags: {karpenter.sh/nodepool: a}", "reserved"},
		{harness.Classes, "kubelet: {evictionSoft: {memory.available: 5%}}", "evictionSoftGracePeriod"},
	} {
		patch, err := yaml.YAMLToJSON([]byte("spec: {" + change.spec + "}"))
		c.Must(err)
		_, err = c.Dynamic.Resource(change.resource).Patch(t.Context(), "default", types.MergePatchType, patch,
			metav1.PatchOptions{DryRun: []string{metav1.DryRunAll}, FieldValidation: metav1.FieldValidationStrict})
		if (err == nil) != (change.refusal == "") || (err != nil && !strings.Contains(err.Error(), change.refusal)) {
			t.Errorf("%s: got %v, want refusal %q", change.spec, err, change.refusal)
		}
	}
}

// Offline commands rely on the projection to fill in what the server would.
func TestProjectionHasTheServersDefaults(t *testing.T) {
	c := harness.Shared(t)
	c.Apply(bareResources)
	documents := strings.Split(bareResources, "---")
	var class api.EC2NodeClass
	var pool api.NodePool
	c.Must(yaml.Unmarshal([]byte(documents[0]), &class))
	c.Must(yaml.Unmarshal([]byte(documents[1]), &pool))

	storedClass, storedPool := &harness.List[api.EC2NodeClass](c, harness.Classes)[0], &harness.List[api.NodePool](c, harness.Pools)[0]
	class.ObjectMeta, pool.ObjectMeta = storedClass.ObjectMeta, storedPool.ObjectMeta
	if written, stored := projection.NodeClass(&class).Object, projection.NodeClass(storedClass).Object; !proto.Equal(written, stored) {
		t.Errorf("the manifest gives %v\nthe server gives %v", written, stored)
	}
	if written, stored := projection.Pool(&pool).Object, projection.Pool(storedPool).Object; !proto.Equal(written, stored) {
		t.Errorf("the manifest gives %v\nthe server gives %v", written, stored)
	}

	// A claim's spec is immutable, so this is refused unless our types write it exactly as it was read.
	claim, err := runtime.DefaultUnstructuredConverter.ToUnstructured(&c.Claims()[0])
	c.Must(err)
	_, err = c.Dynamic.Resource(harness.Claims).Update(t.Context(), &unstructured.Unstructured{Object: claim}, metav1.UpdateOptions{})
	c.Must(err)
}
