# A user's pool had `requirements::`, with a doubled colon. The client did not validate, the API server
# dropped the unknown key, and the pool launched types that it seemed to forbid. A v1 cluster rejects a
# pool without requirements, so this is a reconstruction with the same slip in `taints`: pods that were
# to be kept off the pool land on it. karp sees the key in the last-applied annotation, and warns.
duration: 20m
manifests: [manifests/node-class.yaml, manifests/filler.yaml]

timeline:
  - at: 0s
    validate: false
    apply:
      - apiVersion: karpenter.sh/v1
        kind: NodePool
        metadata: {name: small-workers}
        spec:
          weight: 10
          limits: {cpu: 100}
          disruption: {consolidationPolicy: WhenEmpty, consolidateAfter: 3m}
          template:
            spec:
              nodeClassRef: {group: karpenter.k8s.aws, kind: EC2NodeClass, name: default}
              taints::
                - {key: example.com/dedicated, value: workers, effect: NoSchedule}
              requirements:
                - {key: karpenter.k8s.aws/instance-family, operator: In, values: [t3]}
                - {key: karpenter.k8s.aws/instance-size, operator: In, values: [nano, micro, small, large]}
                - {key: kubernetes.io/arch, operator: In, values: [amd64]}
                - {key: karpenter.sh/capacity-type, operator: In, values: [on-demand]}
