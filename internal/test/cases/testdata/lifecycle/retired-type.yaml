# The cluster has a node of a type that the cloud no longer offers.
duration: 2h
catalog: ../catalog.yaml

manifests:
  - ../class.yaml
  - ../pool.yaml
  - apiVersion: karpenter.sh/v1
    kind: NodeClaim
    metadata:
      name: old
      labels: &labels
        karpenter.sh/nodepool: default
        karpenter.sh/capacity-type: on-demand
        karpenter.sh/registered: "true"
        karpenter.sh/initialized: "true"
        node.kubernetes.io/instance-type: r2
        topology.kubernetes.io/zone: a
    spec:
      nodeClassRef: {group: karpenter.k8s.aws, kind: EC2NodeClass, name: default}
      requirements: []
    status: {providerID: "aws:///a/i-old"}
  - apiVersion: v1
    kind: Node
    metadata: {name: old, labels: *labels}
    spec: {providerID: "aws:///a/i-old"}
    status: {allocatable: {cpu: 2, memory: 8Gi}}
  - apiVersion: apps/v1
    kind: Deployment
    metadata: {name: web}
    spec:
      selector: {matchLabels: {app: web}}
      template:
        metadata: {labels: {app: web}}
        spec:
          containers: [{name: main, image: example.com/app, resources: {requests: {cpu: 1}}}]
