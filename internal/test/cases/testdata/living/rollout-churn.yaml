# 200 pods on full nodes roll out with the default surge. They take a minute to get ready.
duration: 90m
catalog:
  - {name: s2, onDemandUSD: 0.1, zones: [a, b, c], allocatable: {cpu: 2, memory: 8Gi}}
  - {name: s4, onDemandUSD: 0.2, zones: [a, b, c], allocatable: {cpu: 4, memory: 16Gi}}
  - {name: s8, onDemandUSD: 0.4, zones: [a, b, c], allocatable: {cpu: 8, memory: 32Gi}}
world: {boot: 60s, pods: [{name: web, readyAfter: 60s, stopsIn: 25s}]}
manifests:
  - ../class.yaml
  - {apiVersion: karpenter.sh/v1, kind: NodePool, metadata: {name: default}, spec: {disruption: {consolidationPolicy: WhenEmptyOrUnderutilized, consolidateAfter: 0s}, template: {spec: {nodeClassRef: {group: karpenter.k8s.aws, kind: EC2NodeClass, name: default}, requirements: [{key: karpenter.sh/capacity-type, operator: In, values: [on-demand]}]}}}}
  - {apiVersion: apps/v1, kind: Deployment, metadata: {name: web}, spec: {replicas: 200, selector: {matchLabels: {app: web}}, template: {metadata: {labels: {app: web}}, spec: {containers: [{name: main, image: example.com/app, resources: {requests: {cpu: 900m}}}]}}}}
  - {apiVersion: policy/v1, kind: PodDisruptionBudget, metadata: {name: web}, spec: {maxUnavailable: 10%, selector: {matchLabels: {app: web}}}}
timeline:
  - {at: 20m, rollout: deployment/web}
