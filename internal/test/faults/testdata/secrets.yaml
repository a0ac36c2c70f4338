# Secrets in every place that karp reads or passes on. Each value says where it was planted.
duration: 30m

timeline:
  # A misspelled key is dropped, but its value stays in the annotation that karp reads to warn of it.
  - at: 5m
    validate: false
    apply:
      - apiVersion: karpenter.k8s.aws/v1
        kind: EC2NodeClass
        metadata: {name: default}
        spec:
          role: node
          amiSelectorTerms: [{alias: al2023@latest}]
          subnetSelectorTerms: [{tags: {a: b}}]
          securityGroupSelectorTerms: [{tags: {a: b}}]
          userData: "#!/bin/sh\necho hunter2-changed-user-data"
          user_data: hunter2-dropped-key
  - {at: 20m, restart: {}}

world:
  pods: [{name: job, runFor: 10s, exitCode: 1}]

catalog: [{name: s2, onDemandUSD: 0.1, allocatable: {cpu: "2", memory: 8Gi}}]

manifests:
  - apiVersion: karpenter.k8s.aws/v1
    kind: EC2NodeClass
    metadata: {name: default, annotations: {note: hunter2-class-annotation}}
    spec:
      role: node
      amiSelectorTerms: [{alias: al2023@latest}]
      subnetSelectorTerms: [{tags: {a: b}}]
      securityGroupSelectorTerms: [{tags: {a: b}}]
      userData: "#!/bin/sh\necho hunter2-user-data"

  - apiVersion: karpenter.sh/v1
    kind: NodePool
    metadata: {name: well-known, annotations: {note: hunter2-pool-annotation}}
    spec:
      template:
        metadata: {annotations: {note: hunter2-node-annotation}}
        spec:
          nodeClassRef: {group: karpenter.k8s.aws, kind: EC2NodeClass, name: default}
          requirements: [{key: karpenter.sh/capacity-type, operator: In, values: [on-demand]}]

  - {apiVersion: v1, kind: Namespace, metadata: {name: default, annotations: {note: hunter2-namespace-annotation}}}

  - apiVersion: apps/v1
    kind: Deployment
    metadata: {name: web, annotations: {note: hunter2-deployment-annotation}}
    spec:
      replicas: 2
      selector: {matchLabels: {app: web}}
      template:
        metadata:
          labels: {app: web}
          annotations:
            note: hunter2-pod-annotation
            kubectl.kubernetes.io/last-applied-configuration: '{"env": "hunter2-last-applied"}'
        spec:
          initContainers:
            - {name: init, image: x, command: [hunter2-init-command], env: [{name: TOKEN, value: hunter2-init-environment}]}
          containers:
            - name: main
              image: x
              command: [hunter2-command]
              args: [hunter2-argument]
              env: [{name: TOKEN, value: hunter2-environment}]
              lifecycle: {preStop: {exec: {command: [hunter2-hook]}}}
              readinessProbe: {httpGet: {port: 80, httpHeaders: [{name: Authorization, value: hunter2-probe}]}}
              resources: {requests: {cpu: 500m}}

  - apiVersion: apps/v1
    kind: DaemonSet
    metadata: {name: agent, annotations: {note: hunter2-daemon-set-annotation}}
    spec:
      selector: {matchLabels: {app: agent}}
      template:
        metadata: {labels: {app: agent}, annotations: {note: hunter2-daemon-annotation}}
        spec:
          containers: [{name: main, image: x, command: [hunter2-daemon-command], env: [{name: TOKEN, value: hunter2-daemon-environment}]}]

  - apiVersion: v1
    kind: Pod
    metadata: {name: job}
    spec:
      restartPolicy: Never
      containers: [{name: main, image: x, command: [hunter2-failing-command], resources: {requests: {cpu: 100m}}}]

  - apiVersion: v1
    kind: Pod
    metadata: {name: too-large, annotations: {note: hunter2-refused-annotation}}
    spec:
      containers: [{name: main, image: x, env: [{name: TOKEN, value: hunter2-refused-environment}], resources: {requests: {cpu: 64}}}]
