# Both replicas of one service, and the only replica of another, share a node that a new image drifts. There is no PDB.
duration: 40m
settings: {start-before-evict: true}
catalog:
  - {name: s2, onDemandUSD: 0.1, zones: [a, b, c], allocatable: {cpu: 2, memory: 8Gi}}
  - {name: s4, onDemandUSD: 0.2, zones: [a, b, c], allocatable: {cpu: 4, memory: 16Gi}}
  - {name: s8, onDemandUSD: 0.4, zones: [a, b, c], allocatable: {cpu: 8, memory: 32Gi}}
  - {name: s16, onDemandUSD: 0.8, zones: [a, b, c], allocatable: {cpu: 16, memory: 64Gi}}
  - {name: s32, onDemandUSD: 1.6, zones: [a, b, c], allocatable: {cpu: 32, memory: 128Gi}}
world: {boot: 60s, pods: [{name: pair, readyAfter: 45s}, {name: solo, readyAfter: 45s}]}
timeline:
  - {at: 10m, newImage: true}
manifests:
  - ../class.yaml
  - {apiVersion: karpenter.sh/v1, kind: NodePool, metadata: {name: default}, spec: {disruption: {consolidationPolicy: WhenEmptyOrUnderutilized, consolidateAfter: 0s}, template: {spec: {nodeClassRef: {group: karpenter.k8s.aws, kind: EC2NodeClass, name: default}, requirements: [{key: karpenter.sh/capacity-type, operator: In, values: [on-demand]}]}}}}
  - {apiVersion: apps/v1, kind: Deployment, metadata: {name: pair}, spec: {replicas: 2, selector: {matchLabels: {app: pair}}, template: {metadata: {labels: {app: pair}}, spec: {containers: [{name: main, image: example.com/app, resources: {requests: {cpu: 300m}}}]}}}}
  - {apiVersion: apps/v1, kind: Deployment, metadata: {name: solo}, spec: {replicas: 1, selector: {matchLabels: {app: solo}}, template: {metadata: {labels: {app: solo}}, spec: {containers: [{name: main, image: example.com/app, resources: {requests: {cpu: 300m}}}]}}}}
