# A burst, rolling updates and a scale-down, with nothing wrong.
duration: 2h
catalog: ../catalog.yaml

world:
  boot: 60s
  bootJitter: 0s
  watchLag: 1s

timeline:
  - {at: 5m, scale: {object: deployment/web, replicas: 150}}
  - {at: 15m, every: 10m, times: 4, rollout: deployment/api}
  - {at: 20m, rollout: deployment/web}
  - {at: 1h, scale: {object: deployment/web, replicas: 5}}
  - {at: 70m, scale: {object: deployment/web, replicas: 60}}

manifests:
  - ../class.yaml
  - ../pool.yaml
  - apiVersion: apps/v1
    kind: Deployment
    metadata: {name: web}
    spec:
      replicas: 5
      selector: {matchLabels: {app: web}}
      template:
        metadata: {labels: {app: web}}
        spec:
          topologySpreadConstraints:
            - {topologyKey: topology.kubernetes.io/zone, maxSkew: 1, whenUnsatisfiable: DoNotSchedule, labelSelector: {matchLabels: {app: web}}}
          containers: [{name: main, image: example.com/app, resources: {requests: {cpu: 700m}}}]
  - apiVersion: apps/v1
    kind: Deployment
    metadata: {name: api}
    spec:
      replicas: 10
      selector: {matchLabels: {app: api}}
      template:
        metadata: {labels: {app: api}}
        spec:
          containers: [{name: main, image: example.com/app, resources: {requests: {cpu: 1500m}}}]
  - apiVersion: apps/v1
    kind: DaemonSet
    metadata: {name: agent}
    spec:
      selector: {matchLabels: {app: agent}}
      template:
        metadata: {labels: {app: agent}}
        spec:
          containers: [{name: main, image: example.com/app, resources: {requests: {cpu: 100m}}}]
