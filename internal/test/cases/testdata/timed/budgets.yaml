# Ten nodes, under budgets by reason and schedule.
# https://github.com/kubernetes-sigs/karpenter/issues/1691
duration: 19h
catalog: ../catalog.yaml
start: 2026-01-05T09:00:00Z

world:
  boot: 60s
  bootJitter: 0s

manifests:
  - ../class.yaml
  - apiVersion: karpenter.sh/v1
    kind: NodePool
    metadata: {name: default}
    spec:
      disruption:
        consolidateAfter: 0s
        budgets:
          - {nodes: "2"}
          - {nodes: "1", reasons: [Empty, Drifted], schedule: "0 7 * * *", duration: 20h}
          - {nodes: "0", reasons: [Underutilized], schedule: "0 7 * * *", duration: 20h}
      template:
        spec:
          nodeClassRef: {group: karpenter.k8s.aws, kind: EC2NodeClass, name: default}
          requirements:
            - {key: karpenter.sh/capacity-type, operator: In, values: [on-demand]}
            - {key: node.kubernetes.io/instance-type, operator: In, values: [s2]}
  - apiVersion: apps/v1
    kind: Deployment
    metadata: {name: web}
    spec:
      replicas: 10
      selector: {matchLabels: {app: web}}
      template:
        metadata: {labels: {app: web}}
        spec:
          containers: [{name: main, image: example.com/app, resources: {requests: {cpu: 1500m}}}]
