# Nodes take 12 minutes to boot, which the time-outs allow. A new image drifts both.
duration: 48h
manifests:
  - ../class.yaml
  - {apiVersion: karpenter.sh/v1, kind: NodePool, metadata: {name: gpu}, spec: {disruption: {consolidationPolicy: WhenEmptyOrUnderutilized, consolidateAfter: 5m, budgets: [{nodes: 10%}]}, template: {spec: {nodeClassRef: {group: karpenter.k8s.aws, kind: EC2NodeClass, name: default}, requirements: [{key: karpenter.sh/capacity-type, operator: In, values: [on-demand]}, {key: kubernetes.io/arch, operator: In, values: [amd64]}, {key: karpenter.k8s.aws/instance-category, operator: In, values: [g]}, {key: karpenter.k8s.aws/instance-generation, operator: Gt, values: ['3']}]}}}}
  - {apiVersion: apps/v1, kind: Deployment, metadata: {name: infer, namespace: default}, spec: {replicas: 2, selector: {matchLabels: {app: infer}}, template: {metadata: {labels: {app: infer}}, spec: {containers: [{name: c, image: x, resources: {requests: {cpu: '2', memory: 8Gi}, limits: {nvidia.com/gpu: 1}}}]}}}}
timeline:
  - {at: 1h, newImage: true}
world: {boot: 12m}
settings: {registration-timeout: 30m, initialization-timeout: 30m}
