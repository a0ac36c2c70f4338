# A budget with a schedule forbids nothing outside it.
# https://github.com/kubernetes-sigs/karpenter/issues/1939
duration: 19h
catalog: ../catalog.yaml
start: 2026-01-05T09:00:00Z

world:
  boot: 60s
  bootJitter: 0s

manifests:
  - ../class.yaml
  - budgets-gap-pool.yaml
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
