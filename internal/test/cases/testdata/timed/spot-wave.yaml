# All 20 nodes of 2,100 pods get a two-minute notice at once. Preferences buy nodes, so without the limits the soft
# spread over hosts would give each pod its own.
# https://github.com/aws/karpenter-provider-aws/issues/5505
duration: 15m
catalog: ../catalog.yaml

world:
  boot: 60s
  bootJitter: 0s

timeline:
  - at: 10m
    apply:
      - apiVersion: karpenter.sh/v1
        kind: NodePool
        metadata: {name: in-a}
        spec:
          disruption: {consolidationPolicy: WhenEmpty, consolidateAfter: 1h}
          limits: {nodes: 20}
          template:
            spec:
              nodeClassRef: {group: karpenter.k8s.aws, kind: EC2NodeClass, name: default}
              requirements:
                - {key: karpenter.sh/capacity-type, operator: In, values: [on-demand]}
                - {key: topology.kubernetes.io/zone, operator: In, values: [a]}
      - apiVersion: karpenter.sh/v1
        kind: NodePool
        metadata: {name: in-b}
        spec:
          disruption: {consolidationPolicy: WhenEmpty, consolidateAfter: 1h}
          limits: {nodes: 20}
          template:
            spec:
              nodeClassRef: {group: karpenter.k8s.aws, kind: EC2NodeClass, name: default}
              requirements:
                - {key: karpenter.sh/capacity-type, operator: In, values: [on-demand]}
                - {key: topology.kubernetes.io/zone, operator: In, values: [b]}
  - {at: 10m, interrupt: {}}

manifests:
  - ../class.yaml
  - apiVersion: karpenter.sh/v1
    kind: NodePool
    metadata: {name: in-a}
    spec:
      disruption: {consolidationPolicy: WhenEmpty, consolidateAfter: 1h}
      limits: {nodes: 10}
      template:
        spec:
          nodeClassRef: {group: karpenter.k8s.aws, kind: EC2NodeClass, name: default}
          requirements:
            - {key: karpenter.sh/capacity-type, operator: In, values: [on-demand]}
            - {key: topology.kubernetes.io/zone, operator: In, values: [a]}
            - {key: node.kubernetes.io/instance-type, operator: In, values: [s32]}
  - apiVersion: karpenter.sh/v1
    kind: NodePool
    metadata: {name: in-b}
    spec:
      disruption: {consolidationPolicy: WhenEmpty, consolidateAfter: 1h}
      limits: {nodes: 10}
      template:
        spec:
          nodeClassRef: {group: karpenter.k8s.aws, kind: EC2NodeClass, name: default}
          requirements:
            - {key: karpenter.sh/capacity-type, operator: In, values: [on-demand]}
            - {key: topology.kubernetes.io/zone, operator: In, values: [b]}
            - {key: node.kubernetes.io/instance-type, operator: In, values: [s32]}
  - apiVersion: apps/v1
    kind: Deployment
    metadata: {name: web}
    spec:
      replicas: 2100
      selector: {matchLabels: {app: web}}
      template:
        metadata: {labels: {app: web}}
        spec:
          topologySpreadConstraints:
            - {topologyKey: kubernetes.io/hostname, maxSkew: 1, whenUnsatisfiable: ScheduleAnyway, labelSelector: {matchLabels: {app: web}}}
            - {topologyKey: topology.kubernetes.io/zone, maxSkew: 1, whenUnsatisfiable: ScheduleAnyway, labelSelector: {matchLabels: {app: web}}}
          containers: [{name: main, image: example.com/app, resources: {requests: {cpu: 250m}}}]
