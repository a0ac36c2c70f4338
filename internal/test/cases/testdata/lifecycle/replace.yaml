# An s8 is left with one small pod.
duration: 2h
catalog: ../catalog.yaml

world:
  boot: 60s
  bootJitter: 0s

timeline:
  - {at: 10m, delete: deployment/filler}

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
  - apiVersion: apps/v1
    kind: Deployment
    metadata: {name: filler}
    spec:
      replicas: 1
      selector: {matchLabels: {app: filler}}
      template:
        metadata: {labels: {app: filler}}
        spec:
          containers: [{name: main, image: example.com/app, resources: {requests: {cpu: 6}}}]
