# karp is killed after the cloud has accepted a launch, and before it has the reply.
# https://github.com/kubernetes-sigs/karpenter/issues/1448
duration: 30m
catalog: ../catalog.yaml

world:
  boot: 60s
  bootJitter: 0s

timeline:
  - {at: 0s, restart: {afterLaunch: true}}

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
