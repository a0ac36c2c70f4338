# The first node keeps its start-up taint.
# https://github.com/kubernetes-sigs/karpenter/issues/3242
duration: 20m
catalog: ../catalog.yaml

world:
  boot: 60s
  bootJitter: 0s
  nodes: [{first: 1, keepStartupTaints: true}]

manifests:
  - ../class.yaml
  - apiVersion: karpenter.sh/v1
    kind: NodePool
    metadata: {name: default}
    spec:
      template:
        spec:
          nodeClassRef: {group: karpenter.k8s.aws, kind: EC2NodeClass, name: default}
          expireAfter: Never
          startupTaints: [{key: example.com/starting, effect: NoSchedule}]
          requirements:
            - {key: karpenter.sh/capacity-type, operator: In, values: [on-demand]}
  - apiVersion: apps/v1
    kind: Deployment
    metadata: {name: web}
    spec:
      replicas: 1
      selector: {matchLabels: {app: web}}
      template:
        metadata: {labels: {app: web}}
        spec:
          containers: [{name: main, image: example.com/app, resources: {requests: {cpu: 1}}}]
