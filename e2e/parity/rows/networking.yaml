rows:
  - name: efa-by-request
    types: [p4d.24xlarge]
    pod: {containers: [{name: main, image: example.com/app, resources: {limits: {vpc.amazonaws.com/efa: 1}}}]}
    expect:
      claim.status.capacity.vpc.amazonaws.com/efa: "4"
      template.NetworkInterface.4.InterfaceType: efa
      template.NetworkInterface.4.NetworkCardIndex: "3"

  - name: efa-by-class
    types: [m5.large, c5n.18xlarge]
    class:
      networkInterfaces:
        - {networkCardIndex: 0, deviceIndex: 0, interfaceType: interface}
        - {networkCardIndex: 0, deviceIndex: 1, interfaceType: efa-only}
    expect:
      claim.status.capacity.vpc.amazonaws.com/efa: "1"
      claim.status.capacity.pods: "688"
      template.NetworkInterface.2.InterfaceType: efa-only

  - name: placement-cluster
    types: [t3.micro, m5.large]
    placementGroup: {id: pg-0a1, name: close, strategy: cluster}
    class: {placementGroupSelector: {name: close}}
    expect:
      instance.placementGroup: pg-0a1
      node.labels.karpenter.k8s.aws/placement-group-id: pg-0a1
      node.labels.node.kubernetes.io/instance-type: m5.large

  - name: placement-spread
    placementGroup: {id: pg-0b1, name: apart, strategy: spread}
    class: {placementGroupSelector: {id: pg-0b1}}
    expect: {instance.placementGroup: pg-0b1}

  - name: placement-partition
    placementGroup: {id: pg-0c1, name: racks, strategy: partition, partitions: 3}
    class: {placementGroupSelector: {name: racks}}
    expect: {template.Placement.PartitionNumber: absent, instance.partition: "1", node.labels.karpenter.k8s.aws/placement-group-partition: "1"}

  - name: placement-partition-chosen
    placementGroup: {id: pg-0d1, name: chosen-racks, strategy: partition, partitions: 3}
    class: {placementGroupSelector: {name: chosen-racks}}
    pod: {nodeSelector: {karpenter.k8s.aws/placement-group-partition: "2"}}
    expect: {template.Placement.PartitionNumber: "2", instance.partition: "2", node.labels.karpenter.k8s.aws/placement-group-partition: "2"}
