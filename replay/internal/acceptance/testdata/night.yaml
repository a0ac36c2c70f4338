# One spot wave takes every node and all 60 pods.
duration: 4h
timeline:
  - {at: 3h, interrupt: {capacityType: spot}}
manifests:
  - ../../../../internal/test/cases/testdata/class.yaml
  - {apiVersion: karpenter.sh/v1, kind: NodePool, metadata: {name: general}, spec: {disruption: {consolidateAfter: 5m}, template: {spec: {nodeClassRef: {group: karpenter.k8s.aws, kind: EC2NodeClass, name: default}, requirements: [{key: karpenter.k8s.aws/instance-category, operator: In, values: [c, m, r]}, {key: kubernetes.io/arch, operator: In, values: [amd64]}, {key: karpenter.sh/capacity-type, operator: In, values: [spot]}]}}}}
  - {apiVersion: apps/v1, kind: Deployment, metadata: {name: svc0}, spec: {replicas: 10, selector: {matchLabels: {app: svc0}}, template: {metadata: {labels: {app: svc0}}, spec: {containers: [{name: c, image: x, resources: {requests: {cpu: 250m, memory: 512Mi}}}]}}}}
  - {apiVersion: apps/v1, kind: Deployment, metadata: {name: svc1}, spec: {replicas: 10, selector: {matchLabels: {app: svc1}}, template: {metadata: {labels: {app: svc1}}, spec: {containers: [{name: c, image: x, resources: {requests: {cpu: 250m, memory: 512Mi}}}]}}}}
  - {apiVersion: apps/v1, kind: Deployment, metadata: {name: svc2}, spec: {replicas: 10, selector: {matchLabels: {app: svc2}}, template: {metadata: {labels: {app: svc2}}, spec: {containers: [{name: c, image: x, resources: {requests: {cpu: 250m, memory: 512Mi}}}]}}}}
  - {apiVersion: apps/v1, kind: Deployment, metadata: {name: svc3}, spec: {replicas: 10, selector: {matchLabels: {app: svc3}}, template: {metadata: {labels: {app: svc3}}, spec: {containers: [{name: c, image: x, resources: {requests: {cpu: 250m, memory: 512Mi}}}]}}}}
  - {apiVersion: apps/v1, kind: Deployment, metadata: {name: svc4}, spec: {replicas: 10, selector: {matchLabels: {app: svc4}}, template: {metadata: {labels: {app: svc4}}, spec: {containers: [{name: c, image: x, resources: {requests: {cpu: 250m, memory: 512Mi}}}]}}}}
  - {apiVersion: apps/v1, kind: Deployment, metadata: {name: svc5}, spec: {replicas: 10, selector: {matchLabels: {app: svc5}}, template: {metadata: {labels: {app: svc5}}, spec: {containers: [{name: c, image: x, resources: {requests: {cpu: 250m, memory: 512Mi}}}]}}}}
