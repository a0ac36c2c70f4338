# Adds to limit-range.yaml a full node on which the daemon already runs.
- apiVersion: v1
  kind: Node
  metadata: {name: old, labels: {topology.kubernetes.io/zone: a}}
  status: {allocatable: {cpu: 1, memory: 32Gi}}

- apiVersion: v1
  kind: Pod
  metadata: {name: agent-old, labels: {app: agent}, ownerReferences: [{apiVersion: apps/v1, kind: DaemonSet, name: agent, uid: agent, controller: true}]}
  spec:
    nodeName: old
    affinity:
      nodeAffinity:
        requiredDuringSchedulingIgnoredDuringExecution:
          nodeSelectorTerms: [{matchFields: [{key: metadata.name, operator: In, values: [old]}]}]
    containers: [{name: main, image: example.com/app, resources: {requests: {cpu: 1}}}]
  status: {phase: Running}
