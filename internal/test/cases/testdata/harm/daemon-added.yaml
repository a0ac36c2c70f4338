# Three nodes are nearly full when a DaemonSet without a priority class is installed.
duration: 70m
catalog:
  - {name: s4, onDemandUSD: 0.2, zones: [a, b, c], allocatable: {cpu: 4, memory: 16Gi}}
world: {boot: 60s}
timeline:
  - {at: 10m, apply: [{apiVersion: apps/v1, kind: DaemonSet, metadata: {name: agent}, spec: {selector: {matchLabels: {app: agent}}, template: {metadata: {labels: {app: agent}}, spec: {containers: [{name: main, image: example.com/app, resources: {requests: {cpu: 400m}}}]}}}}]}
manifests:
  - ../class.yaml
  - {apiVersion: karpenter.sh/v1, kind: NodePool, metadata: {name: default}, spec: {disruption: {consolidationPolicy: WhenEmptyOrUnderutilized, consolidateAfter: 0s}, template: {spec: {nodeClassRef: {group: karpenter.k8s.aws, kind: EC2NodeClass, name: default}, requirements: [{key: karpenter.sh/capacity-type, operator: In, values: [on-demand]}]}}}}
  - {apiVersion: apps/v1, kind: Deployment, metadata: {name: web}, spec: {replicas: 12, selector: {matchLabels: {app: web}}, template: {metadata: {labels: {app: web}}, spec: {containers: [{name: main, image: example.com/app, resources: {requests: {cpu: 950m}}}]}}}}
