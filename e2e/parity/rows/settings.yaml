# No other file may use r5 types: these nodes are smaller, and an autoscaler learns sizes from the nodes that it finds.
setup:
  dns: None
  flags: >-
    --reserved-enis=1 --vm-memory-overhead-percent=0.1 --min-values-policy=BestEffort
    --feature-gates=ReservedCapacity=false --cluster-ca-bundle=YW5vdGhlcg==
rows:
  - name: settings-al2023
    types: [r5.large]
    expect:
      template.CapacityReservationSpecification.CapacityReservationPreference: absent
      userdata.nodeadm.spec.cluster.certificateAuthority: YW5vdGhlcg==
      userdata.nodeadm.spec.kubelet.config.clusterDNS: absent
      claim.status.capacity.pods: "20"
      claim.status.capacity.memory: 14745Mi

  - name: settings-bottlerocket
    types: [r5.large]
    class: {amiSelectorTerms: [{alias: bottlerocket@latest}]}
    expect: {userdata.toml.settings.kubernetes.max-pods: "20"}

  - name: settings-min-values
    types: [r5.large]
    class: {context: reserved-for-aws}
    requirements: {karpenter.k8s.aws/instance-family: {operator: Exists, minValues: 2}}
    expect: {claim.annotations.karpenter.sh/nodeclaim-min-values-relaxed: "true"}
