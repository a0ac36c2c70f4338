# In a rollout only the new revision counts: 1/1/0 by zone, where all pods are 1/1/3.
# https://github.com/kubernetes-sigs/karpenter/issues/1569
- apiVersion: v1
  kind: Node
  metadata: {name: in-a, labels: {topology.kubernetes.io/zone: a}}
  status: {allocatable: {cpu: 1, memory: 32Gi}}

- apiVersion: v1
  kind: Node
  metadata: {name: in-b, labels: {topology.kubernetes.io/zone: b}}
  status: {allocatable: {cpu: 1, memory: 32Gi}}

- apiVersion: v1
  kind: Node
  metadata: {name: in-c, labels: {topology.kubernetes.io/zone: c}}
  status: {allocatable: {cpu: 3, memory: 32Gi}}

- apiVersion: v1
  kind: Pod
  metadata: {name: old-0, labels: {app: web, pod-template-hash: old}}
  spec:
    nodeName: in-c
    containers: [{name: main, image: example.com/app, resources: {requests: {cpu: 1}}}]
  status: {phase: Running}

- apiVersion: v1
  kind: Pod
  metadata: {name: old-1, labels: {app: web, pod-template-hash: old}}
  spec:
    nodeName: in-c
    containers: [{name: main, image: example.com/app, resources: {requests: {cpu: 1}}}]
  status: {phase: Running}

- apiVersion: v1
  kind: Pod
  metadata: {name: old-2, labels: {app: web, pod-template-hash: old}}
  spec:
    nodeName: in-c
    containers: [{name: main, image: example.com/app, resources: {requests: {cpu: 1}}}]
  status: {phase: Running}

- apiVersion: v1
  kind: Pod
  metadata: {name: new-a, labels: {app: web, pod-template-hash: new}}
  spec:
    nodeName: in-a
    containers: [{name: main, image: example.com/app, resources: {requests: {cpu: 1}}}]
  status: {phase: Running}

- apiVersion: v1
  kind: Pod
  metadata: {name: new-b, labels: {app: web, pod-template-hash: new}}
  spec:
    nodeName: in-b
    containers: [{name: main, image: example.com/app, resources: {requests: {cpu: 1}}}]
  status: {phase: Running}

- apiVersion: v1
  kind: Pod
  metadata: {name: new-pending, labels: {app: web, pod-template-hash: new}}
  spec:
    topologySpreadConstraints:
      - {topologyKey: topology.kubernetes.io/zone, maxSkew: 1, whenUnsatisfiable: DoNotSchedule, labelSelector: {matchLabels: {app: web}}, matchLabelKeys: [pod-template-hash]}
    containers: [{name: main, image: example.com/app, resources: {requests: {cpu: 1}}}]
