# A small job and a large one each get a node with a GPU. The small one comes first, and fits on both.
duration: 10m
catalog:
  - {name: g4, onDemandUSD: 0.6, allocatable: {cpu: 4, memory: 16Gi, nvidia.com/gpu: 1}}
  - {name: g16, onDemandUSD: 1.2, allocatable: {cpu: 16, memory: 64Gi, nvidia.com/gpu: 1}}
manifests:
  - ../class.yaml
  - ../pool.yaml
  - apiVersion: batch/v1
    kind: Job
    metadata: {name: brief}
    spec:
      template:
        metadata: {annotations: {karpenter.sh/do-not-disrupt: "true"}}
        spec:
          restartPolicy: Never
          containers: [{name: main, image: example.com/app, resources: {requests: {cpu: 2}, limits: {nvidia.com/gpu: 1}}}]
  - apiVersion: batch/v1
    kind: Job
    metadata: {name: heavy}
    spec:
      template:
        metadata: {annotations: {karpenter.sh/do-not-disrupt: "true"}}
        spec:
          restartPolicy: Never
          containers: [{name: main, image: example.com/app, resources: {requests: {cpu: 12}, limits: {nvidia.com/gpu: 1}}}]
