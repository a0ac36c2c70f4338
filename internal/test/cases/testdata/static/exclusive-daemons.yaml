# An agent that is split by node size counts once. Adding both variants up would call for an s8.
# https://github.com/kubernetes-sigs/karpenter/issues/715
- apiVersion: apps/v1
  kind: DaemonSet
  metadata: {name: lite}
  spec:
    selector: {matchLabels: {app: lite}}
    template:
      metadata: {labels: {app: lite}}
      spec:
        affinity:
          nodeAffinity:
            requiredDuringSchedulingIgnoredDuringExecution:
              nodeSelectorTerms: [{matchExpressions: [{key: karpenter.k8s.aws/instance-cpu, operator: Lt, values: ["8"]}]}]
        containers: [{name: main, image: example.com/app, resources: {requests: {cpu: 500m}}}]

- apiVersion: apps/v1
  kind: DaemonSet
  metadata: {name: heavy}
  spec:
    selector: {matchLabels: {app: heavy}}
    template:
      metadata: {labels: {app: heavy}}
      spec:
        affinity:
          nodeAffinity:
            requiredDuringSchedulingIgnoredDuringExecution:
              nodeSelectorTerms: [{matchExpressions: [{key: karpenter.k8s.aws/instance-cpu, operator: Gt, values: ["4"]}]}]
        containers: [{name: main, image: example.com/app, resources: {requests: {cpu: 3}}}]

- apiVersion: v1
  kind: Pod
  metadata: {name: web}
  spec:
    containers: [{name: main, image: example.com/app, resources: {requests: {cpu: 1}}}]
