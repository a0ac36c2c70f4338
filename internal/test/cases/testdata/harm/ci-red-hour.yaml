# Tests fail for an hour, on every type, and then pass.
duration: 8h
manifests:
  - ../class.yaml
  - {apiVersion: karpenter.sh/v1, kind: NodePool, metadata: {name: ci}, spec: {disruption: {consolidationPolicy: WhenEmptyOrUnderutilized, consolidateAfter: 30s, budgets: [{nodes: 10%}]}, template: {spec: {nodeClassRef: {group: karpenter.k8s.aws, kind: EC2NodeClass, name: default}, requirements: [{key: karpenter.sh/capacity-type, operator: In, values: [on-demand]}, {key: kubernetes.io/arch, operator: In, values: [amd64]}, {key: node.kubernetes.io/instance-type, operator: In, values: [c6a.xlarge, c6a.4xlarge]}]}}}}
timeline:
  - {at: 1m, every: 6m, times: 10, apply: [{apiVersion: batch/v1, kind: Job, metadata: {generateName: ci-bad-}, spec: {backoffLimit: 0, ttlSecondsAfterFinished: 60, template: {metadata: {labels: {app: ci}}, spec: {containers: [{name: c, image: x, resources: {requests: {cpu: '3', memory: 6Gi}}}], restartPolicy: Never}}}}]}
  - {at: 64m, every: 30m, times: 14, apply: [{apiVersion: batch/v1, kind: Job, metadata: {generateName: ci-ok-}, spec: {backoffLimit: 0, ttlSecondsAfterFinished: 60, template: {metadata: {labels: {app: ci}}, spec: {containers: [{name: c, image: x, resources: {requests: {cpu: '3', memory: 6Gi}}}], restartPolicy: Never}}}}]}
world: {pods: [{name: ci-bad, runFor: 3m, exitCode: 1}, {name: ci-ok, runFor: 3m}]}
