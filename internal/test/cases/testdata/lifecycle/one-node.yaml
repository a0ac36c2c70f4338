# One pod on one node, for the tests to disturb.
duration: 2h
catalog: ../catalog.yaml

world:
  boot: 60s
  bootJitter: 0s

manifests:
  - ../class.yaml
  - ../pool.yaml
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
