# foreign-taint.yaml, with the taint declared.
# https://github.com/aws/karpenter-provider-aws/issues/6355
duration: 30m
catalog: ../catalog.yaml

world:
  boot: 60s
  bootJitter: 0s
  startupTaintsLast: 3m

manifests:
  - ../class.yaml
  - apiVersion: karpenter.sh/v1
    kind: NodePool
    metadata: {name: default}
    spec:
      template:
        spec:
          nodeClassRef: {group: karpenter.k8s.aws, kind: EC2NodeClass, name: default}
          startupTaints: [{key: example.com/driver, effect: NoSchedule}]
          requirements:
            - {key: karpenter.sh/capacity-type, operator: In, values: [on-demand]}
  - apiVersion: apps/v1
    kind: Deployment
    metadata: {name: train}
    spec:
      replicas: 1
      selector: {matchLabels: {app: train}}
      template:
        metadata: {labels: {app: train}}
        spec:
          containers: [{name: main, image: example.com/app, resources: {requests: {cpu: 1}, limits: {nvidia.com/gpu: 1}}}]
