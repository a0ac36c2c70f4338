# A daemon's pod is pinned to its node by name, which hides its template's affinity. The red daemon must not count in
# the blue pool.
# https://github.com/aws/karpenter-provider-aws/issues/4665
- apiVersion: karpenter.sh/v1
  kind: NodePool
  metadata: {name: blue}
  spec:
    template:
      spec:
        nodeClassRef: {group: karpenter.k8s.aws, kind: EC2NodeClass, name: default}
        requirements:
          - {key: karpenter.sh/capacity-type, operator: In, values: [on-demand]}

- apiVersion: apps/v1
  kind: DaemonSet
  metadata: {name: blue}
  spec:
    selector: {matchLabels: {app: blue}}
    template:
      metadata: {labels: {app: blue}}
      spec:
        affinity:
          nodeAffinity:
            requiredDuringSchedulingIgnoredDuringExecution:
              nodeSelectorTerms: [{matchExpressions: [{key: karpenter.sh/nodepool, operator: In, values: [blue]}]}]
        containers: [{name: main, image: example.com/app, resources: {requests: {cpu: 1}}}]

- apiVersion: v1
  kind: Node
  metadata: {name: blue-1, labels: {karpenter.sh/nodepool: blue}}
  status: {allocatable: {cpu: 1, memory: 32Gi}}

- apiVersion: v1
  kind: Pod
  metadata: {name: blue-agent, labels: {app: blue}, ownerReferences: [{apiVersion: apps/v1, kind: DaemonSet, name: blue, uid: blue, controller: true}]}
  spec:
    nodeName: blue-1
    affinity:
      nodeAffinity:
        requiredDuringSchedulingIgnoredDuringExecution:
          nodeSelectorTerms: [{matchFields: [{key: metadata.name, operator: In, values: [blue-1]}]}]
    containers: [{name: main, image: example.com/app, resources: {requests: {cpu: 1}}}]
  status: {phase: Running}

- apiVersion: karpenter.sh/v1
  kind: NodePool
  metadata: {name: red}
  spec:
    template:
      spec:
        nodeClassRef: {group: karpenter.k8s.aws, kind: EC2NodeClass, name: default}
        requirements:
          - {key: karpenter.sh/capacity-type, operator: In, values: [on-demand]}

- apiVersion: apps/v1
  kind: DaemonSet
  metadata: {name: red}
  spec:
    selector: {matchLabels: {app: red}}
    template:
      metadata: {labels: {app: red}}
      spec:
        affinity:
          nodeAffinity:
            requiredDuringSchedulingIgnoredDuringExecution:
              nodeSelectorTerms: [{matchExpressions: [{key: karpenter.sh/nodepool, operator: In, values: [red]}]}]
        containers: [{name: main, image: example.com/app, resources: {requests: {cpu: 3}}}]

- apiVersion: v1
  kind: Node
  metadata: {name: red-1, labels: {karpenter.sh/nodepool: red}}
  status: {allocatable: {cpu: 3, memory: 32Gi}}

- apiVersion: v1
  kind: Pod
  metadata: {name: red-agent, labels: {app: red}, ownerReferences: [{apiVersion: apps/v1, kind: DaemonSet, name: red, uid: red, controller: true}]}
  spec:
    nodeName: red-1
    affinity:
      nodeAffinity:
        requiredDuringSchedulingIgnoredDuringExecution:
          nodeSelectorTerms: [{matchFields: [{key: metadata.name, operator: In, values: [red-1]}]}]
    containers: [{name: main, image: example.com/app, resources: {requests: {cpu: 3}}}]
  status: {phase: Running}

- apiVersion: v1
  kind: Pod
  metadata: {name: web}
  spec:
    nodeSelector: {karpenter.sh/nodepool: blue}
    containers: [{name: main, image: example.com/app, resources: {requests: {cpu: 1}}}]
