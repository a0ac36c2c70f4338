# A node expires with one pod that may not leave and three that may.
# https://github.com/kubernetes-sigs/karpenter/issues/1842
duration: 30h
catalog: ../catalog.yaml

world:
  boot: 60s
  bootJitter: 0s

manifests:
  - ../class.yaml
  - apiVersion: karpenter.sh/v1
    kind: NodePool
    metadata: {name: default}
    spec:
      template:
        spec:
          nodeClassRef: {group: karpenter.k8s.aws, kind: EC2NodeClass, name: default}
          expireAfter: 24h
          requirements:
            - {key: karpenter.sh/capacity-type, operator: In, values: [on-demand]}
  - apiVersion: apps/v1
    kind: Deployment
    metadata: {name: singleton}
    spec:
      replicas: 1
      selector: {matchLabels: {app: singleton}}
      template:
        metadata: {labels: {app: singleton}}
        spec:
          containers: [{name: main, image: example.com/app, resources: {requests: {cpu: 400m}}}]
  - apiVersion: policy/v1
    kind: PodDisruptionBudget
    metadata: {name: singleton}
    spec: {minAvailable: 1, selector: {matchLabels: {app: singleton}}}
  - apiVersion: apps/v1
    kind: Deployment
    metadata: {name: web}
    spec:
      replicas: 3
      selector: {matchLabels: {app: web}}
      template:
        metadata: {labels: {app: web}}
        spec:
          containers: [{name: main, image: example.com/app, resources: {requests: {cpu: 400m}}}]
