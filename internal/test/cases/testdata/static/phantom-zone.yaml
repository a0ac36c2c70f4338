# One pool names a zone that has no subnet. Other pools' pods keep their soft spread.
# https://github.com/aws/karpenter-provider-aws/issues/8637
- apiVersion: karpenter.sh/v1
  kind: NodePool
  metadata: {name: phantom}
  spec:
    template:
      spec:
        nodeClassRef: {group: karpenter.k8s.aws, kind: EC2NodeClass, name: default}
        requirements:
          - {key: karpenter.sh/capacity-type, operator: In, values: [on-demand]}
          - {key: topology.kubernetes.io/zone, operator: In, values: [z]}

- apiVersion: apps/v1
  kind: Deployment
  metadata: {name: web}
  spec:
    replicas: 6
    selector: {matchLabels: {app: web}}
    template:
      metadata: {labels: {app: web}}
      spec:
        topologySpreadConstraints:
          - {topologyKey: topology.kubernetes.io/zone, maxSkew: 1, whenUnsatisfiable: ScheduleAnyway, labelSelector: {matchLabels: {app: web}}}
        containers: [{name: main, image: example.com/app, resources: {requests: {cpu: 1}}}]
