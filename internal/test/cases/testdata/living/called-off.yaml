# An unrelated pod takes a spare core that a move counts on, while its replacement boots.
duration: 15m
catalog:
  - {name: s4, onDemandUSD: 0.1, allocatable: {cpu: '4', memory: 16Gi}}
  - {name: s16, onDemandUSD: 0.39, allocatable: {cpu: '16', memory: 64Gi}}
manifests:
  - ../class.yaml
  - {apiVersion: karpenter.sh/v1, kind: NodePool, metadata: {name: p}, spec: {disruption: {consolidateAfter: 30s}, template: {spec: {nodeClassRef: {group: karpenter.k8s.aws, kind: EC2NodeClass, name: default}, requirements: []}}}}
  - {apiVersion: apps/v1, kind: Deployment, metadata: {name: filler}, spec: {replicas: 1, selector: {matchLabels: {app: filler}}, template: {metadata: {labels: {app: filler}}, spec: {containers: [{name: c, image: x, resources: {requests: {cpu: 11}}}]}}}}
  - {apiVersion: apps/v1, kind: Deployment, metadata: {name: big}, spec: {replicas: 1, selector: {matchLabels: {app: big}}, template: {metadata: {labels: {app: big}}, spec: {containers: [{name: c, image: x, resources: {requests: {cpu: 4}}}]}}}}
  - {apiVersion: apps/v1, kind: Deployment, metadata: {name: small}, spec: {replicas: 1, selector: {matchLabels: {app: small}}, template: {metadata: {labels: {app: small}}, spec: {containers: [{name: c, image: x, resources: {requests: {cpu: 1}}}]}}}}
  - {apiVersion: apps/v1, kind: Deployment, metadata: {name: other}, spec: {replicas: 0, selector: {matchLabels: {app: other}}, template: {metadata: {labels: {app: other}}, spec: {containers: [{name: c, image: x, resources: {requests: {cpu: 3}}}]}}}}
  - {apiVersion: apps/v1, kind: Deployment, metadata: {name: hpa}, spec: {replicas: 0, selector: {matchLabels: {app: hpa}}, template: {metadata: {labels: {app: hpa}}, spec: {containers: [{name: c, image: x, resources: {requests: {cpu: 1}}}]}}}}
timeline:
  - {at: 2m, scale: {object: deployment/other, replicas: 1}}
  - {at: 5m, scale: {object: deployment/filler, replicas: 0}}
  - {at: 6m, scale: {object: deployment/hpa, replicas: 1}}
