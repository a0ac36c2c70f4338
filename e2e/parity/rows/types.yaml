# Kinds of instance whose labels or sizes are worked out in a way of their own.
# No row has an a1 type, which AL2023 cannot run: Karpenter's answer depends on which class it read first.
rows:
  - {name: type-small, types: [t3.micro], expect: {claim.status.allocatable.pods: "4"}}
  - {name: type-xen, types: [m4.large], expect: {node.labels.karpenter.k8s.aws/instance-hypervisor: xen}}
  - {name: type-metal, types: [m5.metal], expect: {node.labels.karpenter.k8s.aws/instance-size: metal}}
  - {name: type-flex, types: [m7i-flex.large], expect: {node.labels.karpenter.k8s.aws/instance-capability-flex: "true"}}
  - {name: type-one-core, types: [r7a.medium], expect: {claim.status.allocatable.cpu: 940m}}
  - {name: type-local-disk, types: [i4i.large], expect: {node.labels.karpenter.k8s.aws/instance-local-nvme: "468"}}
  - {name: type-high-memory, types: [u7i-6tb.112xlarge], expect: {node.labels.karpenter.k8s.aws/instance-cpu: "448"}}
  - {name: type-efa, types: [c5n.18xlarge], expect: {claim.status.capacity.vpc.amazonaws.com/efa: absent}}
  - {name: type-network-cards, types: [p5.48xlarge], expect: {claim.status.capacity.nvidia.com/gpu: "8"}}
  - {name: type-amd-gpu, types: [g4ad.xlarge], expect: {claim.status.capacity.amd.com/gpu: "1"}}
  - {name: type-gaudi, types: [dl1.24xlarge], expect: {claim.status.capacity.habana.ai/gaudi: "8"}}
  - name: type-trainium
    types: [trn1.32xlarge]
    requirements: {topology.kubernetes.io/zone: {values: [us-east-1b]}}
    class: {amiSelectorTerms: [{alias: bottlerocket@latest}]}
    expect: {claim.status.capacity.aws.amazon.com/neuron: "16"}
