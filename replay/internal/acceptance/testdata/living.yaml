# Four hours in which twelve services rise and fall by a replica at a time, and some are rolled out. Nothing is wrong.
duration: 4h
catalog: catalog.yaml
world: {pods: [{name: svc, readyAfter: 20s, stopsIn: 10s}]}
timeline:
  - {at: 56m, rollout: deployment/svc-b}
  - {at: 15m, every: 7m, times: 12, scale: {object: deployment/svc-f, by: 1}}
  - {at: 135m, every: 7m, times: 12, scale: {object: deployment/svc-f, by: -1}}
  - {at: 93m, rollout: deployment/svc-f}
  - {at: 15m, every: 12m, times: 7, scale: {object: deployment/svc-g, by: 1}}
  - {at: 123m, every: 12m, times: 7, scale: {object: deployment/svc-g, by: -1}}
  - {at: 17m, every: 7m, times: 12, scale: {object: deployment/svc-h, by: 1}}
  - {at: 118m, every: 7m, times: 12, scale: {object: deployment/svc-h, by: -1}}
  - {at: 6m, every: 8m, times: 11, scale: {object: deployment/svc-i, by: 1}}
  - {at: 120m, every: 8m, times: 11, scale: {object: deployment/svc-i, by: -1}}
  - {at: 20m, every: 12m, times: 7, scale: {object: deployment/svc-j, by: 1}}
  - {at: 110m, every: 12m, times: 7, scale: {object: deployment/svc-j, by: -1}}
  - {at: 137m, rollout: deployment/svc-j}
  - {at: 3m, every: 9m, times: 10, scale: {object: deployment/svc-k, by: 1}}
  - {at: 126m, every: 9m, times: 10, scale: {object: deployment/svc-k, by: -1}}
  - {at: 20m, every: 9m, times: 10, scale: {object: deployment/svc-l, by: 1}}
  - {at: 117m, every: 9m, times: 10, scale: {object: deployment/svc-l, by: -1}}
manifests:
  - ../../../../internal/test/cases/testdata/class.yaml
  - {apiVersion: karpenter.sh/v1, kind: NodePool, metadata: {name: main}, spec: {disruption: {consolidateAfter: 1m}, template: {spec: {nodeClassRef: {group: karpenter.k8s.aws, kind: EC2NodeClass, name: default}, requirements: [{key: karpenter.k8s.aws/instance-category, operator: In, values: [c, m, r]}, {key: karpenter.sh/capacity-type, operator: In, values: [on-demand]}]}}}}
  - {apiVersion: apps/v1, kind: Deployment, metadata: {name: svc-a}, spec: {replicas: 1, selector: {matchLabels: {app: svc-a}}, template: {metadata: {labels: {app: svc-a}}, spec: {containers: [{name: c, image: x, resources: {requests: {cpu: 500m, memory: 1000Mi}}}]}}}}
  - {apiVersion: apps/v1, kind: Deployment, metadata: {name: svc-b}, spec: {replicas: 1, selector: {matchLabels: {app: svc-b}}, template: {metadata: {labels: {app: svc-b}}, spec: {containers: [{name: c, image: x, resources: {requests: {cpu: 2000m, memory: 4000Mi}}}]}}}}
  - {apiVersion: apps/v1, kind: Deployment, metadata: {name: svc-c}, spec: {replicas: 1, selector: {matchLabels: {app: svc-c}}, template: {metadata: {labels: {app: svc-c}}, spec: {containers: [{name: c, image: x, resources: {requests: {cpu: 500m, memory: 1000Mi}}}]}}}}
  - {apiVersion: apps/v1, kind: Deployment, metadata: {name: svc-d}, spec: {replicas: 2, selector: {matchLabels: {app: svc-d}}, template: {metadata: {labels: {app: svc-d}}, spec: {affinity: {podAntiAffinity: {requiredDuringSchedulingIgnoredDuringExecution: [{topologyKey: kubernetes.io/hostname, labelSelector: {matchLabels: {app: svc-d}}}]}}, containers: [{name: c, image: x, resources: {requests: {cpu: 250m, memory: 500Mi}}}]}}}}
  - {apiVersion: policy/v1, kind: PodDisruptionBudget, metadata: {name: svc-d}, spec: {maxUnavailable: 25%, selector: {matchLabels: {app: svc-d}}}}
  - {apiVersion: apps/v1, kind: Deployment, metadata: {name: svc-e}, spec: {replicas: 2, selector: {matchLabels: {app: svc-e}}, template: {metadata: {labels: {app: svc-e}}, spec: {affinity: {podAntiAffinity: {requiredDuringSchedulingIgnoredDuringExecution: [{topologyKey: kubernetes.io/hostname, labelSelector: {matchLabels: {app: svc-e}}}]}}, containers: [{name: c, image: x, resources: {requests: {cpu: 1000m, memory: 2000Mi}}}]}}}}
  - {apiVersion: apps/v1, kind: Deployment, metadata: {name: svc-f}, spec: {replicas: 6, selector: {matchLabels: {app: svc-f}}, template: {metadata: {labels: {app: svc-f}}, spec: {containers: [{name: c, image: x, resources: {requests: {cpu: 1000m, memory: 2000Mi}}}]}}}}
  - {apiVersion: apps/v1, kind: Deployment, metadata: {name: svc-g}, spec: {replicas: 3, selector: {matchLabels: {app: svc-g}}, template: {metadata: {labels: {app: svc-g}}, spec: {containers: [{name: c, image: x, resources: {requests: {cpu: 1000m, memory: 2000Mi}}}]}}}}
  - {apiVersion: policy/v1, kind: PodDisruptionBudget, metadata: {name: svc-g}, spec: {maxUnavailable: 25%, selector: {matchLabels: {app: svc-g}}}}
  - {apiVersion: apps/v1, kind: Deployment, metadata: {name: svc-h}, spec: {replicas: 7, selector: {matchLabels: {app: svc-h}}, template: {metadata: {labels: {app: svc-h}}, spec: {containers: [{name: c, image: x, resources: {requests: {cpu: 250m, memory: 500Mi}}}]}}}}
  - {apiVersion: apps/v1, kind: Deployment, metadata: {name: svc-i}, spec: {replicas: 8, selector: {matchLabels: {app: svc-i}}, template: {metadata: {labels: {app: svc-i}}, spec: {containers: [{name: c, image: x, resources: {requests: {cpu: 500m, memory: 1000Mi}}}]}}}}
  - {apiVersion: apps/v1, kind: Deployment, metadata: {name: svc-j}, spec: {replicas: 3, selector: {matchLabels: {app: svc-j}}, template: {metadata: {labels: {app: svc-j}}, spec: {containers: [{name: c, image: x, resources: {requests: {cpu: 250m, memory: 500Mi}}}]}}}}
  - {apiVersion: policy/v1, kind: PodDisruptionBudget, metadata: {name: svc-j}, spec: {maxUnavailable: 25%, selector: {matchLabels: {app: svc-j}}}}
  - {apiVersion: apps/v1, kind: Deployment, metadata: {name: svc-k}, spec: {replicas: 8, selector: {matchLabels: {app: svc-k}}, template: {metadata: {labels: {app: svc-k}}, spec: {containers: [{name: c, image: x, resources: {requests: {cpu: 500m, memory: 1000Mi}}}]}}}}
  - {apiVersion: apps/v1, kind: Deployment, metadata: {name: svc-l}, spec: {replicas: 4, selector: {matchLabels: {app: svc-l}}, template: {metadata: {labels: {app: svc-l}}, spec: {containers: [{name: c, image: x, resources: {requests: {cpu: 1000m, memory: 2000Mi}}}]}}}}
