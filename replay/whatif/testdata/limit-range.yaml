# The agent's second container requests nothing, and gets its namespace's default of 3 CPUs. Each node is the larger for it.
duration: 30m
manifests:
  - ../../../examples/incidents/manifests/node-class.yaml
  - apiVersion: karpenter.sh/v1
    kind: NodePool
    metadata: {name: general}
    spec:
      template:
        spec:
          nodeClassRef: {group: karpenter.k8s.aws, kind: EC2NodeClass, name: default}
          requirements:
            - {key: karpenter.k8s.aws/instance-family, operator: In, values: [m6a]}
            - {key: karpenter.sh/capacity-type, operator: In, values: [on-demand]}
  - apiVersion: v1
    kind: LimitRange
    metadata: {name: defaults, namespace: system}
    spec: {limits: [{type: Container, defaultRequest: {cpu: 3}}]}
  - apiVersion: apps/v1
    kind: DaemonSet
    metadata: {name: agent, namespace: system}
    spec:
      selector: {matchLabels: {app: agent}}
      template:
        metadata: {labels: {app: agent}}
        spec:
          containers:
            - {name: main, image: example.com/agent, resources: {requests: {cpu: 100m}}}
            - {name: helper, image: example.com/helper}
  - apiVersion: apps/v1
    kind: Deployment
    metadata: {name: web}
    spec:
      selector: {matchLabels: {app: web}}
      template:
        metadata: {labels: {app: web}}
        spec:
          containers: [{name: main, image: example.com/web, resources: {requests: {cpu: 1}}}]
