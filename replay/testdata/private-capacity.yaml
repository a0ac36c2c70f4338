# Every name here holds the word "secret", and each kind of capacity has something to decide.
duration: 90m
settings: {NodeOverlay: true, CapacityBuffer: true, StaticCapacity: true, enable-zonal-shift: true}
catalog:
  - {name: s4, onDemandUSD: 0.2, zones: [a, b], allocatable: {cpu: 4, memory: 16Gi}}
  - {name: t4, onDemandUSD: 0.24, zones: [a, b], allocatable: {cpu: 4, memory: 16Gi}}

world:
  cloud:
    reservations:
      - {id: cr-secret2, instanceType: s4, zone: a, count: 1, tags: {secret: secret}}
      - {id: cr-secret1, instanceType: s4, zone: a, count: 2, usedByOthers: 1, tags: {secret: secret}}
    placementGroups: [{name: secret-group, id: pg-secret, strategy: partition, partitions: 2}]

timeline:
  - {at: 10m, scale: {object: deployment/secret-ns/secret-web, replicas: 6}}
  - {at: 20m, zonalShift: {zone: b, for: 10m}}
  - {at: 22m, scale: {object: deployment/secret-ns/secret-web, replicas: 7}}
  - {at: 35m, restart: {}}
  - {at: 40m, cancelReservation: cr-secret2}
  - {at: 50m, scale: {object: nodepool/secret-fixed, replicas: 1}}
  - {at: 60m, scale: {object: deployment/secret-ns/secret-web, replicas: 3}}

manifests:
  - apiVersion: karpenter.k8s.aws/v1
    kind: EC2NodeClass
    metadata: {name: secret-class}
    spec:
      role: secret-role
      amiSelectorTerms: [{alias: al2023@latest}]
      subnetSelectorTerms: [{tags: {secret: secret}}]
      securityGroupSelectorTerms: [{tags: {secret: secret}}]
      capacityReservationSelectorTerms: [{tags: {secret: secret}}]
  - apiVersion: karpenter.k8s.aws/v1
    kind: EC2NodeClass
    metadata: {name: secret-placed}
    spec:
      role: secret-role
      amiSelectorTerms: [{alias: al2023@latest}]
      subnetSelectorTerms: [{tags: {secret: secret}}]
      securityGroupSelectorTerms: [{tags: {secret: secret}}]
      placementGroupSelector: {name: secret-group}

  - apiVersion: karpenter.sh/v1
    kind: NodePool
    metadata: {name: secret-main}
    spec:
      template:
        spec:
          nodeClassRef: {group: karpenter.k8s.aws, kind: EC2NodeClass, name: secret-class}
          requirements: [{key: karpenter.sh/capacity-type, operator: In, values: [reserved, on-demand]}]
  - apiVersion: karpenter.sh/v1
    kind: NodePool
    metadata: {name: secret-fixed}
    spec:
      replicas: 2
      template:
        spec:
          nodeClassRef: {group: karpenter.k8s.aws, kind: EC2NodeClass, name: secret-placed}
          taints: [{key: secret-taint, effect: NoSchedule}]
          requirements: [{key: karpenter.sh/capacity-type, operator: In, values: [on-demand]}]

  # The two weigh the same, so their names decide. The one that wins is seen first, and is named like a pool.
  - apiVersion: karpenter.sh/v1alpha1
    kind: NodeOverlay
    metadata: {name: secret-main}
    spec:
      requirements: &t4
        - {key: node.kubernetes.io/instance-type, operator: In, values: [t4]}
        - {key: karpenter.sh/nodepool, operator: In, values: [secret-main]}
      priceAdjustment: "-50%"
      capacity: {secret.example.com/device: 1}
  - apiVersion: karpenter.sh/v1alpha1
    kind: NodeOverlay
    metadata: {name: a-secret}
    spec: {requirements: *t4, price: "9"}

  - {apiVersion: v1, kind: Namespace, metadata: {name: secret-ns}}
  - apiVersion: autoscaling.x-k8s.io/v1beta1
    kind: CapacityBuffer
    metadata: {name: secret-spare, namespace: secret-ns}
    spec: {scalableRef: {kind: Deployment, name: secret-web}, percentage: 25}
  - apiVersion: apps/v1
    kind: Deployment
    metadata: {name: secret-web, namespace: secret-ns}
    spec:
      replicas: 3
      selector: {matchLabels: {app: secret-web}}
      template:
        metadata: {labels: {app: secret-web}}
        spec: {containers: [{name: secret-main, image: secret, resources: {requests: {cpu: "3", memory: 1Gi}}}]}
