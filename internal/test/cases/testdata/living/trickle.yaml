# Pods come one at a time, every two minutes, to a pool of 60.
duration: 100m
catalog: ../catalog.yaml
world: {boot: 30s, bootJitter: 0s}
manifests:
  - ../class.yaml
  - ../pool.yaml
  - apiVersion: apps/v1
    kind: Deployment
    metadata: {name: web}
    spec:
      replicas: 60
      selector: {matchLabels: {app: web}}
      template:
        metadata: {labels: {app: web}}
        spec:
          containers: [{name: main, image: example.com/app, resources: {requests: {cpu: 1}}}]
timeline:
  - {at: 2m, every: 2m, times: 40, scale: {object: deployment/web, by: 1}}
