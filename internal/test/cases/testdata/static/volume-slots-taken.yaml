# Three roomy nodes have no volume slot left.
# https://github.com/aws/karpenter-provider-aws/issues/3647
- apiVersion: storage.k8s.io/v1
  kind: StorageClass
  metadata: {name: disks}
  provisioner: ebs.csi.aws.com
  volumeBindingMode: WaitForFirstConsumer

- apiVersion: apps/v1
  kind: StatefulSet
  metadata: {name: db}
  spec:
    replicas: 5
    selector: {matchLabels: {app: db}}
    volumeClaimTemplates:
      - metadata: {name: data}
        spec: {storageClassName: disks, accessModes: [ReadWriteOnce], resources: {requests: {storage: 1Gi}}}
    template:
      metadata: {labels: {app: db}}
      spec:
        containers: [{name: main, image: example.com/app, resources: {requests: {cpu: 100m}}}]

- apiVersion: v1
  kind: Node
  metadata: {name: in-a, labels: {topology.kubernetes.io/zone: a}}
  status: {allocatable: {cpu: 8, memory: 32Gi}}

- apiVersion: storage.k8s.io/v1
  kind: CSINode
  metadata: {name: in-a}
  spec: {drivers: [{name: ebs.csi.aws.com, nodeID: in-a, allocatable: {count: 5}}]}

- apiVersion: v1
  kind: Pod
  metadata: {name: store-a}
  spec:
    nodeName: in-a
    volumes:
      - {name: a0, persistentVolumeClaim: {claimName: a0}}
      - {name: a1, persistentVolumeClaim: {claimName: a1}}
      - {name: a2, persistentVolumeClaim: {claimName: a2}}
      - {name: a3, persistentVolumeClaim: {claimName: a3}}
      - {name: a4, persistentVolumeClaim: {claimName: a4}}
    containers: [{name: main, image: example.com/app, resources: {requests: {cpu: 100m}}}]
  status: {phase: Running}

- apiVersion: v1
  kind: Node
  metadata: {name: in-b, labels: {topology.kubernetes.io/zone: b}}
  status: {allocatable: {cpu: 8, memory: 32Gi}}

- apiVersion: storage.k8s.io/v1
  kind: CSINode
  metadata: {name: in-b}
  spec: {drivers: [{name: ebs.csi.aws.com, nodeID: in-b, allocatable: {count: 5}}]}

- apiVersion: v1
  kind: Pod
  metadata: {name: store-b}
  spec:
    nodeName: in-b
    volumes:
      - {name: b0, persistentVolumeClaim: {claimName: b0}}
      - {name: b1, persistentVolumeClaim: {claimName: b1}}
      - {name: b2, persistentVolumeClaim: {claimName: b2}}
      - {name: b3, persistentVolumeClaim: {claimName: b3}}
      - {name: b4, persistentVolumeClaim: {claimName: b4}}
    containers: [{name: main, image: example.com/app, resources: {requests: {cpu: 100m}}}]
  status: {phase: Running}

- apiVersion: v1
  kind: Node
  metadata: {name: in-c, labels: {topology.kubernetes.io/zone: c}}
  status: {allocatable: {cpu: 8, memory: 32Gi}}

- apiVersion: storage.k8s.io/v1
  kind: CSINode
  metadata: {name: in-c}
  spec: {drivers: [{name: ebs.csi.aws.com, nodeID: in-c, allocatable: {count: 5}}]}

- apiVersion: v1
  kind: Pod
  metadata: {name: store-c}
  spec:
    nodeName: in-c
    volumes:
      - {name: c0, persistentVolumeClaim: {claimName: c0}}
      - {name: c1, persistentVolumeClaim: {claimName: c1}}
      - {name: c2, persistentVolumeClaim: {claimName: c2}}
      - {name: c3, persistentVolumeClaim: {claimName: c3}}
      - {name: c4, persistentVolumeClaim: {claimName: c4}}
    containers: [{name: main, image: example.com/app, resources: {requests: {cpu: 100m}}}]
  status: {phase: Running}

- apiVersion: v1
  kind: PersistentVolumeClaim
  metadata: {name: a0}
  spec: {volumeName: a0, accessModes: [ReadWriteOnce], resources: {requests: {storage: 1Gi}}}
  status: {phase: Bound}
- apiVersion: v1
  kind: PersistentVolume
  metadata: {name: a0}
  spec:
    capacity: {storage: 1Gi}
    accessModes: [ReadWriteOnce]
    csi: {driver: ebs.csi.aws.com, volumeHandle: a0}

- apiVersion: v1
  kind: PersistentVolumeClaim
  metadata: {name: a1}
  spec: {volumeName: a1, accessModes: [ReadWriteOnce], resources: {requests: {storage: 1Gi}}}
  status: {phase: Bound}
- apiVersion: v1
  kind: PersistentVolume
  metadata: {name: a1}
  spec:
    capacity: {storage: 1Gi}
    accessModes: [ReadWriteOnce]
    csi: {driver: ebs.csi.aws.com, volumeHandle: a1}

- apiVersion: v1
  kind: PersistentVolumeClaim
  metadata: {name: a2}
  spec: {volumeName: a2, accessModes: [ReadWriteOnce], resources: {requests: {storage: 1Gi}}}
  status: {phase: Bound}
- apiVersion: v1
  kind: PersistentVolume
  metadata: {name: a2}
  spec:
    capacity: {storage: 1Gi}
    accessModes: [ReadWriteOnce]
    csi: {driver: ebs.csi.aws.com, volumeHandle: a2}

- apiVersion: v1
  kind: PersistentVolumeClaim
  metadata: {name: a3}
  spec: {volumeName: a3, accessModes: [ReadWriteOnce], resources: {requests: {storage: 1Gi}}}
  status: {phase: Bound}
- apiVersion: v1
  kind: PersistentVolume
  metadata: {name: a3}
  spec:
    capacity: {storage: 1Gi}
    accessModes: [ReadWriteOnce]
    csi: {driver: ebs.csi.aws.com, volumeHandle: a3}

- apiVersion: v1
  kind: PersistentVolumeClaim
  metadata: {name: a4}
  spec: {volumeName: a4, accessModes: [ReadWriteOnce], resources: {requests: {storage: 1Gi}}}
  status: {phase: Bound}
- apiVersion: v1
  kind: PersistentVolume
  metadata: {name: a4}
  spec:
    capacity: {storage: 1Gi}
    accessModes: [ReadWriteOnce]
    csi: {driver: ebs.csi.aws.com, volumeHandle: a4}

- apiVersion: v1
  kind: PersistentVolumeClaim
  metadata: {name: b0}
  spec: {volumeName: b0, accessModes: [ReadWriteOnce], resources: {requests: {storage: 1Gi}}}
  status: {phase: Bound}
- apiVersion: v1
  kind: PersistentVolume
  metadata: {name: b0}
  spec:
    capacity: {storage: 1Gi}
    accessModes: [ReadWriteOnce]
    csi: {driver: ebs.csi.aws.com, volumeHandle: b0}

- apiVersion: v1
  kind: PersistentVolumeClaim
  metadata: {name: b1}
  spec: {volumeName: b1, accessModes: [ReadWriteOnce], resources: {requests: {storage: 1Gi}}}
  status: {phase: Bound}
- apiVersion: v1
  kind: PersistentVolume
  metadata: {name: b1}
  spec:
    capacity: {storage: 1Gi}
    accessModes: [ReadWriteOnce]
    csi: {driver: ebs.csi.aws.com, volumeHandle: b1}

- apiVersion: v1
  kind: PersistentVolumeClaim
  metadata: {name: b2}
  spec: {volumeName: b2, accessModes: [ReadWriteOnce], resources: {requests: {storage: 1Gi}}}
  status: {phase: Bound}
- apiVersion: v1
  kind: PersistentVolume
  metadata: {name: b2}
  spec:
    capacity: {storage: 1Gi}
    accessModes: [ReadWriteOnce]
    csi: {driver: ebs.csi.aws.com, volumeHandle: b2}

- apiVersion: v1
  kind: PersistentVolumeClaim
  metadata: {name: b3}
  spec: {volumeName: b3, accessModes: [ReadWriteOnce], resources: {requests: {storage: 1Gi}}}
  status: {phase: Bound}
- apiVersion: v1
  kind: PersistentVolume
  metadata: {name: b3}
  spec:
    capacity: {storage: 1Gi}
    accessModes: [ReadWriteOnce]
    csi: {driver: ebs.csi.aws.com, volumeHandle: b3}

- apiVersion: v1
  kind: PersistentVolumeClaim
  metadata: {name: b4}
  spec: {volumeName: b4, accessModes: [ReadWriteOnce], resources: {requests: {storage: 1Gi}}}
  status: {phase: Bound}
- apiVersion: v1
  kind: PersistentVolume
  metadata: {name: b4}
  spec:
    capacity: {storage: 1Gi}
    accessModes: [ReadWriteOnce]
    csi: {driver: ebs.csi.aws.com, volumeHandle: b4}

- apiVersion: v1
  kind: PersistentVolumeClaim
  metadata: {name: c0}
  spec: {volumeName: c0, accessModes: [ReadWriteOnce], resources: {requests: {storage: 1Gi}}}
  status: {phase: Bound}
- apiVersion: v1
  kind: PersistentVolume
  metadata: {name: c0}
  spec:
    capacity: {storage: 1Gi}
    accessModes: [ReadWriteOnce]
    csi: {driver: ebs.csi.aws.com, volumeHandle: c0}

- apiVersion: v1
  kind: PersistentVolumeClaim
  metadata: {name: c1}
  spec: {volumeName: c1, accessModes: [ReadWriteOnce], resources: {requests: {storage: 1Gi}}}
  status: {phase: Bound}
- apiVersion: v1
  kind: PersistentVolume
  metadata: {name: c1}
  spec:
    capacity: {storage: 1Gi}
    accessModes: [ReadWriteOnce]
    csi: {driver: ebs.csi.aws.com, volumeHandle: c1}

- apiVersion: v1
  kind: PersistentVolumeClaim
  metadata: {name: c2}
  spec: {volumeName: c2, accessModes: [ReadWriteOnce], resources: {requests: {storage: 1Gi}}}
  status: {phase: Bound}
- apiVersion: v1
  kind: PersistentVolume
  metadata: {name: c2}
  spec:
    capacity: {storage: 1Gi}
    accessModes: [ReadWriteOnce]
    csi: {driver: ebs.csi.aws.com, volumeHandle: c2}

- apiVersion: v1
  kind: PersistentVolumeClaim
  metadata: {name: c3}
  spec: {volumeName: c3, accessModes: [ReadWriteOnce], resources: {requests: {storage: 1Gi}}}
  status: {phase: Bound}
- apiVersion: v1
  kind: PersistentVolume
  metadata: {name: c3}
  spec:
    capacity: {storage: 1Gi}
    accessModes: [ReadWriteOnce]
    csi: {driver: ebs.csi.aws.com, volumeHandle: c3}

- apiVersion: v1
  kind: PersistentVolumeClaim
  metadata: {name: c4}
  spec: {volumeName: c4, accessModes: [ReadWriteOnce], resources: {requests: {storage: 1Gi}}}
  status: {phase: Bound}
- apiVersion: v1
  kind: PersistentVolume
  metadata: {name: c4}
  spec:
    capacity: {storage: 1Gi}
    accessModes: [ReadWriteOnce]
    csi: {driver: ebs.csi.aws.com, volumeHandle: c4}
