# Five small pods are spread by hostname over five nodes. Then the other pods need only three.
duration: 2h
catalog:
  - {name: s4, onDemandUSD: 0.2, zones: [a, b, c], allocatable: {cpu: 4, memory: 16Gi}}
world: {boot: 60s}
manifests:
  - ../class.yaml
  - {apiVersion: karpenter.sh/v1, kind: NodePool, metadata: {name: default}, spec: {disruption: {consolidationPolicy: WhenEmptyOrUnderutilized, consolidateAfter: 1m}, template: {spec: {nodeClassRef: {group: karpenter.k8s.aws, kind: EC2NodeClass, name: default}, requirements: [{key: karpenter.sh/capacity-type, operator: In, values: [on-demand]}]}}}}
  - {apiVersion: apps/v1, kind: Deployment, metadata: {name: web}, spec: {replicas: 5, selector: {matchLabels: {app: web}}, template: {metadata: {labels: {app: web}}, spec: {containers: [{name: main, image: example.com/app, resources: {requests: {cpu: '3'}}}]}}}}
  - {apiVersion: apps/v1, kind: Deployment, metadata: {name: dns}, spec: {replicas: 0, selector: {matchLabels: {app: dns}}, template: {metadata: {labels: {app: dns}}, spec: {containers: [{name: main, image: example.com/app, resources: {requests: {cpu: 100m}}}], topologySpreadConstraints: [{maxSkew: 1, topologyKey: kubernetes.io/hostname, whenUnsatisfiable: DoNotSchedule, labelSelector: {matchLabels: {app: dns}}}]}}}}
timeline:
  - {at: 5m, scale: {object: deployment/dns, replicas: 5}}
  - {at: 10m, scale: {object: deployment/web, replicas: 3}}
