# A consolidation moves web's last pod to a small node. Later, pods leave the other pool's node, which then has room for it.
duration: 2h
catalog: ../catalog.yaml
manifests:
  - ../class.yaml
  - ../pool.yaml
  - {apiVersion: karpenter.sh/v1, kind: NodePool, metadata: {name: other}, spec: {limits: {cpu: 8}, template: {metadata: {labels: {team: db}}, spec: {nodeClassRef: {group: karpenter.k8s.aws, kind: EC2NodeClass, name: default}, requirements: [{key: node.kubernetes.io/instance-type, operator: In, values: [s8]}]}}}}
  - {apiVersion: apps/v1, kind: Deployment, metadata: {name: db}, spec: {replicas: 4, selector: {matchLabels: {app: db}}, template: {metadata: {labels: {app: db}}, spec: {nodeSelector: {team: db}, containers: [{name: main, image: example.com/app, resources: {requests: {cpu: 2}}}]}}}}
  - {apiVersion: apps/v1, kind: Deployment, metadata: {name: web}, spec: {replicas: 0, selector: {matchLabels: {app: web}}, template: {metadata: {labels: {app: web}}, spec: {containers: [{name: main, image: example.com/app, resources: {requests: {cpu: 2}}}]}}}}
timeline:
  - {at: 5m, scale: {object: deployment/web, replicas: 2}}
  - {at: 10m, scale: {object: deployment/web, replicas: 1}}
  - {at: 1h, scale: {object: deployment/db, replicas: 3}}
