setup:
  flags: --feature-gates=NodeOverlay=true,StaticCapacity=true,CapacityBuffer=true --enable-zonal-shift
  shiftedZoneID: use1-az1 # us-east-1b
rows:
  # m5.large lists at $0.096, and m6a.large at $0.0864.
  - name: overlay-price
    types: [m5.large, m6a.large]
    objects:
      - apiVersion: karpenter.sh/v1alpha1
        kind: NodeOverlay
        metadata: {name: $ROW}
        spec:
          requirements:
            - {key: karpenter.sh/nodepool, operator: In, values: [$ROW]}
            - {key: node.kubernetes.io/instance-type, operator: In, values: [m5.large]}
          priceAdjustment: -12%
    expect: {node.labels.node.kubernetes.io/instance-type: m5.large, fleet.OnDemandOptions.AllocationStrategy: prioritized}

  - name: overlay-capacity
    objects:
      - apiVersion: karpenter.sh/v1alpha1
        kind: NodeOverlay
        metadata: {name: $ROW}
        spec:
          requirements: [{key: karpenter.sh/nodepool, operator: In, values: [$ROW]}]
          capacity: {example.com/dongle: 2}
    pod: {containers: [{name: main, image: example.com/app, resources: {limits: {example.com/dongle: 1}}}]}
    expect: {claim.status.capacity.example.com/dongle: "2"}

  - name: buffer
    demand:
      - apiVersion: v1
        kind: PodTemplate
        metadata: {name: $ROW}
        template:
          spec:
            nodeSelector: {karpenter.sh/nodepool: $ROW}
            containers: [{name: main, image: example.com/app, resources: {requests: {cpu: 500m}}}]
      - {apiVersion: autoscaling.x-k8s.io/v1beta1, kind: CapacityBuffer, metadata: {name: $ROW}, spec: {podTemplateRef: {name: $ROW}, replicas: 3}}
    expect: {claim.spec.resources.requests.cpu: 1500m}

  - name: static
    pool: {replicas: 1}
    demand: []
    expect: {pool.status.nodes: "1"}

  - name: zone-shifted
    requirements: {topology.kubernetes.io/zone: {values: [us-east-1b, us-east-1c]}}
    expect: {fleet.offers.m5.large.us-east-1b: absent, fleet.offers.m5.large.us-east-1c: $SUBNET3}
