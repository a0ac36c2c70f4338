# An expired node that a PDB holds for ever uses up the budget, and eight empty nodes stay.
duration: 7h
timeline:
  - {at: 3h, scale: {object: deployment/web, replicas: 56}}
  - {at: 5h, scale: {object: deployment/web, replicas: 0}}
manifests:
  - ../../../../internal/test/cases/testdata/class.yaml
  - {apiVersion: karpenter.sh/v1, kind: NodePool, metadata: {name: general}, spec: {disruption: {consolidateAfter: 1m, budgets: [{nodes: 10%}]}, template: {spec: {expireAfter: 270m, nodeClassRef: {group: karpenter.k8s.aws, kind: EC2NodeClass, name: default}, requirements: [{key: node.kubernetes.io/instance-type, operator: In, values: [m6a.2xlarge]}, {key: karpenter.sh/capacity-type, operator: In, values: [on-demand]}]}}}}
  - {apiVersion: apps/v1, kind: Deployment, metadata: {name: db}, spec: {replicas: 1, selector: {matchLabels: {app: db}}, template: {metadata: {labels: {app: db}}, spec: {containers: [{name: c, image: x, resources: {requests: {cpu: 6, memory: 1Gi}}}]}}}}
  - {apiVersion: apps/v1, kind: Deployment, metadata: {name: web}, spec: {replicas: 0, selector: {matchLabels: {app: web}}, template: {metadata: {labels: {app: web}}, spec: {containers: [{name: c, image: x, resources: {requests: {cpu: 1, memory: 2Gi}}}]}}}}
  - {apiVersion: policy/v1, kind: PodDisruptionBudget, metadata: {name: db}, spec: {maxUnavailable: 0, selector: {matchLabels: {app: db}}}}
