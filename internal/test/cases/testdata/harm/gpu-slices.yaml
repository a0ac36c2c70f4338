# The device plugin splits each GPU in four. One-slice pods go from 1 to 12.
duration: 60m
catalog:
  - {name: g8, onDemandUSD: 1.0, zones: [a, b, c], allocatable: {cpu: 8, memory: 32Gi, nvidia.com/gpu: 1}}
world: {boot: 60s, nodes: [{instanceType: g8, allocatable: {nvidia.com/gpu: 4}}]}
timeline:
  - {at: 15m, scale: {object: deployment/infer, replicas: 12}}
manifests:
  - ../class.yaml
  - {apiVersion: karpenter.sh/v1, kind: NodePool, metadata: {name: default}, spec: {disruption: {consolidationPolicy: WhenEmptyOrUnderutilized, consolidateAfter: 5m}, template: {spec: {nodeClassRef: {group: karpenter.k8s.aws, kind: EC2NodeClass, name: default}, requirements: [{key: karpenter.sh/capacity-type, operator: In, values: [on-demand]}]}}}}
  - {apiVersion: apps/v1, kind: Deployment, metadata: {name: infer}, spec: {replicas: 1, selector: {matchLabels: {app: infer}}, template: {metadata: {labels: {app: infer}}, spec: {containers: [{name: main, image: example.com/app, resources: {requests: {cpu: '1', nvidia.com/gpu: 1}, limits: {nvidia.com/gpu: 1}}}]}}}}
