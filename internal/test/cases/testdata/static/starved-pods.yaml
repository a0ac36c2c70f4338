# Thousands of pods that no type can take must not hold up ten that are easy. The test adds 20 pools and 1,060 full
# nodes.
# https://github.com/kubernetes-sigs/karpenter/issues/3152
- apiVersion: apps/v1
  kind: Deployment
  metadata: {name: train}
  spec:
    replicas: 2170
    selector: {matchLabels: {app: train}}
    template:
      metadata: {labels: {app: train}}
      spec:
        containers: [{name: main, image: example.com/app, resources: {requests: {cpu: 6}, limits: {nvidia.com/gpu: 1}}}]

- apiVersion: apps/v1
  kind: Deployment
  metadata: {name: web}
  spec:
    replicas: 10
    selector: {matchLabels: {app: web}}
    template:
      metadata: {labels: {app: web}}
      spec:
        containers: [{name: main, image: example.com/app, resources: {requests: {cpu: 2}}}]
