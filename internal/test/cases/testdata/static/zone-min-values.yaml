# A volume narrows a claim to one zone, fewer than the pool's minValues.
# https://github.com/kubernetes-sigs/karpenter/issues/2999
- apiVersion: karpenter.sh/v1
  kind: NodePool
  metadata: {name: default}
  spec:
    template:
      spec:
        nodeClassRef: {group: karpenter.k8s.aws, kind: EC2NodeClass, name: default}
        requirements:
          - {key: karpenter.sh/capacity-type, operator: In, values: [on-demand]}
          - {key: topology.kubernetes.io/zone, operator: In, values: [b, c], minValues: 2}

- apiVersion: v1
  kind: PersistentVolumeClaim
  metadata: {name: data}
  spec: {volumeName: data, accessModes: [ReadWriteOnce], resources: {requests: {storage: 1Gi}}}
  status: {phase: Bound}
- apiVersion: v1
  kind: PersistentVolume
  metadata: {name: data}
  spec:
    capacity: {storage: 1Gi}
    accessModes: [ReadWriteOnce]
    csi: {driver: ebs.csi.aws.com, volumeHandle: data}
    nodeAffinity: {required: {nodeSelectorTerms: [{matchExpressions: [{key: topology.kubernetes.io/zone, operator: In, values: [b]}]}]}}

- apiVersion: v1
  kind: Pod
  metadata: {name: db}
  spec:
    volumes:
      - {name: data, persistentVolumeClaim: {claimName: data}}
    containers: [{name: main, image: example.com/app, resources: {requests: {cpu: 1}}}]
