# By CPU these pods fit one node, but a node takes 27 volumes.
# https://github.com/kubernetes-sigs/karpenter/issues/2287
- apiVersion: storage.k8s.io/v1
  kind: StorageClass
  metadata: {name: disks}
  provisioner: ebs.csi.aws.com
  volumeBindingMode: WaitForFirstConsumer

- apiVersion: apps/v1
  kind: StatefulSet
  metadata: {name: db}
  spec:
    replicas: 100
    selector: {matchLabels: {app: db}}
    volumeClaimTemplates:
      - metadata: {name: data}
        spec: {storageClassName: disks, accessModes: [ReadWriteOnce], resources: {requests: {storage: 1Gi}}}
    template:
      metadata: {labels: {app: db}}
      spec:
        containers: [{name: main, image: example.com/app, resources: {requests: {cpu: 100m}}}]
