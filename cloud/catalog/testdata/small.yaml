- name: s2
  onDemandUSD: 0.10
  spotUSD: 0.03
  zones: [a, b, c]
  allocatable: {cpu: 2, memory: 8Gi}
- name: g8
  onDemandUSD: 1.00
  spotUSD: {a: 0.4}
  unavailableZones: [c]
  labels: {example.com/tier: 1}
  allocatable: {cpu: 7500m, memory: 30Gi, pods: 20, nvidia.com/gpu: 1}
  capacity: {cpu: 8000, memory: 32Gi}
  volumeLimits: {ebs.csi.aws.com: 25}
