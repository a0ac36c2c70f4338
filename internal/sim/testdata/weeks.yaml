# A cluster whose days are all alike: a daily wave, rollouts, Jobs, spot interruptions and expiry.
duration: 336h

world:
  pods:
    - {name: report, runFor: 3m}

timeline:
  - {at: 1h, every: 6h, scale: {object: deployment/web, replicas: 200}}
  - {at: 4h, every: 6h, scale: {object: deployment/web, replicas: 40}}
  - {at: 30m, every: 2h, rollout: deployment/web}
  - {at: 50m, every: 3h, interrupt: {first: 1}}

manifests:
  - apiVersion: karpenter.sh/v1
    kind: NodePool
    metadata: {name: general}
    spec:
      disruption: {consolidationPolicy: WhenEmptyOrUnderutilized, consolidateAfter: 5m}
      template:
        spec:
          expireAfter: 12h
          nodeClassRef: {group: karpenter.k8s.aws, kind: EC2NodeClass, name: default}
          requirements:
            - {key: karpenter.k8s.aws/instance-family, operator: In, values: [c6i, m6i, r6i]}
            - {key: karpenter.k8s.aws/instance-cpu, operator: In, values: ["2", "4", "8"]}
            - {key: karpenter.sh/capacity-type, operator: In, values: [spot, on-demand]}

  - apiVersion: karpenter.k8s.aws/v1
    kind: EC2NodeClass
    metadata: {name: default}
    spec:
      role: example-node
      amiSelectorTerms: [{alias: al2023@latest}]
      subnetSelectorTerms: [{tags: {karpenter.sh/discovery: example}}]
      securityGroupSelectorTerms: [{tags: {karpenter.sh/discovery: example}}]

  - apiVersion: apps/v1
    kind: Deployment
    metadata: {name: web}
    spec:
      replicas: 40
      selector: {matchLabels: {app: web}}
      template:
        metadata: {labels: {app: web}}
        spec:
          containers:
            - {name: web, image: example.com/web, resources: {requests: {cpu: "1", memory: 1Gi}}}

  - apiVersion: batch/v1
    kind: CronJob
    metadata: {name: report}
    spec:
      schedule: "*/20 * * * *"
      jobTemplate:
        spec:
          template:
            spec:
              restartPolicy: Never
              containers:
                - {name: report, image: example.com/report, resources: {requests: {cpu: "3", memory: 4Gi}}}
