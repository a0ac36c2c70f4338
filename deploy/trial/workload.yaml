# A node class, a pool and a Deployment to scale, for `karp run --cloud simulated`. See docs/running.md.
apiVersion: karpenter.k8s.aws/v1
kind: EC2NodeClass
metadata:
  name: test
spec:
  role: example-node
  amiSelectorTerms: [{alias: al2023@latest}]
  subnetSelectorTerms: [{tags: {karpenter.sh/discovery: example}}]
  securityGroupSelectorTerms: [{tags: {karpenter.sh/discovery: example}}]
---
apiVersion: karpenter.sh/v1
kind: NodePool
metadata:
  name: test
spec:
  limits: {cpu: "1000"}
  disruption:
    consolidationPolicy: WhenEmptyOrUnderutilized
    consolidateAfter: 10s
    budgets: [{nodes: 100%}]
  template:
    spec:
      nodeClassRef: {group: karpenter.k8s.aws, kind: EC2NodeClass, name: test}
      # No container runs on these nodes, so other pods are kept off.
      taints: [{key: example.com/simulated, effect: NoSchedule}]
      requirements:
        - {key: karpenter.k8s.aws/instance-category, operator: In, values: [c, m, r]}
---
apiVersion: apps/v1
kind: Deployment
metadata:
  name: inflate
spec:
  replicas: 0
  selector:
    matchLabels: {app: inflate}
  template:
    metadata:
      labels: {app: inflate}
    spec:
      nodeSelector: {karpenter.sh/nodepool: test}
      tolerations: [{key: example.com/simulated, operator: Exists}]
      containers:
        - name: main
          image: example.com/inflate
          resources:
            requests: {cpu: "1", memory: 2Gi}
