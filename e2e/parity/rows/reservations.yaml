# Each row has a reservation of its own, and a cheaper type on demand.
rows:
  - name: reserved
    types: &types [m5.large, m6a.large]
    requirements: &reserved {karpenter.sh/capacity-type: {values: [reserved, on-demand]}}
    reservations: [{id: cr-0a1, type: m5.large, zone: us-east-1a, count: 2}]
    class: {capacityReservationSelectorTerms: [{id: cr-0a1}]}
    expect:
      instance.reservation: cr-0a1
      node.labels.karpenter.sh/capacity-type: reserved
      node.labels.karpenter.k8s.aws/capacity-reservation-type: default
      template.CapacityReservationSpecification.CapacityReservationPreference: capacity-reservations-only

  - name: reserved-block
    types: *types
    requirements: *reserved
    reservations: [{id: cr-0b1, type: m5.large, zone: us-east-1a, count: 1, market: capacity-block, ends: "2099-01-01T11:30:00Z", tags: {row: block}}]
    class: {capacityReservationSelectorTerms: [{tags: {row: block}}]}
    expect:
      instance.reservation: cr-0b1
      node.labels.karpenter.k8s.aws/capacity-reservation-type: capacity-block
      fleet.TargetCapacitySpecification.DefaultTargetCapacityType: capacity-block

  - name: reserved-interruptible
    types: *types
    requirements: *reserved
    reservations: [{id: cr-0c1, type: m5.large, zone: us-east-1a, count: 1, market: interruptible-capacity-reservation}]
    class: {capacityReservationSelectorTerms: [{id: cr-0c1}]}
    expect:
      instance.reservation: cr-0c1
      node.labels.karpenter.k8s.aws/capacity-reservation-interruptible: "true"
      fleet.TargetCapacitySpecification.DefaultTargetCapacityType: reserved-capacity

  - name: reserved-full
    requirements: *reserved
    reservations: [{id: cr-0d1, type: m5.large, zone: us-east-1a, count: 0}]
    class: {capacityReservationSelectorTerms: [{id: cr-0d1}]}
    expect: {instance.reservation: absent, node.labels.karpenter.sh/capacity-type: on-demand}
