# Each node joins with a taint that its pool does not declare, and loses it after three minutes.
# https://github.com/aws/karpenter-provider-aws/issues/6355
duration: 30m
catalog: ../catalog.yaml

world:
  boot: 60s
  bootJitter: 0s
  nodes: [{taint: {key: example.com/driver, for: 3m, by: gpu-operator}}]

manifests:
  - ../class.yaml
  - ../pool.yaml
  - apiVersion: apps/v1
    kind: Deployment
    metadata: {name: train}
    spec:
      replicas: 1
      selector: {matchLabels: {app: train}}
      template:
        metadata: {labels: {app: train}}
        spec:
          containers: [{name: main, image: example.com/app, resources: {requests: {cpu: 1}, limits: {nvidia.com/gpu: 1}}}]
