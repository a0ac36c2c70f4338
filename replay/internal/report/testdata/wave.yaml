# The cloud takes back all of 120 nodes at once.
duration: 12m

timeline:
  - {at: 5m, interrupt: {capacityType: spot}}

manifests:
  - ../../../../examples/incidents/manifests/node-class.yaml
  - apiVersion: karpenter.sh/v1
    kind: NodePool
    metadata: {name: general}
    spec:
      template:
        spec:
          nodeClassRef: {group: karpenter.k8s.aws, kind: EC2NodeClass, name: default}
          requirements:
            - {key: node.kubernetes.io/instance-type, operator: In, values: [m6a.large]}
            - {key: karpenter.sh/capacity-type, operator: In, values: [spot, on-demand]}
  - apiVersion: apps/v1
    kind: Deployment
    metadata: {name: web}
    spec:
      replicas: 120
      selector: {matchLabels: {app: web}}
      template:
        metadata: {labels: {app: web}}
        spec:
          containers: [{name: main, image: example.com/web, resources: {requests: {cpu: 1500m}}}]
