# A reconstruction. For days a user's node said that spot-to-spot consolidation was disabled, although
# they had "enabled" it with a field that does not exist. Later the node went NotReady without draining,
# and why was never found. The pool is theirs with its misplaced keys put right; the workload and the
# PodDisruptionBudget are made up. `karp-replay explain` of the first node tells the whole sequence.
duration: 4h

timeline:
  # What is left would fit a smaller node, but the feature gate is off.
  - at: 10m
    delete: deployment/import
  # Now it is on, but the pool has fewer than 15 cheaper types.
  - at: 1h
    restart:
      settings: {SpotToSpotConsolidation: true}
  - at: 2h
    apply:
      - apiVersion: policy/v1
        kind: PodDisruptionBudget
        metadata: {name: api}
        spec:
          maxUnavailable: 0
          selector: {matchLabels: {app: api}}
  - at: 2h10m
    deleteClaims: {pool: services, first: 1}
  - at: 3h30m
    notReady: {pool: services, first: 1}

manifests:
  - manifests/node-class.yaml

  - apiVersion: karpenter.sh/v1
    kind: NodePool
    metadata: {name: services}
    spec:
      disruption: {consolidationPolicy: WhenEmptyOrUnderutilized, consolidateAfter: 2m}
      template:
        spec:
          expireAfter: 24h
          nodeClassRef: {group: karpenter.k8s.aws, kind: EC2NodeClass, name: default}
          requirements:
            - {key: karpenter.sh/capacity-type, operator: In, values: [spot]}
            - {key: node.kubernetes.io/instance-type, operator: In, values: [m5.large, m5.xlarge, m5.2xlarge]}

  - apiVersion: apps/v1
    kind: Deployment
    metadata: {name: api}
    spec:
      selector: {matchLabels: {app: api}}
      template:
        metadata: {labels: {app: api}}
        spec:
          containers:
            - {name: main, image: example.com/api, resources: {requests: {cpu: "1", memory: 2Gi}}}

  - apiVersion: apps/v1
    kind: Deployment
    metadata: {name: import}
    spec:
      selector: {matchLabels: {app: import}}
      template:
        metadata: {labels: {app: import}}
        spec:
          containers:
            - {name: main, image: example.com/import, resources: {requests: {cpu: "5", memory: 16Gi}}}
