# The pool gets a grace period after the claim is made. The claim has none, so its drain waits, and karp must say why.
# https://github.com/kubernetes-sigs/karpenter/issues/1776
duration: 173h
catalog: ../catalog.yaml

world:
  boot: 60s
  bootJitter: 0s

timeline:
  - at: 100h
    apply:
      - apiVersion: karpenter.sh/v1
        kind: NodePool
        metadata: {name: default}
        spec:
          disruption: {consolidationPolicy: WhenEmptyOrUnderutilized, consolidateAfter: 0s, budgets: [{nodes: "0", reasons: [Drifted]}]}
          template:
            spec:
              nodeClassRef: {group: karpenter.k8s.aws, kind: EC2NodeClass, name: default}
              expireAfter: 168h
              terminationGracePeriod: 4h
              requirements:
                - {key: karpenter.sh/capacity-type, operator: In, values: [on-demand]}

manifests:
  - ../class.yaml
  - apiVersion: karpenter.sh/v1
    kind: NodePool
    metadata: {name: default}
    spec:
      disruption: {consolidationPolicy: WhenEmptyOrUnderutilized, consolidateAfter: 0s, budgets: [{nodes: "0", reasons: [Drifted]}]}
      template:
        spec:
          nodeClassRef: {group: karpenter.k8s.aws, kind: EC2NodeClass, name: default}
          expireAfter: 168h
          requirements:
            - {key: karpenter.sh/capacity-type, operator: In, values: [on-demand]}
  - apiVersion: apps/v1
    kind: Deployment
    metadata: {name: db}
    spec:
      replicas: 1
      selector: {matchLabels: {app: db}}
      template:
        metadata: {labels: {app: db}}
        spec:
          terminationGracePeriodSeconds: 30
          containers: [{name: main, image: example.com/app, resources: {requests: {cpu: 1}}}]
  - apiVersion: policy/v1
    kind: PodDisruptionBudget
    metadata: {name: db}
    spec: {maxUnavailable: 0, selector: {matchLabels: {app: db}}}
