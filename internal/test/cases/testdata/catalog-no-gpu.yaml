# catalog.yaml, with the GPU type sold out.
- name: s2
  onDemandUSD: 0.10
  zones: [a, b, c]
  labels: {karpenter.k8s.aws/instance-cpu: 2}
  allocatable: {cpu: 2, memory: 8Gi}
  volumeLimits: {ebs.csi.aws.com: 27}
- name: s4
  onDemandUSD: 0.20
  zones: [a, b, c]
  labels: {karpenter.k8s.aws/instance-cpu: 4}
  allocatable: {cpu: 4, memory: 16Gi}
  volumeLimits: {ebs.csi.aws.com: 27}
- name: s8
  onDemandUSD: 0.40
  zones: [a, b, c]
  labels: {karpenter.k8s.aws/instance-cpu: 8}
  allocatable: {cpu: 8, memory: 32Gi}
  volumeLimits: {ebs.csi.aws.com: 27}
- name: s16
  onDemandUSD: 0.80
  zones: [a, b, c]
  labels: {karpenter.k8s.aws/instance-cpu: 16}
  allocatable: {cpu: 16, memory: 64Gi}
  volumeLimits: {ebs.csi.aws.com: 27}
- name: s32
  onDemandUSD: 1.60
  zones: [a, b, c]
  labels: {karpenter.k8s.aws/instance-cpu: 32}
  allocatable: {cpu: 32, memory: 128Gi}
  volumeLimits: {ebs.csi.aws.com: 27}
- name: g8
  onDemandUSD: 1.00
  zones: []
  unavailableZones: [a, b, c]
  labels: {karpenter.k8s.aws/instance-cpu: 8}
  allocatable: {cpu: 8, memory: 32Gi, nvidia.com/gpu: 1}
  volumeLimits: {ebs.csi.aws.com: 27}
