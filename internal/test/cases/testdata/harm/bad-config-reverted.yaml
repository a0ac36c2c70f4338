# A pool edit stops nodes joining, and is reverted after ten minutes.
duration: 8h
manifests:
  - ../class.yaml
  - {apiVersion: karpenter.sh/v1, kind: NodePool, metadata: {name: gpu}, spec: {disruption: {consolidationPolicy: WhenEmptyOrUnderutilized, consolidateAfter: 5m, budgets: [{nodes: 10%}]}, template: {spec: {nodeClassRef: {group: karpenter.k8s.aws, kind: EC2NodeClass, name: default}, requirements: [{key: karpenter.sh/capacity-type, operator: In, values: [on-demand]}, {key: kubernetes.io/arch, operator: In, values: [amd64]}, {key: node.kubernetes.io/instance-type, operator: In, values: [g5.xlarge, g5.12xlarge]}]}, metadata: {labels: {rev: bad}}}}}
  - {apiVersion: apps/v1, kind: Deployment, metadata: {name: infer, namespace: default}, spec: {replicas: 2, selector: {matchLabels: {app: infer}}, template: {metadata: {labels: {app: infer}}, spec: {containers: [{name: c, image: x, resources: {requests: {cpu: '2', memory: 8Gi}, limits: {nvidia.com/gpu: 1}}}]}}}}
timeline:
  - {at: 10m, apply: [{apiVersion: karpenter.sh/v1, kind: NodePool, metadata: {name: gpu}, spec: {disruption: {consolidationPolicy: WhenEmptyOrUnderutilized, consolidateAfter: 5m, budgets: [{nodes: 10%}]}, template: {spec: {nodeClassRef: {group: karpenter.k8s.aws, kind: EC2NodeClass, name: default}, requirements: [{key: karpenter.sh/capacity-type, operator: In, values: [on-demand]}, {key: kubernetes.io/arch, operator: In, values: [amd64]}, {key: node.kubernetes.io/instance-type, operator: In, values: [g5.xlarge, g5.12xlarge]}]}, metadata: {labels: {rev: good}}}}}]}
world: {nodes: [{labels: {rev: bad}, neverJoins: true}]}
