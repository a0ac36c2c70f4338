# The node class's user data sets huge pages aside, so every node joins with 2Gi of them. A pod asks for 1Gi.
# Right: with a NodeOverlay that declares them, one node is launched and the pod runs.
# Without one, the refusal names the resource and says to declare it.
duration: 30m
settings: {NodeOverlay: true}
catalog:
  - {name: s4, onDemandUSD: 0.2, zones: [a, b, c], allocatable: {cpu: 4, memory: 16Gi}}
world:
  boot: 60s
  nodes: [{allocatable: {hugepages-2Mi: 2Gi}}]
manifests:
  - apiVersion: karpenter.sh/v1alpha1
    kind: NodeOverlay
    metadata: {name: hugepages}
    spec:
      requirements: [{key: karpenter.sh/nodepool, operator: In, values: [default]}]
      capacity: {hugepages-2Mi: 2Gi}
  - ../class.yaml
  - ../pool.yaml
  - apiVersion: apps/v1
    kind: Deployment
    metadata: {name: db}
    spec:
      replicas: 1
      selector: {matchLabels: {app: db}}
      template:
        metadata: {labels: {app: db}}
        spec:
          containers:
            - name: main
              image: example.com/app
              resources:
                requests: {cpu: "1", hugepages-2Mi: 1Gi, memory: 1Gi}
                limits: {hugepages-2Mi: 1Gi, memory: 1Gi}
