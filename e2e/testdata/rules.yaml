# Pools: numeric bounds, minValues, a custom label with a taint, and GPUs.
apiVersion: karpenter.sh/v1
kind: NodePool
metadata: {name: default}
spec:
  disruption: {consolidateAfter: Never}
  template:
    spec:
      nodeClassRef: {group: karpenter.k8s.aws, kind: EC2NodeClass, name: default}
      requirements:
        - {key: karpenter.sh/capacity-type, operator: In, values: [spot, on-demand]}
        - {key: karpenter.k8s.aws/instance-category, operator: In, values: [c, m, r]}
        - {key: karpenter.k8s.aws/instance-generation, operator: Gte, values: ["5"]}
        - {key: karpenter.k8s.aws/instance-cpu, operator: Lte, values: ["16"]}
        - {key: karpenter.k8s.aws/instance-family, operator: Exists, minValues: 2}
---
apiVersion: karpenter.sh/v1
kind: NodePool
metadata: {name: dedicated}
spec:
  disruption: {consolidateAfter: Never}
  template:
    spec:
      nodeClassRef: {group: karpenter.k8s.aws, kind: EC2NodeClass, name: default}
      taints: [{key: example.com/dedicated, effect: NoSchedule}]
      requirements:
        - {key: karpenter.sh/capacity-type, operator: In, values: [on-demand]}
        - {key: example.com/team, operator: In, values: [red, blue]}
        - {key: karpenter.k8s.aws/instance-family, operator: In, values: [m5, g4dn]}
---
# Daemons, one of them only on large nodes.
apiVersion: apps/v1
kind: DaemonSet
metadata: {name: agent}
spec:
  selector: {matchLabels: {app: agent}}
  template:
    metadata: {labels: {app: agent}}
    spec:
      tolerations: [{operator: Exists}]
      containers: [{name: main, image: example.com/app, resources: {requests: {cpu: 100m}}}]
---
apiVersion: apps/v1
kind: DaemonSet
metadata: {name: large-agent}
spec:
  selector: {matchLabels: {app: large-agent}}
  template:
    metadata: {labels: {app: large-agent}}
    spec:
      affinity:
        nodeAffinity:
          requiredDuringSchedulingIgnoredDuringExecution:
            nodeSelectorTerms: [{matchExpressions: [{key: karpenter.k8s.aws/instance-cpu, operator: Gt, values: ["4"]}]}]
      containers: [{name: main, image: example.com/app, resources: {requests: {cpu: 500m}}}]
---
# Node selectors, and each operator of node affinity.
apiVersion: apps/v1
kind: Deployment
metadata: {name: selector}
spec:
  replicas: 2
  selector: {matchLabels: {app: selector}}
  template:
    metadata: {labels: {app: selector}}
    spec:
      nodeSelector: {kubernetes.io/arch: arm64, karpenter.sh/capacity-type: on-demand}
      containers: [{name: main, image: example.com/app, resources: {requests: {cpu: 200m}}}]
---
apiVersion: apps/v1
kind: Deployment
metadata: {name: operators}
spec:
  replicas: 2
  selector: {matchLabels: {app: operators}}
  template:
    metadata: {labels: {app: operators}}
    spec:
      affinity:
        nodeAffinity:
          requiredDuringSchedulingIgnoredDuringExecution:
            nodeSelectorTerms: [{matchExpressions: [
              {key: karpenter.k8s.aws/instance-category, operator: In, values: [m, r]},
              {key: topology.kubernetes.io/zone, operator: NotIn, values: [us-east-1a]},
              {key: karpenter.k8s.aws/instance-cpu, operator: Gt, values: ["4"]},
              {key: karpenter.k8s.aws/instance-memory, operator: Lt, values: ["40000"]},
              {key: karpenter.k8s.aws/instance-local-nvme, operator: Exists},
              {key: karpenter.k8s.aws/instance-gpu-count, operator: DoesNotExist}]}]
      containers: [{name: main, image: example.com/app, resources: {requests: {cpu: 200m}}}]
---
apiVersion: apps/v1
kind: Deployment
metadata: {name: either-term}
spec:
  replicas: 1
  selector: {matchLabels: {app: either-term}}
  template:
    metadata: {labels: {app: either-term}}
    spec:
      affinity:
        nodeAffinity:
          requiredDuringSchedulingIgnoredDuringExecution:
            nodeSelectorTerms: [{matchExpressions: [{key: example.com/absent, operator: In, values: [never]}]},
              {matchExpressions: [{key: topology.kubernetes.io/zone, operator: In, values: [us-east-1c]}]}]
      containers: [{name: main, image: example.com/app, resources: {requests: {cpu: 200m}}}]
---
apiVersion: apps/v1
kind: Deployment
metadata: {name: custom-label}
spec:
  replicas: 2
  selector: {matchLabels: {app: custom-label}}
  template:
    metadata: {labels: {app: custom-label}}
    spec:
      tolerations: [{key: example.com/dedicated, operator: Exists}]
      nodeSelector: {example.com/team: blue}
      containers: [{name: main, image: example.com/app, resources: {requests: {cpu: 200m}}}]
---
# Pod affinity and anti-affinity, in both directions and with namespaces.
apiVersion: apps/v1
kind: Deployment
metadata: {name: apart}
spec:
  replicas: 3
  selector: {matchLabels: {app: apart}}
  template:
    metadata: {labels: {app: apart}}
    spec:
      affinity:
        podAntiAffinity:
          requiredDuringSchedulingIgnoredDuringExecution:
            - {topologyKey: kubernetes.io/hostname, labelSelector: {matchLabels: {app: apart}}}
      containers: [{name: main, image: example.com/app, resources: {requests: {cpu: 200m}}}]
---
apiVersion: apps/v1
kind: Deployment
metadata: {name: one-a-zone}
spec:
  replicas: 3
  selector: {matchLabels: {app: one-a-zone}}
  template:
    metadata: {labels: {app: one-a-zone}}
    spec:
      affinity:
        podAntiAffinity:
          requiredDuringSchedulingIgnoredDuringExecution:
            - {topologyKey: topology.kubernetes.io/zone, labelSelector: {matchLabels: {app: one-a-zone}}, namespaces: [default]}
      containers: [{name: main, image: example.com/app, resources: {requests: {cpu: 200m}}}]
---
apiVersion: apps/v1
kind: Deployment
metadata: {name: beside}
spec:
  replicas: 2
  selector: {matchLabels: {app: beside}}
  template:
    metadata: {labels: {app: beside}}
    spec:
      # On an open node other pods could take the room beside its target, and no new node would help.
      tolerations: [{key: example.com/dedicated, operator: Exists}]
      affinity:
        podAffinity:
          requiredDuringSchedulingIgnoredDuringExecution:
            - {topologyKey: kubernetes.io/hostname, labelSelector: {matchLabels: {app: custom-label}}, namespaceSelector: {}}
      containers: [{name: main, image: example.com/app, resources: {requests: {cpu: 200m}}}]
---
apiVersion: apps/v1
kind: Deployment
metadata: {name: together}
spec:
  replicas: 3
  selector: {matchLabels: {app: together}}
  template:
    metadata: {labels: {app: together}}
    spec:
      affinity:
        podAffinity:
          requiredDuringSchedulingIgnoredDuringExecution:
            - {topologyKey: topology.kubernetes.io/zone, labelSelector: {matchLabels: {app: together}}}
      containers: [{name: main, image: example.com/app, resources: {requests: {cpu: 200m}}}]
---
apiVersion: apps/v1
kind: Deployment
metadata: {name: shy}
spec:
  replicas: 1
  selector: {matchLabels: {app: shy}}
  template:
    metadata: {labels: {app: shy}}
    spec:
      affinity:
        podAntiAffinity:
          requiredDuringSchedulingIgnoredDuringExecution:
            - {topologyKey: kubernetes.io/hostname, labelSelector: {matchLabels: {app: shunned}}}
      containers: [{name: main, image: example.com/app, resources: {requests: {cpu: 200m}}}]
---
apiVersion: apps/v1
kind: Deployment
metadata: {name: shunned}
spec:
  replicas: 2
  selector: {matchLabels: {app: shunned}}
  template:
    metadata: {labels: {app: shunned}}
    spec:
      containers: [{name: main, image: example.com/app, resources: {requests: {cpu: 200m}}}]
---
# Topology spread.
apiVersion: apps/v1
kind: Deployment
metadata: {name: zones}
spec:
  replicas: 6
  selector: {matchLabels: {app: zones}}
  template:
    metadata: {labels: {app: zones}}
    spec:
      topologySpreadConstraints:
        - {topologyKey: topology.kubernetes.io/zone, maxSkew: 1, whenUnsatisfiable: DoNotSchedule, labelSelector: {matchLabels: {app: zones}},
           minDomains: 3, matchLabelKeys: [pod-template-hash], nodeTaintsPolicy: Honor}
      containers: [{name: main, image: example.com/app, resources: {requests: {cpu: 200m}}}]
---
apiVersion: apps/v1
kind: Deployment
metadata: {name: hosts}
spec:
  replicas: 4
  selector: {matchLabels: {app: hosts}}
  template:
    metadata: {labels: {app: hosts}}
    spec:
      topologySpreadConstraints:
        - {topologyKey: kubernetes.io/hostname, maxSkew: 1, whenUnsatisfiable: DoNotSchedule, labelSelector: {matchLabels: {app: hosts}},
           nodeAffinityPolicy: Ignore, nodeTaintsPolicy: Honor}
      containers: [{name: main, image: example.com/app, resources: {requests: {cpu: 200m}}}]
---
# Preferences, one of which cannot be met.
apiVersion: apps/v1
kind: Deployment
metadata: {name: wishful}
spec:
  replicas: 2
  selector: {matchLabels: {app: wishful}}
  template:
    metadata: {labels: {app: wishful}}
    spec:
      topologySpreadConstraints:
        - {topologyKey: topology.kubernetes.io/zone, maxSkew: 1, whenUnsatisfiable: ScheduleAnyway, labelSelector: {matchLabels: {app: wishful}}}
      affinity:
        nodeAffinity:
          preferredDuringSchedulingIgnoredDuringExecution:
            - {weight: 1, preference: {matchExpressions: [{key: topology.kubernetes.io/zone, operator: In, values: [nowhere]}]}}
      containers: [{name: main, image: example.com/app, resources: {requests: {cpu: 200m}}}]
---
# Requests: init containers, a sidecar, overhead, the pod as a whole, and a GPU.
apiVersion: apps/v1
kind: Deployment
metadata: {name: init}
spec:
  replicas: 1
  selector: {matchLabels: {app: init}}
  template:
    metadata: {labels: {app: init}}
    spec:
      initContainers:
        - {name: sidecar, image: example.com/app, restartPolicy: Always, resources: {requests: {cpu: 1}}}
        - {name: init, image: example.com/app, resources: {requests: {cpu: 4}}}
      containers: [{name: main, image: example.com/app, resources: {requests: {cpu: 200m}}}]
---
apiVersion: node.k8s.io/v1
kind: RuntimeClass
metadata: {name: sandbox}
handler: sandbox
overhead: {podFixed: {cpu: 2}}
---
apiVersion: apps/v1
kind: Deployment
metadata: {name: overhead}
spec:
  replicas: 1
  selector: {matchLabels: {app: overhead}}
  template:
    metadata: {labels: {app: overhead}}
    spec:
      runtimeClassName: sandbox
      containers: [{name: main, image: example.com/app, resources: {requests: {cpu: 200m}}}]
---
apiVersion: apps/v1
kind: Deployment
metadata: {name: pod-level}
spec:
  replicas: 1
  selector: {matchLabels: {app: pod-level}}
  template:
    metadata: {labels: {app: pod-level}}
    spec:
      resources: {requests: {cpu: 3, memory: 6Gi}}
      containers: [{name: main, image: example.com/app}]
---
apiVersion: apps/v1
kind: Deployment
metadata: {name: gpu}
spec:
  replicas: 1
  selector: {matchLabels: {app: gpu}}
  template:
    metadata: {labels: {app: gpu}}
    spec:
      tolerations: [{key: example.com/dedicated, operator: Exists}]
      containers: [{name: main, image: example.com/app, resources: {requests: {cpu: 200m}, limits: {nvidia.com/gpu: 1}}}]
---
# A host port.
apiVersion: apps/v1
kind: Deployment
metadata: {name: port}
spec:
  replicas: 3
  selector: {matchLabels: {app: port}}
  template:
    metadata: {labels: {app: port}}
    spec:
      containers: [{name: main, image: example.com/app, ports: [{containerPort: 80, hostPort: 8080}]}]
---
# A volume that is in one zone.
apiVersion: v1
kind: PersistentVolume
metadata: {name: data}
spec:
  capacity: {storage: 1Gi}
  accessModes: [ReadWriteOnce]
  claimRef: {namespace: default, name: data}
  csi: {driver: ebs.csi.aws.com, volumeHandle: data}
  nodeAffinity: {required: {nodeSelectorTerms: [{matchExpressions: [{key: topology.kubernetes.io/zone, operator: In, values: [us-east-1b]}]}]}}
---
apiVersion: v1
kind: PersistentVolumeClaim
metadata: {name: data, annotations: {pv.kubernetes.io/bind-completed: "yes"}}
spec: {volumeName: data, accessModes: [ReadWriteOnce], resources: {requests: {storage: 1Gi}}}
---
apiVersion: apps/v1
kind: Deployment
metadata: {name: volume}
spec:
  replicas: 1
  selector: {matchLabels: {app: volume}}
  template:
    metadata: {labels: {app: volume}}
    spec:
      volumes: [{name: data, persistentVolumeClaim: {claimName: data}}]
      containers: [{name: main, image: example.com/app, resources: {requests: {cpu: 200m}}}]
