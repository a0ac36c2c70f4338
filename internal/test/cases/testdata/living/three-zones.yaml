# Three nodes, one to a zone, are left with three small pods that any one of them could hold. Those then roll out.
# The price of an eviction is too high for a consolidation.
duration: 30m
catalog:
  - {name: s4, onDemandUSD: 0.2, zones: [a, b, c], allocatable: {cpu: 4, memory: 16Gi}}
settings: {eviction-price: "5"}
manifests:
  - ../class.yaml
  - ../pool.yaml
  - apiVersion: apps/v1
    kind: Deployment
    metadata: {name: filler}
    spec:
      replicas: 3
      selector: {matchLabels: {app: filler}}
      template:
        metadata: {labels: {app: filler}}
        spec:
          containers: [{name: main, image: example.com/app, resources: {requests: {cpu: 3}}}]
          topologySpreadConstraints:
            - {maxSkew: 1, topologyKey: topology.kubernetes.io/zone, whenUnsatisfiable: DoNotSchedule, labelSelector: {matchLabels: {app: filler}}}
  - apiVersion: apps/v1
    kind: Deployment
    metadata: {name: web}
    spec:
      replicas: 0
      selector: {matchLabels: {app: web}}
      template:
        metadata: {labels: {app: web}}
        spec:
          containers: [{name: main, image: example.com/app, resources: {requests: {cpu: 200m}}}]
timeline:
  - {at: 5m, scale: {object: deployment/web, replicas: 3}}
  - {at: 6m, scale: {object: deployment/filler, replicas: 0}}
  - {at: 20m, rollout: deployment/web}
