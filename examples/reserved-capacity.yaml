# Capacity that is there before pods ask for it: a reservation, a buffer and a static pool, with a discount on top.
# Run it with: karp simulate examples/reserved-capacity.yaml
duration: 90m

settings: {NodeOverlay: true, CapacityBuffer: true, StaticCapacity: true, enable-zonal-shift: true}

world:
  cloud:
    reservations:
      - {id: cr-0a1b2c, instanceType: m6i.xlarge, zone: us-east-1a, count: 2, tags: {team: shop}}

timeline:
  # The first new pods start at once, in the buffer's room. The reservation fills up, and the rest is bought on demand.
  - at: 10m
    scale: {object: deployment/web, replicas: 9}
  # The static pool's next node keeps out of the zone.
  - at: 25m
    zonalShift: {zone: us-east-1c, for: 15m}
  - at: 30m
    scale: {object: nodepool/ingress, replicas: 3}
  # What is left, and the buffer's room, ends up in the reservation.
  - at: 50m
    scale: {object: deployment/web, replicas: 3}

manifests:
  - apiVersion: karpenter.k8s.aws/v1
    kind: EC2NodeClass
    metadata: {name: default}
    spec:
      role: example-node
      amiSelectorTerms: [{alias: al2023@latest}]
      subnetSelectorTerms: [{tags: {karpenter.sh/discovery: example}}]
      securityGroupSelectorTerms: [{tags: {karpenter.sh/discovery: example}}]
      capacityReservationSelectorTerms: [{tags: {team: shop}}]

  - apiVersion: karpenter.sh/v1
    kind: NodePool
    metadata: {name: general}
    spec:
      disruption: {consolidationPolicy: WhenEmptyOrUnderutilized, consolidateAfter: 2m}
      template:
        spec:
          nodeClassRef: {group: karpenter.k8s.aws, kind: EC2NodeClass, name: default}
          requirements:
            - {key: karpenter.k8s.aws/instance-family, operator: In, values: [m6a, m6i]}
            - {key: karpenter.sh/capacity-type, operator: In, values: [reserved, on-demand]}

  - apiVersion: karpenter.sh/v1
    kind: NodePool
    metadata: {name: ingress}
    spec:
      replicas: 2
      template:
        spec:
          nodeClassRef: {group: karpenter.k8s.aws, kind: EC2NodeClass, name: default}
          taints: [{key: example.com/ingress, effect: NoSchedule}]
          requirements:
            - {key: node.kubernetes.io/instance-type, operator: In, values: [c6i.large]}
            - {key: karpenter.sh/capacity-type, operator: In, values: [on-demand]}

  # A Savings Plan makes m6i cheaper than m6a.
  - apiVersion: karpenter.sh/v1alpha1
    kind: NodeOverlay
    metadata: {name: savings-plan}
    spec:
      priceAdjustment: "-28%"
      requirements:
        - {key: karpenter.k8s.aws/instance-family, operator: In, values: [m6i]}
        - {key: karpenter.sh/capacity-type, operator: In, values: [on-demand]}

  - apiVersion: autoscaling.x-k8s.io/v1beta1
    kind: CapacityBuffer
    metadata: {name: web}
    spec:
      scalableRef: {kind: Deployment, name: web}
      replicas: 2

  - apiVersion: apps/v1
    kind: Deployment
    metadata: {name: web}
    spec:
      replicas: 1
      selector: {matchLabels: {app: web}}
      template:
        metadata: {labels: {app: web}}
        spec:
          containers:
            - {name: web, image: example.com/web, resources: {requests: {cpu: "1", memory: 2Gi}}}
