# A healthy cluster that scales up and down. Run it with: karp simulate examples/quickstart.yaml
duration: 1h

timeline:
  - at: 10m
    scale: {object: deployment/web, replicas: 40}
  - at: 30m
    scale: {object: deployment/web, replicas: 4}

manifests:
  - apiVersion: karpenter.sh/v1
    kind: NodePool
    metadata: {name: general}
    spec:
      limits: {cpu: 200}
      disruption:
        consolidationPolicy: WhenEmptyOrUnderutilized
        consolidateAfter: 2m
      template:
        spec:
          nodeClassRef: {group: karpenter.k8s.aws, kind: EC2NodeClass, name: default}
          requirements:
            - {key: karpenter.k8s.aws/instance-category, operator: In, values: [c, m, r]}
            - {key: karpenter.k8s.aws/instance-generation, operator: Gt, values: ["4"]}
            - {key: karpenter.sh/capacity-type, operator: In, values: [on-demand]}
            - {key: kubernetes.io/arch, operator: In, values: [amd64]}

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
      replicas: 4
      selector: {matchLabels: {app: web}}
      template:
        metadata: {labels: {app: web}}
        spec:
          containers:
            - {name: web, image: example.com/web, resources: {requests: {cpu: 500m, memory: 1Gi}}}

  - apiVersion: policy/v1
    kind: PodDisruptionBudget
    metadata: {name: web}
    spec:
      maxUnavailable: 25%
      selector: {matchLabels: {app: web}}

  - apiVersion: apps/v1
    kind: DaemonSet
    metadata: {name: logs, namespace: kube-system}
    spec:
      selector: {matchLabels: {app: logs}}
      template:
        metadata: {labels: {app: logs}}
        spec:
          tolerations: [{operator: Exists}]
          containers:
            - {name: logs, image: example.com/logs, resources: {requests: {cpu: 100m, memory: 200Mi}}}
