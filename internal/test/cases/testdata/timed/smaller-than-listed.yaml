# An s2 is listed with 8Gi and joins with 7Gi, too little for the pod.
# https://github.com/aws/karpenter-provider-aws/issues/1959
duration: 1h
catalog: ../catalog.yaml

world:
  boot: 60s
  bootJitter: 0s
  nodes: [{instanceType: s2, allocatable: {memory: 7Gi}}]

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
          containers: [{name: main, image: example.com/app, resources: {requests: {cpu: 100m, memory: 7500Mi}}}]
