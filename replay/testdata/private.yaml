# Every name here holds the word "secret", and every kind of placement rule has something to decide.
duration: 40m
settings: {reservation-taint: true}

world:
  nodes:
    - {pool: zz-secret, first: 1, taint: {key: secret.example.com/agent, value: secret-a, after: 30s, for: 1m, by: secret-controller}}
  cloud:
    shortages: [{instanceType: c6a.large, until: 5m}]

timeline:
  - {at: 8m, scale: {object: deployment/secret-ns/secret-web, replicas: 9}}
  - {at: 12m, interrupt: {pool: aa-secret, first: 1, notice: maintenance}}
  - {at: 16m, restart: {}}
  - {at: 20m, scale: {object: deployment/secret-ns/secret-web, replicas: 2}}
  - {at: 25m, newImage: true}

manifests:
  - apiVersion: karpenter.k8s.aws/v1
    kind: EC2NodeClass
    metadata: {name: secret-class}
    spec:
      role: secret-role
      amiSelectorTerms: [{alias: al2023@latest}]
      subnetSelectorTerms: [{tags: {secret: secret}}]
      securityGroupSelectorTerms: [{tags: {secret: secret}}]

  # The two pools weigh the same, so their names decide. The one that wins is seen first.
  - apiVersion: karpenter.sh/v1
    kind: NodePool
    metadata: {name: zz-secret}
    spec:
      template:
        metadata: {labels: {secret-team: secret-ops, a-secret: secret, z.secret/account: "123456789012"}}
        spec:
          nodeClassRef: {group: karpenter.k8s.aws, kind: EC2NodeClass, name: secret-class}
          requirements:
            - {key: karpenter.k8s.aws/instance-family, operator: In, values: [c6a, m6a]}
            - {key: karpenter.sh/capacity-type, operator: In, values: [on-demand]}
            - {key: label.secret/tier, operator: Gt, values: ["100000"]}
  - apiVersion: karpenter.sh/v1
    kind: NodePool
    metadata: {name: aa-secret}
    spec:
      template:
        spec:
          nodeClassRef: {group: karpenter.k8s.aws, kind: EC2NodeClass, name: secret-class}
          taints: [{key: secret-taint, value: secret-db, effect: NoSchedule}]
          startupTaints: [{key: secret.example.com/starting, effect: NoSchedule}]
          requirements:
            - {key: karpenter.k8s.aws/instance-family, operator: In, values: [r6a]}
            - {key: karpenter.sh/capacity-type, operator: In, values: [on-demand]}
            - {key: secret-rack, operator: In, values: [secret-rack-2, secret-rack-1]}

  - {apiVersion: v1, kind: Namespace, metadata: {name: secret-ns, labels: {secret-owner: secret-team}}}
  - {apiVersion: storage.k8s.io/v1, kind: StorageClass, metadata: {name: secret-disks}, provisioner: ebs.csi.aws.com, volumeBindingMode: WaitForFirstConsumer}
  - apiVersion: policy/v1
    kind: PodDisruptionBudget
    metadata: {name: secret-pdb, namespace: secret-ns}
    spec: {maxUnavailable: 1, selector: {matchLabels: {secret-app: secret-db}}}

  - apiVersion: apps/v1
    kind: DaemonSet
    metadata: {name: secret-agent, namespace: secret-ns}
    spec:
      selector: {matchLabels: {secret-app: secret-agent}}
      template:
        metadata: {labels: {secret-app: secret-agent}}
        spec:
          tolerations: [{operator: Exists}]
          containers:
            - {name: secret, image: secret, ports: [{containerPort: 9100, hostPort: 9100, hostIP: 192.0.2.77}], resources: {requests: {cpu: 50m}}}

  - apiVersion: apps/v1
    kind: Deployment
    metadata: {name: secret-web, namespace: secret-ns}
    spec:
      replicas: 3
      selector: {matchLabels: {secret-app: secret-web}}
      template:
        metadata: {labels: {secret-app: secret-web}}
        spec:
          tolerations: [{key: secret-taint, operator: Exists}]
          topologySpreadConstraints:
            - {topologyKey: topology.kubernetes.io/zone, maxSkew: 1, whenUnsatisfiable: DoNotSchedule, labelSelector: {matchLabels: {secret-app: secret-web}}}
          affinity:
            nodeAffinity:
              preferredDuringSchedulingIgnoredDuringExecution:
                - {weight: 1, preference: {matchExpressions: [{key: secret-wish, operator: In, values: [secret-x, secret-y]}]}}
          containers: [{name: secret, image: secret, resources: {requests: {cpu: "1", memory: 1Gi}}}]

  - apiVersion: apps/v1
    kind: StatefulSet
    metadata: {name: secret-db, namespace: secret-ns}
    spec:
      replicas: 2
      serviceName: secret-db
      selector: {matchLabels: {secret-app: secret-db}}
      volumeClaimTemplates:
        - metadata: {name: secret-data}
          spec: {storageClassName: secret-disks, accessModes: [ReadWriteOnce], resources: {requests: {storage: 1Gi}}}
      template:
        metadata: {labels: {secret-app: secret-db}}
        spec:
          nodeSelector: {secret-rack: secret-rack-1}
          tolerations: [{key: secret-taint, value: secret-db, effect: NoSchedule}]
          affinity:
            podAntiAffinity:
              requiredDuringSchedulingIgnoredDuringExecution:
                - {topologyKey: kubernetes.io/hostname, labelSelector: {matchLabels: {secret-app: secret-db}}}
          containers: [{name: secret, image: secret, resources: {requests: {cpu: "1", memory: 8Gi}}}]

  # None of these can be placed, each for a reason that has names in it.
  - apiVersion: v1
    kind: Pod
    metadata: {name: secret-port, namespace: secret-ns}
    spec: {containers: [{name: secret, image: secret, ports: [{containerPort: 9100, hostPort: 9100, hostIP: 192.0.2.77}]}]}
  - apiVersion: v1
    kind: Pod
    metadata: {name: secret-device, namespace: secret-ns}
    spec: {containers: [{name: secret, image: secret, resources: {limits: {secret.example.com/device: 1}}}]}
  - apiVersion: v1
    kind: Pod
    metadata: {name: secret-volume, namespace: secret-ns}
    spec: {containers: [{name: secret, image: secret}], volumes: [{name: secret, persistentVolumeClaim: {claimName: secret-missing}}]}
  - apiVersion: v1
    kind: Pod
    metadata: {name: secret-picky, namespace: secret-ns}
    spec: {nodeSelector: {z-secret: secret-z, b-secret: secret-b, kubernetes.io/arch: amd64}, containers: [{name: secret, image: secret}]}
