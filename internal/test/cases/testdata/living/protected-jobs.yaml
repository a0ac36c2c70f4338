# A burst of protected jobs leaves four nodes. Then a small one starts each minute, and runs for ten.
duration: 130m
catalog:
  - {name: s8, onDemandUSD: 0.4, zones: [a, b, c], allocatable: {cpu: 8, memory: 32Gi}}
world: {boot: 60s, pods: [{name: ci, runFor: 10m}]}
manifests:
  - ../class.yaml
  - {apiVersion: karpenter.sh/v1, kind: NodePool, metadata: {name: default}, spec: {disruption: {consolidationPolicy: WhenEmptyOrUnderutilized, consolidateAfter: 0s}, template: {spec: {nodeClassRef: {group: karpenter.k8s.aws, kind: EC2NodeClass, name: default}, requirements: [{key: karpenter.sh/capacity-type, operator: In, values: [on-demand]}]}}}}
  - {apiVersion: batch/v1, kind: Job, metadata: {name: ci-burst}, spec: {parallelism: 26, completions: 26, template: {metadata: {labels: {app: ci-burst}, annotations: {karpenter.sh/do-not-disrupt: 'true'}}, spec: {containers: [{name: main, image: example.com/app, resources: {requests: {cpu: '1'}}}], restartPolicy: Never}}}}
timeline:
  - {at: 2m, every: 1m, apply: [{apiVersion: batch/v1, kind: Job, metadata: {generateName: ci-}, spec: {parallelism: 1, completions: 1, template: {metadata: {labels: {app: ci}, annotations: {karpenter.sh/do-not-disrupt: 'true'}}, spec: {containers: [{name: main, image: example.com/app, resources: {requests: {cpu: 500m}}}], restartPolicy: Never}}}}]}
