# replace.yaml, with a pod that must not be disrupted in its first hour.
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
        metadata: {labels: {app: web}, annotations: {karpenter.sh/do-not-disrupt: "1h"}}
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
