# Two services, whose names begin alike, on a node each. web loses two replicas, and both nodes expire after midnight.
start: 2026-03-01T23:40:00Z
duration: 45m

timeline:
  - {at: 10m, scale: {object: deployment/web, by: -2}}

manifests:
  - ../../../../examples/incidents/manifests/node-class.yaml
  - apiVersion: karpenter.sh/v1
    kind: NodePool
    metadata: {name: general}
    spec:
      disruption: {consolidationPolicy: WhenEmpty, consolidateAfter: 5m}
      template:
        spec:
          expireAfter: 30m
          nodeClassRef: {group: karpenter.k8s.aws, kind: EC2NodeClass, name: default}
          requirements:
            - {key: node.kubernetes.io/instance-type, operator: In, values: [m6a.large, m6a.4xlarge]}
            - {key: karpenter.sh/capacity-type, operator: In, values: [on-demand]}
  - apiVersion: apps/v1
    kind: Deployment
    metadata: {name: web}
    spec:
      replicas: 62
      selector: {matchLabels: {app: web}}
      template:
        metadata: {labels: {app: web}}
        spec:
          nodeSelector: {node.kubernetes.io/instance-type: m6a.4xlarge}
          containers: [{name: main, image: example.com/web, resources: {requests: {cpu: 100m, memory: 400Mi}}}]
  - apiVersion: apps/v1
    kind: Deployment
    metadata: {name: web-2}
    spec:
      replicas: 3
      selector: {matchLabels: {app: web-2}}
      template:
        metadata: {labels: {app: web-2}}
        spec:
          nodeSelector: {node.kubernetes.io/instance-type: m6a.large}
          containers: [{name: main, image: example.com/web, resources: {requests: {cpu: 100m, memory: 400Mi}}}]
  - apiVersion: apps/v1
    kind: DaemonSet
    metadata: {name: agent}
    spec:
      selector: {matchLabels: {app: agent}}
      template:
        metadata: {labels: {app: agent}}
        spec:
          tolerations: [{operator: Exists}]
          containers: [{name: main, image: example.com/agent, resources: {requests: {cpu: 50m}}}]
