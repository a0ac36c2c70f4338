# The day that BenchmarkDay replays: 40,000 pods in 40 services, each rolled out every six hours, and a
# quarter of them larger by day than by night.
duration: 24h

manifests:
  - apiVersion: karpenter.sh/v1
    kind: NodePool
    metadata: {name: general}
    spec:
      disruption: {consolidationPolicy: WhenEmptyOrUnderutilized, consolidateAfter: 10m}
      template:
        spec:
          nodeClassRef: {group: karpenter.k8s.aws, kind: EC2NodeClass, name: default}
          requirements:
            - {key: karpenter.k8s.aws/instance-category, operator: In, values: [c, m, r]}
            - {key: karpenter.k8s.aws/instance-generation, operator: Gt, values: ["5"]}
            - {key: karpenter.k8s.aws/instance-cpu, operator: In, values: ["16", "32"]}
            - {key: karpenter.sh/capacity-type, operator: In, values: [on-demand]}
            - {key: kubernetes.io/arch, operator: In, values: [amd64]}
  - apiVersion: karpenter.k8s.aws/v1
    kind: EC2NodeClass
    metadata: {name: default}
    spec:
      role: example-node
      amiSelectorTerms: [{alias: al2023@latest}]
      subnetSelectorTerms: [{tags: {karpenter.sh/discovery: example}}]
      securityGroupSelectorTerms: [{tags: {karpenter.sh/discovery: example}}]
  - {apiVersion: apps/v1, kind: Deployment, metadata: {name: s0}, spec: {replicas: 1000, selector: {matchLabels: &s0 {app: s0}}, template: {metadata: {labels: *s0}, spec: &shape0 {containers: [{name: main, image: example.com/service, resources: {requests: {cpu: 100m, memory: 256Mi}}}]}}}}
  - {apiVersion: apps/v1, kind: Deployment, metadata: {name: s1}, spec: {replicas: 1000, selector: {matchLabels: &s1 {app: s1}}, template: {metadata: {labels: *s1}, spec: &shape1 {containers: [{name: main, image: example.com/service, resources: {requests: {cpu: 250m, memory: 512Mi}}}]}}}}
  - {apiVersion: apps/v1, kind: Deployment, metadata: {name: s2}, spec: {replicas: 1000, selector: {matchLabels: &s2 {app: s2}}, template: {metadata: {labels: *s2}, spec: &shape2 {containers: [{name: main, image: example.com/service, resources: {requests: {cpu: 250m, memory: 1Gi}}}]}}}}
  - {apiVersion: apps/v1, kind: Deployment, metadata: {name: s3}, spec: {replicas: 1000, selector: {matchLabels: &s3 {app: s3}}, template: {metadata: {labels: *s3}, spec: &shape3 {containers: [{name: main, image: example.com/service, resources: {requests: {cpu: 500m, memory: 1Gi}}}]}}}}
  - {apiVersion: apps/v1, kind: Deployment, metadata: {name: s4}, spec: {replicas: 1000, selector: {matchLabels: &s4 {app: s4}}, template: {metadata: {labels: *s4}, spec: &shape4 {containers: [{name: main, image: example.com/service, resources: {requests: {cpu: 500m, memory: 2Gi}}}]}}}}
  - {apiVersion: apps/v1, kind: Deployment, metadata: {name: s5}, spec: {replicas: 1000, selector: {matchLabels: &s5 {app: s5}}, template: {metadata: {labels: *s5}, spec: *shape0}}}
  - {apiVersion: apps/v1, kind: Deployment, metadata: {name: s6}, spec: {replicas: 1000, selector: {matchLabels: &s6 {app: s6}}, template: {metadata: {labels: *s6}, spec: *shape1}}}
  - {apiVersion: apps/v1, kind: Deployment, metadata: {name: s7}, spec: {replicas: 1000, selector: {matchLabels: &s7 {app: s7}}, template: {metadata: {labels: *s7}, spec: *shape2}}}
  - {apiVersion: apps/v1, kind: Deployment, metadata: {name: s8}, spec: {replicas: 1000, selector: {matchLabels: &s8 {app: s8}}, template: {metadata: {labels: *s8}, spec: *shape3}}}
  - {apiVersion: apps/v1, kind: Deployment, metadata: {name: s9}, spec: {replicas: 1000, selector: {matchLabels: &s9 {app: s9}}, template: {metadata: {labels: *s9}, spec: *shape4}}}
  - {apiVersion: apps/v1, kind: Deployment, metadata: {name: s10}, spec: {replicas: 1000, selector: {matchLabels: &s10 {app: s10}}, template: {metadata: {labels: *s10}, spec: *shape0}}}
  - {apiVersion: apps/v1, kind: Deployment, metadata: {name: s11}, spec: {replicas: 1000, selector: {matchLabels: &s11 {app: s11}}, template: {metadata: {labels: *s11}, spec: *shape1}}}
  - {apiVersion: apps/v1, kind: Deployment, metadata: {name: s12}, spec: {replicas: 1000, selector: {matchLabels: &s12 {app: s12}}, template: {metadata: {labels: *s12}, spec: *shape2}}}
  - {apiVersion: apps/v1, kind: Deployment, metadata: {name: s13}, spec: {replicas: 1000, selector: {matchLabels: &s13 {app: s13}}, template: {metadata: {labels: *s13}, spec: *shape3}}}
  - {apiVersion: apps/v1, kind: Deployment, metadata: {name: s14}, spec: {replicas: 1000, selector: {matchLabels: &s14 {app: s14}}, template: {metadata: {labels: *s14}, spec: *shape4}}}
  - {apiVersion: apps/v1, kind: Deployment, metadata: {name: s15}, spec: {replicas: 1000, selector: {matchLabels: &s15 {app: s15}}, template: {metadata: {labels: *s15}, spec: *shape0}}}
  - {apiVersion: apps/v1, kind: Deployment, metadata: {name: s16}, spec: {replicas: 1000, selector: {matchLabels: &s16 {app: s16}}, template: {metadata: {labels: *s16}, spec: *shape1}}}
  - {apiVersion: apps/v1, kind: Deployment, metadata: {name: s17}, spec: {replicas: 1000, selector: {matchLabels: &s17 {app: s17}}, template: {metadata: {labels: *s17}, spec: *shape2}}}
  - {apiVersion: apps/v1, kind: Deployment, metadata: {name: s18}, spec: {replicas: 1000, selector: {matchLabels: &s18 {app: s18}}, template: {metadata: {labels: *s18}, spec: *shape3}}}
  - {apiVersion: apps/v1, kind: Deployment, metadata: {name: s19}, spec: {replicas: 1000, selector: {matchLabels: &s19 {app: s19}}, template: {metadata: {labels: *s19}, spec: *shape4}}}
  - {apiVersion: apps/v1, kind: Deployment, metadata: {name: s20}, spec: {replicas: 1000, selector: {matchLabels: &s20 {app: s20}}, template: {metadata: {labels: *s20}, spec: *shape0}}}
  - {apiVersion: apps/v1, kind: Deployment, metadata: {name: s21}, spec: {replicas: 1000, selector: {matchLabels: &s21 {app: s21}}, template: {metadata: {labels: *s21}, spec: *shape1}}}
  - {apiVersion: apps/v1, kind: Deployment, metadata: {name: s22}, spec: {replicas: 1000, selector: {matchLabels: &s22 {app: s22}}, template: {metadata: {labels: *s22}, spec: *shape2}}}
  - {apiVersion: apps/v1, kind: Deployment, metadata: {name: s23}, spec: {replicas: 1000, selector: {matchLabels: &s23 {app: s23}}, template: {metadata: {labels: *s23}, spec: *shape3}}}
  - {apiVersion: apps/v1, kind: Deployment, metadata: {name: s24}, spec: {replicas: 1000, selector: {matchLabels: &s24 {app: s24}}, template: {metadata: {labels: *s24}, spec: *shape4}}}
  - {apiVersion: apps/v1, kind: Deployment, metadata: {name: s25}, spec: {replicas: 1000, selector: {matchLabels: &s25 {app: s25}}, template: {metadata: {labels: *s25}, spec: *shape0}}}
  - {apiVersion: apps/v1, kind: Deployment, metadata: {name: s26}, spec: {replicas: 1000, selector: {matchLabels: &s26 {app: s26}}, template: {metadata: {labels: *s26}, spec: *shape1}}}
  - {apiVersion: apps/v1, kind: Deployment, metadata: {name: s27}, spec: {replicas: 1000, selector: {matchLabels: &s27 {app: s27}}, template: {metadata: {labels: *s27}, spec: *shape2}}}
  - {apiVersion: apps/v1, kind: Deployment, metadata: {name: s28}, spec: {replicas: 1000, selector: {matchLabels: &s28 {app: s28}}, template: {metadata: {labels: *s28}, spec: *shape3}}}
  - {apiVersion: apps/v1, kind: Deployment, metadata: {name: s29}, spec: {replicas: 1000, selector: {matchLabels: &s29 {app: s29}}, template: {metadata: {labels: *s29}, spec: *shape4}}}
  - {apiVersion: apps/v1, kind: Deployment, metadata: {name: s30}, spec: {replicas: 1000, selector: {matchLabels: &s30 {app: s30}}, template: {metadata: {labels: *s30}, spec: *shape0}}}
  - {apiVersion: apps/v1, kind: Deployment, metadata: {name: s31}, spec: {replicas: 1000, selector: {matchLabels: &s31 {app: s31}}, template: {metadata: {labels: *s31}, spec: *shape1}}}
  - {apiVersion: apps/v1, kind: Deployment, metadata: {name: s32}, spec: {replicas: 1000, selector: {matchLabels: &s32 {app: s32}}, template: {metadata: {labels: *s32}, spec: *shape2}}}
  - {apiVersion: apps/v1, kind: Deployment, metadata: {name: s33}, spec: {replicas: 1000, selector: {matchLabels: &s33 {app: s33}}, template: {metadata: {labels: *s33}, spec: *shape3}}}
  - {apiVersion: apps/v1, kind: Deployment, metadata: {name: s34}, spec: {replicas: 1000, selector: {matchLabels: &s34 {app: s34}}, template: {metadata: {labels: *s34}, spec: *shape4}}}
  - {apiVersion: apps/v1, kind: Deployment, metadata: {name: s35}, spec: {replicas: 1000, selector: {matchLabels: &s35 {app: s35}}, template: {metadata: {labels: *s35}, spec: *shape0}}}
  - {apiVersion: apps/v1, kind: Deployment, metadata: {name: s36}, spec: {replicas: 1000, selector: {matchLabels: &s36 {app: s36}}, template: {metadata: {labels: *s36}, spec: *shape1}}}
  - {apiVersion: apps/v1, kind: Deployment, metadata: {name: s37}, spec: {replicas: 1000, selector: {matchLabels: &s37 {app: s37}}, template: {metadata: {labels: *s37}, spec: *shape2}}}
  - {apiVersion: apps/v1, kind: Deployment, metadata: {name: s38}, spec: {replicas: 1000, selector: {matchLabels: &s38 {app: s38}}, template: {metadata: {labels: *s38}, spec: *shape3}}}
  - {apiVersion: apps/v1, kind: Deployment, metadata: {name: s39}, spec: {replicas: 1000, selector: {matchLabels: &s39 {app: s39}}, template: {metadata: {labels: *s39}, spec: *shape4}}}

timeline:
  - {at: 10m, every: 6h, rollout: deployment/s0}
  - {at: 19m, every: 6h, rollout: deployment/s1}
  - {at: 28m, every: 6h, rollout: deployment/s2}
  - {at: 37m, every: 6h, rollout: deployment/s3}
  - {at: 46m, every: 6h, rollout: deployment/s4}
  - {at: 55m, every: 6h, rollout: deployment/s5}
  - {at: 64m, every: 6h, rollout: deployment/s6}
  - {at: 73m, every: 6h, rollout: deployment/s7}
  - {at: 82m, every: 6h, rollout: deployment/s8}
  - {at: 91m, every: 6h, rollout: deployment/s9}
  - {at: 100m, every: 6h, rollout: deployment/s10}
  - {at: 109m, every: 6h, rollout: deployment/s11}
  - {at: 118m, every: 6h, rollout: deployment/s12}
  - {at: 127m, every: 6h, rollout: deployment/s13}
  - {at: 136m, every: 6h, rollout: deployment/s14}
  - {at: 145m, every: 6h, rollout: deployment/s15}
  - {at: 154m, every: 6h, rollout: deployment/s16}
  - {at: 163m, every: 6h, rollout: deployment/s17}
  - {at: 172m, every: 6h, rollout: deployment/s18}
  - {at: 181m, every: 6h, rollout: deployment/s19}
  - {at: 190m, every: 6h, rollout: deployment/s20}
  - {at: 199m, every: 6h, rollout: deployment/s21}
  - {at: 208m, every: 6h, rollout: deployment/s22}
  - {at: 217m, every: 6h, rollout: deployment/s23}
  - {at: 226m, every: 6h, rollout: deployment/s24}
  - {at: 235m, every: 6h, rollout: deployment/s25}
  - {at: 244m, every: 6h, rollout: deployment/s26}
  - {at: 253m, every: 6h, rollout: deployment/s27}
  - {at: 262m, every: 6h, rollout: deployment/s28}
  - {at: 271m, every: 6h, rollout: deployment/s29}
  - {at: 280m, every: 6h, rollout: deployment/s30}
  - {at: 289m, every: 6h, rollout: deployment/s31}
  - {at: 298m, every: 6h, rollout: deployment/s32}
  - {at: 307m, every: 6h, rollout: deployment/s33}
  - {at: 316m, every: 6h, rollout: deployment/s34}
  - {at: 325m, every: 6h, rollout: deployment/s35}
  - {at: 334m, every: 6h, rollout: deployment/s36}
  - {at: 343m, every: 6h, rollout: deployment/s37}
  - {at: 352m, every: 6h, rollout: deployment/s38}
  - {at: 361m, every: 6h, rollout: deployment/s39}
  - {at: 125m, scale: {object: deployment/s0, replicas: 1400}}
  - {at: 725m, scale: {object: deployment/s0, replicas: 1000}}
  - {at: 135m, scale: {object: deployment/s1, replicas: 1400}}
  - {at: 735m, scale: {object: deployment/s1, replicas: 1000}}
  - {at: 145m, scale: {object: deployment/s2, replicas: 1400}}
  - {at: 745m, scale: {object: deployment/s2, replicas: 1000}}
  - {at: 155m, scale: {object: deployment/s3, replicas: 1400}}
  - {at: 755m, scale: {object: deployment/s3, replicas: 1000}}
  - {at: 165m, scale: {object: deployment/s4, replicas: 1400}}
  - {at: 765m, scale: {object: deployment/s4, replicas: 1000}}
  - {at: 175m, scale: {object: deployment/s5, replicas: 1400}}
  - {at: 775m, scale: {object: deployment/s5, replicas: 1000}}
  - {at: 185m, scale: {object: deployment/s6, replicas: 1400}}
  - {at: 785m, scale: {object: deployment/s6, replicas: 1000}}
  - {at: 195m, scale: {object: deployment/s7, replicas: 1400}}
  - {at: 795m, scale: {object: deployment/s7, replicas: 1000}}
  - {at: 205m, scale: {object: deployment/s8, replicas: 1400}}
  - {at: 805m, scale: {object: deployment/s8, replicas: 1000}}
  - {at: 215m, scale: {object: deployment/s9, replicas: 1400}}
  - {at: 815m, scale: {object: deployment/s9, replicas: 1000}}
