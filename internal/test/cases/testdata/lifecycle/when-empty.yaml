# Under WhenEmpty a node that is nearly empty stays, and an empty one goes after consolidateAfter.
duration: 1h
catalog: ../catalog.yaml

world:
  boot: 60s
  bootJitter: 0s

timeline:
  - {at: 5m, scale: {object: deployment/batch, replicas: 1}}
  - {at: 10m, delete: deployment/filler}
  - {at: 10m, delete: deployment/batch}

manifests:
  - ../class.yaml
  - apiVersion: karpenter.sh/v1
    kind: NodePool
    metadata: {name: default}
    spec:
      disruption: {consolidationPolicy: WhenEmpty, consolidateAfter: 5m}
      template:
        spec:
          nodeClassRef: {group: karpenter.k8s.aws, kind: EC2NodeClass, name: default}
          requirements:
            - {key: karpenter.sh/capacity-type, operator: In, values: [on-demand]}
  - apiVersion: apps/v1
    kind: Deployment
    metadata: {name: web}
    spec:
      replicas: 1
      selector: {matchLabels: {app: web}}
      template:
        metadata: {labels: {app: web}}
        spec:
          containers: [{name: main, image: example.com/app, resources: {requests: {cpu: 1}}}]
  - apiVersion: apps/v1
    kind: Deployment
    metadata: {name: filler}
    spec:
      replicas: 1
      selector: {matchLabels: {app: filler}}
      template:
        metadata: {labels: {app: filler}}
        spec:
          containers: [{name: main, image: example.com/app, resources: {requests: {cpu: 6}}}]
  - apiVersion: apps/v1
    kind: Deployment
    metadata: {name: batch}
    spec:
      replicas: 0
      selector: {matchLabels: {app: batch}}
      template:
        metadata: {labels: {app: batch}}
        spec:
          containers: [{name: main, image: example.com/app, resources: {requests: {cpu: 2}}}]
