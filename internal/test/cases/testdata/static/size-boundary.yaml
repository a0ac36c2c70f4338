# Two pods and a daemon are just too much for an s4. Two small nodes cost less than an s8.
# https://github.com/kubernetes-sigs/karpenter/issues/2457
- apiVersion: apps/v1
  kind: DaemonSet
  metadata: {name: agent}
  spec:
    selector: {matchLabels: {app: agent}}
    template:
      metadata: {labels: {app: agent}}
      spec:
        containers: [{name: main, image: example.com/app, resources: {requests: {cpu: 100m}}}]

- apiVersion: v1
  kind: Pod
  metadata: {name: large}
  spec:
    containers: [{name: main, image: example.com/app, resources: {requests: {cpu: 3}}}]

- apiVersion: v1
  kind: Pod
  metadata: {name: small}
  spec:
    containers: [{name: main, image: example.com/app, resources: {requests: {cpu: 1}}}]
