# 480 small pods for a spot pool, whose cheapest plan has nearly all on one type in one zone.
{apiVersion: karpenter.sh/v1, kind: NodePool, metadata: {name: general}, spec: {disruption: {consolidationPolicy: WhenEmptyOrUnderutilized, consolidateAfter: 5m}, template: {spec: {nodeClassRef: {group: karpenter.k8s.aws, kind: EC2NodeClass, name: default}, requirements: [{key: karpenter.k8s.aws/instance-category, operator: In, values: [c, m, r]}, {key: karpenter.k8s.aws/instance-generation, operator: Gt, values: ['4']}, {key: kubernetes.io/arch, operator: In, values: [amd64]}, {key: karpenter.sh/capacity-type, operator: In, values: [spot]}]}}}}
---
{apiVersion: apps/v1, kind: Deployment, metadata: {name: svc0, namespace: default}, spec: {replicas: 40, selector: {matchLabels: {app: svc0}}, template: {metadata: {labels: {app: svc0}}, spec: {containers: [{name: c, image: example.com/svc0, resources: {requests: {cpu: 100m, memory: 128Mi}}}]}}}}
---
{apiVersion: apps/v1, kind: Deployment, metadata: {name: svc1, namespace: default}, spec: {replicas: 40, selector: {matchLabels: {app: svc1}}, template: {metadata: {labels: {app: svc1}}, spec: {containers: [{name: c, image: example.com/svc1, resources: {requests: {cpu: 100m, memory: 128Mi}}}]}}}}
---
{apiVersion: apps/v1, kind: Deployment, metadata: {name: svc2, namespace: default}, spec: {replicas: 40, selector: {matchLabels: {app: svc2}}, template: {metadata: {labels: {app: svc2}}, spec: {containers: [{name: c, image: example.com/svc2, resources: {requests: {cpu: 100m, memory: 128Mi}}}]}}}}
---
{apiVersion: apps/v1, kind: Deployment, metadata: {name: svc3, namespace: default}, spec: {replicas: 40, selector: {matchLabels: {app: svc3}}, template: {metadata: {labels: {app: svc3}}, spec: {containers: [{name: c, image: example.com/svc3, resources: {requests: {cpu: 100m, memory: 128Mi}}}]}}}}
---
{apiVersion: apps/v1, kind: Deployment, metadata: {name: svc4, namespace: default}, spec: {replicas: 40, selector: {matchLabels: {app: svc4}}, template: {metadata: {labels: {app: svc4}}, spec: {containers: [{name: c, image: example.com/svc4, resources: {requests: {cpu: 100m, memory: 128Mi}}}]}}}}
---
{apiVersion: apps/v1, kind: Deployment, metadata: {name: svc5, namespace: default}, spec: {replicas: 40, selector: {matchLabels: {app: svc5}}, template: {metadata: {labels: {app: svc5}}, spec: {containers: [{name: c, image: example.com/svc5, resources: {requests: {cpu: 100m, memory: 128Mi}}}]}}}}
---
{apiVersion: apps/v1, kind: Deployment, metadata: {name: svc6, namespace: default}, spec: {replicas: 40, selector: {matchLabels: {app: svc6}}, template: {metadata: {labels: {app: svc6}}, spec: {containers: [{name: c, image: example.com/svc6, resources: {requests: {cpu: 100m, memory: 128Mi}}}]}}}}
---
{apiVersion: apps/v1, kind: Deployment, metadata: {name: svc7, namespace: default}, spec: {replicas: 40, selector: {matchLabels: {app: svc7}}, template: {metadata: {labels: {app: svc7}}, spec: {containers: [{name: c, image: example.com/svc7, resources: {requests: {cpu: 100m, memory: 128Mi}}}]}}}}
---
{apiVersion: apps/v1, kind: Deployment, metadata: {name: svc8, namespace: default}, spec: {replicas: 40, selector: {matchLabels: {app: svc8}}, template: {metadata: {labels: {app: svc8}}, spec: {containers: [{name: c, image: example.com/svc8, resources: {requests: {cpu: 100m, memory: 128Mi}}}]}}}}
---
{apiVersion: apps/v1, kind: Deployment, metadata: {name: svc9, namespace: default}, spec: {replicas: 40, selector: {matchLabels: {app: svc9}}, template: {metadata: {labels: {app: svc9}}, spec: {containers: [{name: c, image: example.com/svc9, resources: {requests: {cpu: 100m, memory: 128Mi}}}]}}}}
---
{apiVersion: apps/v1, kind: Deployment, metadata: {name: svc10, namespace: default}, spec: {replicas: 40, selector: {matchLabels: {app: svc10}}, template: {metadata: {labels: {app: svc10}}, spec: {containers: [{name: c, image: example.com/svc10, resources: {requests: {cpu: 100m, memory: 128Mi}}}]}}}}
---
{apiVersion: apps/v1, kind: Deployment, metadata: {name: svc11, namespace: default}, spec: {replicas: 40, selector: {matchLabels: {app: svc11}}, template: {metadata: {labels: {app: svc11}}, spec: {containers: [{name: c, image: example.com/svc11, resources: {requests: {cpu: 100m, memory: 128Mi}}}]}}}}
---
{apiVersion: apps/v1, kind: DaemonSet, metadata: {name: agent, namespace: default}, spec: {selector: {matchLabels: {app: agent}}, template: {metadata: {labels: {app: agent}}, spec: {containers: [{name: c, image: example.com/agent, resources: {requests: {cpu: 200m, memory: 300Mi}}}], tolerations: [{operator: Exists}]}}}}
