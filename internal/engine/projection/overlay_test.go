package projection

import (
	"strings"
	"testing"

	"github.com/google/go-cmp/cmp"
	"google.golang.org/protobuf/testing/protocmp"

	"github.com/karp-sh/karp/internal/api"
	pb "github.com/karp-sh/karp/proto"
)

func overlayOf(t *testing.T, spec string) *pb.Overlay {
	t.Helper()
	return Overlay(parse[api.NodeOverlay](t, "spec: {"+spec+"}")).Object.GetOverlay()
}

func TestOverlaysAreReadExactlyAndMakeTheRoundTrip(t *testing.T) {
	for spec, want := range map[string]string{
		"price: '0'":                                        "price_micros: 0",
		"price: '10'":                                       "price_micros: 10000000",
		"price: '1.0000005'":                                "price_micros: 1000001",
		"price: '0.00000049999999999999999999'":             "price_micros: 0",
		"price: '" + strings.Repeat("0", 40) + "8.2'":       "price_micros: 8200000",
		"price: '1000000'":                                  "price_micros: 1000000000000",
		"priceAdjustment: '+0.02'":                          "change_micros: 20000",
		"priceAdjustment: '-.5'":                            "change_micros: -500000",
		"priceAdjustment: '-0'":                             "change_micros: 0",
		"priceAdjustment: -25%":                             "change_millionths: -250000",
		"priceAdjustment: -33.33335%":                       "change_millionths: -333334",
		"priceAdjustment: -100%":                            "change_millionths: -1000000",
		"priceAdjustment: +250%":                            "change_millionths: 2500000",
		"capacity: {nvidia.com/gpu: 0, hugepages-2Mi: 1Gi}": `capacity {name: "hugepages-2Mi" value: 1073741824} capacity {name: "nvidia.com/gpu"}`,
		"weight: 7, requirements: [{key: karpenter.sh/nodepool, operator: In, values: [a]}]": `weight: 7
			requirements {key: "karpenter.sh/nodepool" operator: OPERATOR_IN values: "a"}`,
	} {
		got := overlayOf(t, spec)
		expect(t, got, want)
		if diff := cmp.Diff(got, Overlay(KubeOverlay(got)).Object.GetOverlay(), protocmp.Transform()); diff != "" {
			t.Errorf("%s is rebuilt otherwise:\n%s", spec, diff)
		}
	}
}

func TestInvalidOverlaysCarryAFlawAndStayInvalid(t *testing.T) {
	requiring := func(requirement string) string { return "requirements: [{" + requirement + "}]" }
	for spec, field := range map[string]string{
		"price: '1', priceAdjustment: '+1'": "spec",
		"price: ''":                         "spec.price",
		"price: '1.'":                       "spec.price",
		"price: '1.2.3'":                    "spec.price",
		"price: '1e3'":                      "spec.price",
		"price: '-1'":                       "spec.price",
		"price: '1000000.000001'":           "spec.price",
		"price: '" + strings.Repeat("9", 100_000) + "'":                                "spec.price",
		"priceAdjustment: ''":                                                          "spec.priceAdjustment",
		"priceAdjustment: 10%":                                                         "spec.priceAdjustment",
		"priceAdjustment: '+%'":                                                        "spec.priceAdjustment",
		"priceAdjustment: '+-1'":                                                       "spec.priceAdjustment",
		"priceAdjustment: -100.01%":                                                    "spec.priceAdjustment",
		"priceAdjustment: '+9223372036854.7758079'":                                    "spec.priceAdjustment",
		"capacity: {cpu: 1}":                                                           "spec.capacity[cpu]",
		"capacity: {vpc.amazonaws.com/efa: 1}":                                         "spec.capacity[vpc.amazonaws.com/efa]",
		"capacity: {aws.amazon.com/neuroncore: 1}":                                     "spec.capacity[aws.amazon.com/neuroncore]",
		"capacity: {a/b: -1}":                                                          "spec.capacity[a/b]",
		"capacity: {a/b: 1Ei}":                                                         "spec.capacity[a/b]",
		requiring("key: a, operator: NotIn"):                                           "spec.requirements[0].values",
		requiring("key: a, operator: in, values: [b]"):                                 "spec.requirements[0].operator",
		requiring("key: a, operator: In, values: ['b c']"):                             "spec.requirements[0]",
		requiring("key: kubernetes.io/hostname, operator: Exists"):                     "spec.requirements[0]",
		requiring("key: karpenter.sh/capacity-type, operator: In, values: [ondemand]"): "spec.requirements[0].values",
	} {
		got := overlayOf(t, spec)
		if text := flawText(got.Flaws); text != "INVALID "+field || len(got.Flaws[0].Message) > 300 {
			t.Errorf("%.60s: flaws %.400v, want one at %s", spec, got.Flaws, field)
		}
		if len(Overlay(KubeOverlay(got)).Object.GetOverlay().Flaws) == 0 {
			t.Errorf("%.60s is valid once it is rebuilt", spec)
		}
	}
}

func TestConditionsOfAnEarlierGenerationAreLeftOut(t *testing.T) {
	const object = `{metadata: {name: a, generation: 2}, status: {conditions: [
		{type: Old, status: "True", observedGeneration: 1}, {type: New, status: "False", observedGeneration: 2}]}}`
	const want = `type: "New" status: TRUTH_FALSE`
	overlay, buffer := Overlay(parse[api.NodeOverlay](t, object)).Object.GetOverlay(), Buffer(parse[api.CapacityBuffer](t, object)).Object.GetBuffer()
	expect(t, &pb.Overlay{Conditions: overlay.Conditions}, "conditions {"+want+"}")
	expect(t, buffer.Status, "conditions {"+want+"}")
}
