# A node with an attached volume is deleted.
duration: 20m
catalog: ../catalog.yaml

world:
  boot: 60s
  bootJitter: 0s

timeline:
  - {at: 10m, deleteClaims: {}}

manifests:
  - ../class.yaml
  - ../pool.yaml
  - apiVersion: storage.k8s.io/v1
    kind: StorageClass
    metadata: {name: disks}
    provisioner: ebs.csi.aws.com
    volumeBindingMode: WaitForFirstConsumer
  - apiVersion: apps/v1
    kind: StatefulSet
    metadata: {name: db}
    spec:
      replicas: 1
      selector: {matchLabels: {app: db}}
      volumeClaimTemplates:
        - metadata: {name: data}
          spec: {storageClassName: disks, accessModes: [ReadWriteOnce], resources: {requests: {storage: 1Gi}}}
      template:
        metadata: {labels: {app: db}}
        spec:
          containers: [{name: main, image: example.com/app, resources: {requests: {cpu: 1}}}]
