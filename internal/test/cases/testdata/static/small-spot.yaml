# Only small types are sold as spot. One large on-demand node would cost over three times as much.
# https://github.com/kubernetes-sigs/karpenter/issues/2117
- apiVersion: karpenter.sh/v1
  kind: NodePool
  metadata: {name: default}
  spec:
    template:
      spec:
        nodeClassRef: {group: karpenter.k8s.aws, kind: EC2NodeClass, name: default}
        requirements:
          - {key: karpenter.sh/capacity-type, operator: In, values: [spot, on-demand]}

- apiVersion: apps/v1
  kind: Deployment
  metadata: {name: web}
  spec:
    replicas: 16
    selector: {matchLabels: {app: web}}
    template:
      metadata: {labels: {app: web}}
      spec:
        containers: [{name: main, image: example.com/app, resources: {requests: {cpu: 1}}}]
