# A DaemonSet that selects a label which nodes get after they boot still needs room.
# https://github.com/kubernetes-sigs/karpenter/issues/919
- apiVersion: apps/v1
  kind: DaemonSet
  metadata: {name: agent}
  spec:
    selector: {matchLabels: {app: agent}}
    template:
      metadata: {labels: {app: agent}}
      spec:
        nodeSelector: {karpenter.sh/registered: "true"}
        containers: [{name: main, image: example.com/app, resources: {requests: {cpu: 2}}}]

- apiVersion: v1
  kind: Pod
  metadata: {name: web}
  spec:
    containers: [{name: main, image: example.com/app, resources: {requests: {cpu: 1}}}]
