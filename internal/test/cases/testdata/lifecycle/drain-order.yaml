# A node with a pod of each tier is deleted. Each takes 20 seconds to stop.
duration: 20m
catalog: ../catalog.yaml

world:
  boot: 60s
  bootJitter: 0s
  pods: [{stopsIn: 20s}]

timeline:
  - {at: 10m, deleteClaims: {}}

manifests:
  - ../class.yaml
  - ../pool.yaml
  - apiVersion: apps/v1
    kind: Deployment
    metadata: {name: web}
    spec:
      replicas: 1
      selector: {matchLabels: {app: web}}
      template:
        metadata: {labels: {app: web}}
        spec:
          containers: [{name: main, image: example.com/app, resources: {requests: {cpu: 100m}}}]
  - apiVersion: apps/v1
    kind: DaemonSet
    metadata: {name: logs}
    spec:
      selector: {matchLabels: {app: logs}}
      template:
        metadata: {labels: {app: logs}}
        spec:
          containers: [{name: main, image: example.com/app, resources: {requests: {cpu: 100m}}}]
  - apiVersion: apps/v1
    kind: Deployment
    metadata: {name: dns}
    spec:
      replicas: 1
      selector: {matchLabels: {app: dns}}
      template:
        metadata: {labels: {app: dns}}
        spec:
          priorityClassName: system-cluster-critical
          containers: [{name: main, image: example.com/app, resources: {requests: {cpu: 100m}}}]
  - apiVersion: apps/v1
    kind: DaemonSet
    metadata: {name: network}
    spec:
      selector: {matchLabels: {app: network}}
      template:
        metadata: {labels: {app: network}}
        spec:
          priorityClassName: system-cluster-critical
          containers: [{name: main, image: example.com/app, resources: {requests: {cpu: 100m}}}]
