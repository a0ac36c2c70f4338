# The heavier pool can serve only half the pods. The thread does not give the quota as the cause: it is a guess.
# https://github.com/aws/karpenter-provider-aws/issues/8885
duration: 5m
catalog: ../catalog-spot.yaml

world:
  boot: 60s
  bootJitter: 0s
  cloud: {quotas: {spot: 500}}

manifests:
  - ../class.yaml
  - apiVersion: karpenter.sh/v1
    kind: NodePool
    metadata: {name: spot}
    spec:
      weight: 100
      template:
        spec:
          nodeClassRef: {group: karpenter.k8s.aws, kind: EC2NodeClass, name: default}
          requirements:
            - {key: karpenter.sh/capacity-type, operator: In, values: [spot]}
  - apiVersion: karpenter.sh/v1
    kind: NodePool
    metadata: {name: on-demand}
    spec:
      weight: 10
      template:
        spec:
          nodeClassRef: {group: karpenter.k8s.aws, kind: EC2NodeClass, name: default}
          requirements:
            - {key: karpenter.sh/capacity-type, operator: In, values: [on-demand]}
  - apiVersion: apps/v1
    kind: Deployment
    metadata: {name: web}
    spec:
      replicas: 1000
      selector: {matchLabels: {app: web}}
      template:
        metadata: {labels: {app: web}}
        spec:
          containers: [{name: main, image: example.com/app, resources: {requests: {cpu: 1}}}]
