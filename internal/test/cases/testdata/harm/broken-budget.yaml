# A node is deleted while its pod's budget is broken, by a sibling that no node can hold. An hour later the sibling is removed.
duration: 90m
catalog: ../catalog.yaml
manifests:
  - ../class.yaml
  - {apiVersion: karpenter.sh/v1, kind: NodePool, metadata: {name: p}, spec: {disruption: {consolidateAfter: 30s, budgets: [{nodes: 100%}]}, template: {spec: {nodeClassRef: {group: karpenter.k8s.aws, kind: EC2NodeClass, name: default}, requirements: []}}}}
  - {apiVersion: policy/v1, kind: PodDisruptionBudget, metadata: {name: shop}, spec: {maxUnavailable: 1, selector: {matchLabels: {team: shop}}}}
  - {apiVersion: apps/v1, kind: Deployment, metadata: {name: web}, spec: {replicas: 1, selector: {matchLabels: {app: web}}, template: {metadata: {labels: {app: web, team: shop}}, spec: {containers: [{name: c, image: x, resources: {requests: {cpu: 2}}}]}}}}
  - {apiVersion: apps/v1, kind: Deployment, metadata: {name: huge}, spec: {replicas: 1, selector: {matchLabels: {app: huge}}, template: {metadata: {labels: {app: huge, team: shop}}, spec: {containers: [{name: c, image: x, resources: {requests: {cpu: 100}}}]}}}}
timeline:
  - {at: 5m, deleteClaims: {}}
  - {at: 65m, scale: {object: deployment/huge, replicas: 0}}
