package manifest

import "testing"

func TestMistakesInAnOverlay(t *testing.T) {
	const overlay = `apiVersion: karpenter.sh/v1alpha1
kind: NodeOverlay
metadata: {name: discount}
spec:
  weight: 10
  priceAdjustment: -10%
  capacity: {hugepages-2Mi: 1Gi}
  requirements:
    - {key: karpenter.sh/nodepool, operator: In, values: [web]}
`
	checkMistakes(t, overlay, []mistake{
		{"v1alpha1", "v1", "1: apiVersion: write karpenter.sh/v1alpha1"},
		{"NodeOverlay", "NodeOverlays", `2: kind: did you mean "NodeOverlay"`},
		{"weight: 10", "weight: 10001", "5: weight: between 1 and 10000"},
		{"weight: 10", "price: '1'", "6: priceAdjustment: only one of"},
		{"-10%", "10%", "6: priceAdjustment: needs a sign"},
		{"-10%", "-101%", "6: priceAdjustment: down to"},
		{"-10%", "+0.5", `6: priceAdjustment: quote it: "+0.5"`},
		{"priceAdjustment", "price", "6: price: belongs at spec.priceAdjustment"},
		{"priceAdjustment: -10%", "price: $0.25", "6: price: not a number of dollars"},
		{"hugepages-2Mi", "memory", "7: capacity.memory: cannot set memory"},
		{"1Gi", "0.5", "7: hugepages-2Mi: must be whole"},
		{"  requirements:\n", "#", "4: requirements: write []"},
		{"In, values: [web]", "NotIn", "9: values: NotIn needs"},
		{"[web]", "[web], minValues: 1", "9: minValues: unknown key"},
		{"karpenter.sh/nodepool", "karpenter.sh/nodepol", `9: key: did you mean "karpenter.sh/nodepool"`},
		{"karpenter.sh/nodepool", "karpenter.k8s.aws/capacity-reservation-id", "9: key: may not select"},
	})
}

func TestMistakesInABuffer(t *testing.T) {
	const buffer = `apiVersion: autoscaling.x-k8s.io/v1beta1
kind: CapacityBuffer
metadata: {name: spare}
spec:
  podTemplateRef: {name: web}
  replicas: 2
---
apiVersion: v1
kind: PodTemplate
metadata: {name: web}
template:
  spec:
    containers: [{name: main, image: web, resources: {requests: {cpu: 1}}}]
`
	checkMistakes(t, buffer, []mistake{
		{"v1beta1", "v1alpha1", "1: apiVersion: write autoscaling.x-k8s.io/v1beta1"},
		{"replicas: 2", "percentage: 10", "4: replicas: needs replicas or limits"},
		{"replicas: 2", "replicas: -2", "6: replicas: negative"},
		{"replicas: 2", "scalableRef: {kind: Deployment, name: web}", "6: scalableRef: only one of"},
		{"podTemplateRef: {name: web}", "scalableRef: {name: web}", "5: scalableRef.kind: is required"},
		{"replicas: 2", "limits: {cpu: 1.5}", "6: limits.cpu: must be whole"},
		{"cpu: 1", "gpu: 1", "13: template.spec.containers[0].resources.requests.gpu: nvidia.com/gpu"},
	})
}
