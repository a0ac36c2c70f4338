# A user's 32,932 pods were pending for over half an hour, and nothing was launched or said. The pool
# allowed one type and 1500Gi of memory, about 50 nodes. The pool is as reported and the workloads are
# a reconstruction. karp must launch up to the limit at once, give it as the reason for every other
# pod, and not hold up the second pool.
duration: 10m

manifests:
  - manifests/node-class.yaml

  - apiVersion: karpenter.sh/v1
    kind: NodePool
    metadata: {name: burst}
    spec:
      limits: {memory: 1500Gi}
      template:
        spec:
          nodeClassRef: {group: karpenter.k8s.aws, kind: EC2NodeClass, name: default}
          requirements:
            - {key: node.kubernetes.io/instance-type, operator: In, values: [m6a.2xlarge]}
            - {key: karpenter.sh/capacity-type, operator: In, values: [on-demand]}

  - apiVersion: karpenter.sh/v1
    kind: NodePool
    metadata: {name: services}
    spec:
      template:
        spec:
          nodeClassRef: {group: karpenter.k8s.aws, kind: EC2NodeClass, name: default}
          requirements:
            - {key: node.kubernetes.io/instance-type, operator: In, values: [m6a.large, m6a.xlarge]}
            - {key: karpenter.sh/capacity-type, operator: In, values: [on-demand]}

  - apiVersion: apps/v1
    kind: Deployment
    metadata: {name: crawl}
    spec:
      replicas: 20000
      selector: {matchLabels: {app: crawl}}
      template:
        metadata: {labels: {app: crawl}}
        spec:
          nodeSelector: {karpenter.sh/nodepool: burst}
          containers:
            - {name: main, image: example.com/crawl, resources: {requests: {cpu: 250m, memory: 512Mi}}}

  - apiVersion: apps/v1
    kind: Deployment
    metadata: {name: index}
    spec:
      replicas: 10000
      selector: {matchLabels: {app: index}}
      template:
        metadata: {labels: {app: index}}
        spec:
          nodeSelector: {karpenter.sh/nodepool: burst}
          containers:
            - {name: main, image: example.com/index, resources: {requests: {cpu: 500m, memory: 1Gi}}}

  - apiVersion: apps/v1
    kind: Deployment
    metadata: {name: rank}
    spec:
      replicas: 2932
      selector: {matchLabels: {app: rank}}
      template:
        metadata: {labels: {app: rank}}
        spec:
          nodeSelector: {karpenter.sh/nodepool: burst}
          containers:
            - {name: main, image: example.com/rank, resources: {requests: {cpu: "1", memory: 4Gi}}}

  - apiVersion: apps/v1
    kind: Deployment
    metadata: {name: api}
    spec:
      replicas: 3
      selector: {matchLabels: {app: api}}
      template:
        metadata: {labels: {app: api}}
        spec:
          nodeSelector: {karpenter.sh/nodepool: services}
          containers:
            - {name: main, image: example.com/api, resources: {requests: {cpu: 500m, memory: 1Gi}}}
