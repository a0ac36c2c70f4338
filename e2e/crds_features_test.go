//go:build e2e

package e2e

import (
	"fmt"
	"path/filepath"
	"strings"
	"testing"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"sigs.k8s.io/yaml"

	"github.com/karp-sh/karp/e2e/internal/harness"
	"github.com/karp-sh/karp/internal/engine/projection"
	"github.com/karp-sh/karp/internal/manifest"
	pb "github.com/karp-sh/karp/proto"
)

func overlaySpecs() map[string]bool {
	selecting := func(key, rest string) string { return "requirements: [{key: " + key + ", operator: " + rest + "}]" }
	admitted := map[string]bool{
		"weight: 1":          false,
		selecting("a", "In"): false, selecting("a", "NotIn, values: []"): false, selecting("a", "Exists"): true,
		selecting("a", "Gte, values: ['4']"): true, selecting("a", "Lt, values: ['-1']"): false, selecting("a", "In, values: [b], minValues: 1"): false,
	}
	for key, known := range map[string]bool{
		"karpenter.sh/nodepool": true, "karpenter.sh/capacity-type": true, "karpenter.sh/team": false, "kubernetes.io/hostname": false,
		"karpenter.k8s.aws/ec2nodeclass": true, "karpenter.k8s.aws/instance-gpu-name": true, "karpenter.k8s.aws/instance-capability-flex": true,
		"karpenter.k8s.aws/instance-tenancy": false, "karpenter.k8s.aws/capacity-reservation-id": false, "karpenter.k8s.aws/placement-group-id": false,
	} {
		admitted[selecting(key, "Exists")] = known
	}
	for field, valid := range map[string]bool{
		"weight: 10000": true, "weight: 0": false, "weight: 10001": false,
		"price: '0'": true, "price: '1.25'": true, "price: '.5'": false, "price: '-1'": false, "price: 1": false, "price: ''": false,
		"priceAdjustment: '+.5'": true, "priceAdjustment: '-3'": true, "priceAdjustment: +150.5%": true, "priceAdjustment: -99.9%": true, "priceAdjustment: -100%": true,
		"priceAdjustment: 5%": false, "priceAdjustment: -100.0%": false, "priceAdjustment: -.5%": false, "price: '1', priceAdjustment: '+1'": false,
		"capacity: {nvidia.com/gpu: 1, vpc.amazonaws.com/efa: 1}": true, "capacity: {pods: 1}": false, "capacity: {a/b: 0.5}": false,
	} {
		admitted["requirements: [], "+field] = valid
	}
	return admitted
}

func bufferSpecs() map[string]bool {
	const template, workload = "podTemplateRef: {name: t}", "scalableRef: {kind: Rollout, name: w}"
	return map[string]bool{
		"": true, workload: true, template: false, "scalableRef: {name: w}": false, "podTemplateRef: {name: ''}, replicas: 1": false,
		template + ", replicas: 0": true, template + ", limits: {cpu: 500m}": true, template + ", percentage: 5": false, template + ", replicas: -1": false,
		workload + ", percentage: 300, provisioningStrategy: other": true, workload + ", percentage: -1": false, workload + ", replicas: 1, " + template: false,
	}
}

func TestBothSetsOfCRDsAndLintAdmitTheSameOverlaysAndBuffers(t *testing.T) {
	ours := harness.Alongside(t)
	theirs := harness.Dedicated(t, filepath.Join(karpenterSource(t, "github.com/aws/karpenter-provider-aws"), "pkg/apis/crds"))
	for id, specs := range map[pb.ObjectKind]map[string]bool{pb.ObjectKind_OBJECT_KIND_OVERLAY: overlaySpecs(), pb.ObjectKind_OBJECT_KIND_BUFFER: bufferSpecs()} {
		kind := projection.KindWithID(id)
		for spec, want := range specs {
			text := fmt.Sprintf("{apiVersion: %s, kind: %s, metadata: {name: a}, spec: {%s}}", kind.APIVersion(), kind.Name, spec)
			var reader manifest.Reader
			ours.Must(reader.ReadPaths([]string{"-"}, strings.NewReader(text)))
			for judge, err := range map[string]error{
				"karp's CRD": tryCreate(t, ours, kind, text), "Karpenter's CRD": tryCreate(t, theirs, kind, text), "lint": reader.Finish().Findings.Err(),
			} {
				if (err == nil) != want {
					t.Errorf("%s: %s gives %v; admitted should be %t", spec, judge, err, want)
				}
			}
		}
	}
}

func tryCreate(t *testing.T, c *harness.Cluster, kind *projection.Kind, text string) error {
	t.Helper()
	var object unstructured.Unstructured
	c.Must(yaml.Unmarshal([]byte(text), &object))
	if kind.Namespaced {
		object.SetNamespace(metav1.NamespaceDefault)
	}
	options := metav1.CreateOptions{DryRun: []string{metav1.DryRunAll}, FieldValidation: metav1.FieldValidationStrict}
	_, err := c.Dynamic.Resource(kind.Resource).Namespace(object.GetNamespace()).Create(t.Context(), &object, options)
	return err
}
