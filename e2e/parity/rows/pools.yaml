# What a pool, a pod or a claim asks for.
rows:
  - name: spot
    types: [m5.large, m6a.large]
    requirements: &spot {karpenter.sh/capacity-type: {values: [spot]}, topology.kubernetes.io/zone: null}
    expect:
      fleet.TargetCapacitySpecification.DefaultTargetCapacityType: spot
      fleet.SpotOptions.AllocationStrategy: price-capacity-optimized
      template.tags.spot-instances-request.karpenter.sh/nodepool: $ROW
      node.labels.karpenter.sh/capacity-type: spot

  - name: spot-or-on-demand
    requirements: {karpenter.sh/capacity-type: {values: [on-demand, spot]}}
    expect: {node.labels.karpenter.sh/capacity-type: spot}

  - name: spot-by-default
    requirements: {karpenter.sh/capacity-type: null}
    expect: {node.labels.karpenter.sh/capacity-type: spot}

  - name: spot-sold-out
    types: [c5a.large]
    noSpot: [c5a.large]
    requirements: {karpenter.sh/capacity-type: {values: [on-demand, spot]}}
    expect: {node.labels.karpenter.sh/capacity-type: on-demand}

  - name: spot-dearer-than-on-demand
    types: [m5.large, m5.2xlarge]
    requirements: {karpenter.sh/capacity-type: {values: [on-demand, spot]}, topology.kubernetes.io/zone: null}
    expect: {fleet.offers.m5.large.us-east-1b: $SUBNET2, fleet.offers.m5.2xlarge.us-east-1b: absent}

  - name: on-demand-choices
    types: [m5.large, m5.xlarge]
    requirements: {topology.kubernetes.io/zone: null}
    expect: {node.labels.node.kubernetes.io/instance-type: m5.large}

  - name: tenancy-dedicated
    requirements: {karpenter.k8s.aws/instance-tenancy: {values: [dedicated]}}
    expect: &dedicated {template.Placement.Tenancy: dedicated, node.labels.karpenter.k8s.aws/instance-tenancy: dedicated}

  - name: tenancy-not-default
    requirements: {karpenter.k8s.aws/instance-tenancy: {operator: NotIn, values: [default]}}
    expect: *dedicated

  - name: tenancy-by-pod
    pod: {nodeSelector: {karpenter.k8s.aws/instance-tenancy: dedicated}}
    expect: *dedicated

  - name: tenancy-either
    requirements: {karpenter.k8s.aws/instance-tenancy: {values: [dedicated, default]}}
    expect: &shared {node.labels.karpenter.k8s.aws/instance-tenancy: default}

  - name: tenancy-exists
    requirements: {karpenter.k8s.aws/instance-tenancy: {operator: Exists}}
    expect: *shared

  - name: zone
    requirements: {topology.kubernetes.io/zone: {values: [us-east-1b, us-east-1c]}}
    pod: {nodeSelector: {topology.kubernetes.io/zone: us-east-1c}}
    expect: {fleet.offers.m5.large.us-east-1c: $SUBNET3, fleet.offers.m5.large.us-east-1b: absent}

  - name: zone-id
    requirements: {topology.k8s.aws/zone-id: {values: [use1-az1]}, topology.kubernetes.io/zone: null}
    expect: {fleet.offers.m5.large.us-east-1b: $SUBNET2, fleet.offers.m5.large.us-east-1a: absent}

  - name: labels
    pool:
      template:
        metadata:
          labels: {team: data, empty: "", node-restriction.kubernetes.io/trusted: "yes", node-role.kubernetes.io/worker: "", kops.k8s.io/instancegroup: nodes}
          annotations: {example.com/owner: data, karpenter.sh/do-not-disrupt: "true"}
    expect:
      userdata.labels.team: data
      userdata.labels.node-restriction.kubernetes.io/trusted: absent
      node.labels.node-restriction.kubernetes.io/trusted: "yes"
      node.annotations.example.com/owner: data

  - name: labels-from-requirements
    requirements: {example.com/tier: {values: [gold, silver]}, example.com/tenant: {operator: Exists}, example.com/site: {values: [north]}}
    pod: {nodeSelector: {example.com/tier: silver, example.com/tenant: acme}}
    expect: {node.labels.example.com/tier: silver, userdata.labels.example.com/tenant: acme, node.labels.example.com/site: north}

  - name: taints
    pool:
      template:
        spec:
          taints: [{key: team, value: data, effect: NoSchedule}, {key: batch, effect: NoExecute}]
          startupTaints: [{key: example.com/agent-not-ready, value: "true", effect: NoSchedule}]
    pod: {tolerations: [{key: team, operator: Exists}, {key: batch, operator: Exists}]}
    expect:
      userdata.taints.example.com/agent-not-ready:NoSchedule: "true"
      node.spec.taints.example.com/agent-not-ready:NoSchedule: absent
      node.spec.taints.team:NoSchedule: value=data

  - name: lifetime
    pool: {template: {spec: {expireAfter: 36h, terminationGracePeriod: 90m}}}
    expect: {claim.spec.expireAfter: 36h, claim.spec.terminationGracePeriod: 1h30m0s}

  - name: no-expiry
    pool: {template: {spec: {expireAfter: Never}}}
    expect: {claim.spec.expireAfter: Never}

  - name: min-values
    types: [c5.large, m5.large, r6i.large]
    requirements: {<<: *spot, karpenter.k8s.aws/instance-family: {operator: Exists, minValues: 3}}
    expect: {fleet.offers.c5.large.us-east-1a: $SUBNET1, fleet.offers.m5.large.us-east-1a: $SUBNET1, fleet.offers.r6i.large.us-east-1a: $SUBNET1}

  - name: min-values-unmet
    requirements: {karpenter.k8s.aws/instance-family: {operator: Exists, minValues: 2}}
    expect: {instances: "0"}

  - name: over-the-limit
    pool: {limits: {cpu: "1"}}
    expect: {instances: "0"}

  - name: both-architectures
    types: [m5.xlarge, m6g.large, m6g.xlarge]
    requirements: *spot
    expect:
      node.labels.kubernetes.io/arch: arm64
      fleet.offers.m5.xlarge.us-east-1a.template.ImageId: "*x86_64-standard*"
      fleet.offers.m6g.xlarge.us-east-1a.userdata.nodeadm.spec.kubelet.config.maxPods: "58"

  - name: plain-before-exotic
    types: [m5.2xlarge, g4dn.xlarge, m5.metal]
    requirements: *spot
    expect: {fleet.offers.m5.2xlarge.us-east-1a: $SUBNET1, fleet.offers.g4dn.xlarge.us-east-1a: absent, fleet.offers.m5.metal.us-east-1a: absent}

  - name: by-size
    requirements:
      <<: *spot
      node.kubernetes.io/instance-type: null
      karpenter.k8s.aws/instance-family: {values: [m5]}
      karpenter.k8s.aws/instance-cpu: {operator: Gt, values: ["2"]}
      karpenter.k8s.aws/instance-memory: {operator: Lte, values: ["32768"]}
    expect: {node.labels.node.kubernetes.io/instance-type: m5.xlarge, fleet.offers.m5.2xlarge.us-east-1a: $SUBNET1}

  - name: daemon-overhead
    types: [m5.large, m5.xlarge]
    objects:
      - apiVersion: apps/v1
        kind: DaemonSet
        metadata: {name: $ROW}
        spec:
          selector: {matchLabels: {app: $ROW}}
          template:
            metadata: {labels: {app: $ROW}}
            spec:
              nodeSelector: {karpenter.sh/nodepool: $ROW}
              containers: [{name: main, image: example.com/agent, resources: {requests: {cpu: 1900m, memory: 1Gi}}}]
    expect: {node.labels.node.kubernetes.io/instance-type: m5.xlarge, claim.spec.resources.requests.cpu: "2"}

  - name: gpu-request
    types: [m5.large, g4dn.xlarge]
    pod: {containers: [{name: main, image: example.com/app, resources: {limits: {nvidia.com/gpu: 1}}}]}
    expect: {template.ImageId: "*x86_64-nvidia*", claim.spec.resources.requests.nvidia.com/gpu: "1", node.labels.karpenter.k8s.aws/instance-gpu-name: t4}

  - name: branch-interface-request
    types: [t3.micro, m5.large]
    pod: {containers: [{name: main, image: example.com/app, resources: {limits: {vpc.amazonaws.com/pod-eni: 1}}}]}
    expect: {claim.status.allocatable.vpc.amazonaws.com/pod-eni: "9"}

  - name: claim-without-pool
    claim: {resources: {requests: {cpu: "1"}}, taints: [{key: manual, effect: NoSchedule}]}
    expect: {claim.ownerReferences.NodePool: absent, node.spec.taints.manual:NoSchedule: "", instance.tags.karpenter.sh/nodeclaim: $ROW}
