# No node may go in Berlin office hours, which end at 16:00 UTC in January.
duration: 9h
catalog: ../catalog.yaml
start: 2026-01-05T09:00:00Z

world:
  boot: 60s
  bootJitter: 0s

timeline:
  - {at: 10m, delete: deployment/filler}

manifests:
  - ../class.yaml
  - apiVersion: karpenter.sh/v1
    kind: NodePool
    metadata: {name: default, annotations: {karp.sh/budget-time-zone: Europe/Berlin}}
    spec:
      disruption: {consolidationPolicy: WhenEmptyOrUnderutilized, consolidateAfter: 0s, budgets: [{nodes: "0", schedule: "0 9 * * *", duration: 8h}]}
      template:
        spec:
          nodeClassRef: {group: karpenter.k8s.aws, kind: EC2NodeClass, name: default}
          requirements:
            - {key: karpenter.sh/capacity-type, operator: In, values: [on-demand]}
  - apiVersion: apps/v1
    kind: Deployment
    metadata: {name: filler}
    spec:
      replicas: 1
      selector: {matchLabels: {app: filler}}
      template:
        metadata: {labels: {app: filler}}
        spec:
          containers: [{name: main, image: example.com/app, resources: {requests: {cpu: 1}}}]
