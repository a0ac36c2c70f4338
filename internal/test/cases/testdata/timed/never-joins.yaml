# No instance ever joins, and pods keep coming.
# https://github.com/kubernetes-sigs/karpenter/issues/2854
duration: 1h
catalog: ../catalog.yaml

world:
  boot: 60s
  bootJitter: 0s
  nodes: [{neverJoins: true}]

timeline:
  - {at: 1m, every: 1m, scale: {object: deployment/web, by: 1}}

manifests:
  - ../class.yaml
  - apiVersion: karpenter.sh/v1
    kind: NodePool
    metadata: {name: default}
    spec:
      limits: {cpu: 12}
      template:
        spec:
          nodeClassRef: {group: karpenter.k8s.aws, kind: EC2NodeClass, name: default}
          requirements:
            - {key: karpenter.sh/capacity-type, operator: In, values: [on-demand]}
            - {key: node.kubernetes.io/instance-type, operator: In, values: [s4]}
  - apiVersion: apps/v1
    kind: Deployment
    metadata: {name: web}
    spec:
      replicas: 1
      selector: {matchLabels: {app: web}}
      template:
        metadata: {labels: {app: web}}
        spec:
          containers: [{name: main, image: example.com/app, resources: {requests: {cpu: 3}}}]
