# A daemon without requests gets its namespace's default, which tips the pod over an s16.
# https://github.com/aws/karpenter-provider-aws/issues/3199
- apiVersion: v1
  kind: LimitRange
  metadata: {name: defaults}
  spec: {limits: [{type: Container, defaultRequest: {cpu: 1}}]}

- apiVersion: apps/v1
  kind: DaemonSet
  metadata: {name: agent}
  spec:
    selector: {matchLabels: {app: agent}}
    template:
      metadata: {labels: {app: agent}}
      spec:
        containers: [{name: main, image: example.com/app}]

- apiVersion: v1
  kind: Pod
  metadata: {name: web}
  spec:
    containers: [{name: main, image: example.com/app, resources: {requests: {cpu: 15500m}}}]
