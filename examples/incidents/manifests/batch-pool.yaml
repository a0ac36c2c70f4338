# The pool and class of the three churn scenarios, in the v1beta1 form in which they were reported.
apiVersion: karpenter.sh/v1beta1
kind: NodePool
metadata:
  name: batch
spec:
  limits: {cpu: "30000", memory: 90000Gi}
  template:
    metadata:
      labels: {team: ops}
    spec:
      nodeClassRef: {apiVersion: karpenter.sh/v1beta1, kind: EC2NodeClass, name: batch}
      requirements:
        - key: node.kubernetes.io/instance-type
          operator: In
          values: [
              "t3.large", "t3a.large", "t4g.large",
              "m5.large", "m5a.large",
            ]
        - {key: karpenter.sh/capacity-type, operator: In, values: [on-demand, spot]}
        - {key: karpenter.k8s.aws/instance-generation, operator: Gt, values: ["2"]}
        - {key: kubernetes.io/arch, operator: In, values: [amd64]}
        - {key: kubernetes.io/os, operator: In, values: [linux]}
---
apiVersion: karpenter.k8s.aws/v1beta1
kind: EC2NodeClass
metadata:
  name: batch
spec:
  amiFamily: AL2
  role: example-node
  blockDeviceMappings:
    - deviceName: /dev/xvda
      ebs: {volumeSize: 50Gi, volumeType: gp3, deleteOnTermination: true}
  subnetSelectorTerms:
    - tags: {karpenter.sh/discovery: example}
  securityGroupSelectorTerms:
    - tags: {karpenter.sh/discovery: example}
