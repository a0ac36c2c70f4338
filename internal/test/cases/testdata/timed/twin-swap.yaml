# A cheaper type of the same size is advertised and never launches. The thread does not give this cause: it is a
# guess.
# https://github.com/kubernetes-sigs/karpenter/issues/2388
duration: 24h
catalog:
  - {name: s4, onDemandUSD: 0.20, allocatable: {cpu: 4, memory: 16Gi}}
  - {name: s8, onDemandUSD: 0.40, allocatable: {cpu: 8, memory: 32Gi}}
  - {name: cheap8, onDemandUSD: 0.35, allocatable: {cpu: 8, memory: 32Gi}}

world:
  boot: 60s
  bootJitter: 0s
  cloud: {shortages: [{instanceType: cheap8}]}

manifests:
  - ../class.yaml
  - ../pool.yaml
  - apiVersion: apps/v1
    kind: Deployment
    metadata: {name: web}
    spec:
      replicas: 3
      selector: {matchLabels: {app: web}}
      template:
        metadata: {labels: {app: web}}
        spec:
          containers: [{name: main, image: example.com/app, resources: {requests: {cpu: 2400m}}}]
