# The pool of budgets.yaml without the budget that always applies.
- apiVersion: karpenter.sh/v1
  kind: NodePool
  metadata: {name: default}
  spec:
    disruption:
      consolidateAfter: 0s
      budgets:
        - {nodes: "1", reasons: [Empty, Drifted], schedule: "0 7 * * *", duration: 20h}
        - {nodes: "0", reasons: [Underutilized], schedule: "0 7 * * *", duration: 20h}
    template:
      spec:
        nodeClassRef: {group: karpenter.k8s.aws, kind: EC2NodeClass, name: default}
        requirements:
          - {key: karpenter.sh/capacity-type, operator: In, values: [on-demand]}
          - {key: node.kubernetes.io/instance-type, operator: In, values: [s2]}
