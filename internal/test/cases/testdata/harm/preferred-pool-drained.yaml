# Four pods fill a heavy pool that is limited to 16 prepaid CPUs. A light spot pool is there for overflow.
duration: 1h
catalog:
  - {name: s4, onDemandUSD: 0.2, zones: [a, b, c], allocatable: {cpu: 4, memory: 16Gi}, spotUSD: 0.06}
world: {boot: 60s}
manifests:
  - ../class.yaml
  - {apiVersion: karpenter.sh/v1, kind: NodePool, metadata: {name: prepaid}, spec: {weight: 50, limits: {cpu: 16}, disruption: {consolidationPolicy: WhenEmptyOrUnderutilized, consolidateAfter: 5m}, template: {spec: {nodeClassRef: {group: karpenter.k8s.aws, kind: EC2NodeClass, name: default}, requirements: [{key: karpenter.sh/capacity-type, operator: In, values: [on-demand]}]}}}}
  - {apiVersion: karpenter.sh/v1, kind: NodePool, metadata: {name: flex}, spec: {disruption: {consolidationPolicy: WhenEmptyOrUnderutilized, consolidateAfter: 5m}, template: {spec: {nodeClassRef: {group: karpenter.k8s.aws, kind: EC2NodeClass, name: default}, requirements: [{key: karpenter.sh/capacity-type, operator: In, values: [spot]}]}}}}
  - {apiVersion: apps/v1, kind: Deployment, metadata: {name: web}, spec: {replicas: 4, selector: {matchLabels: {app: web}}, template: {metadata: {labels: {app: web}}, spec: {containers: [{name: main, image: example.com/app, resources: {requests: {cpu: 3500m}}}]}}}}
