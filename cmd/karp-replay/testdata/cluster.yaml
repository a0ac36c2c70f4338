# What the tests of a running cluster ask about. karp-1 takes over from karp-0 at 20h.
duration: 30h
catalog:
  - {name: s2, onDemandUSD: 0.1, allocatable: {cpu: "2", memory: 8Gi}}
  - {name: s4, onDemandUSD: 0.2, allocatable: {cpu: "4", memory: 16Gi}}

timeline:
  - {at: 19h10m, scale: {object: deployment/shop/cart, replicas: 1}}
  - {at: 27h10m, scale: {object: deployment/shop/export, replicas: 1}}
  - {at: 27h30m, scale: {object: deployment/shop/export, replicas: 0}}
  - {at: 29h50m, scale: {object: deployment/shop/huge, replicas: 1}}

manifests:
  - apiVersion: karpenter.sh/v1
    kind: NodePool
    metadata: {name: general}
    spec:
      disruption: {consolidationPolicy: WhenEmpty, consolidateAfter: 1m}
      template:
        spec:
          nodeClassRef: {group: karpenter.k8s.aws, kind: EC2NodeClass, name: default}
          requirements:
            - {key: karpenter.sh/capacity-type, operator: In, values: [on-demand]}
  - apiVersion: karpenter.k8s.aws/v1
    kind: EC2NodeClass
    metadata: {name: default}
    spec:
      role: example-node
      amiSelectorTerms: [{alias: al2023@latest}]
      subnetSelectorTerms: [{tags: {karpenter.sh/discovery: example}}]
      securityGroupSelectorTerms: [{tags: {karpenter.sh/discovery: example}}]
  - {apiVersion: v1, kind: Namespace, metadata: {name: shop}}
  - {apiVersion: apps/v1, kind: Deployment, metadata: {name: web}, spec: {replicas: 1, selector: {matchLabels: &web {app: web}}, template: {metadata: {labels: *web}, spec: {containers: [{name: main, image: example.com/web, resources: {requests: {cpu: 1}}}]}}}}
  - {apiVersion: apps/v1, kind: Deployment, metadata: {name: cart, namespace: shop}, spec: {replicas: 0, selector: {matchLabels: &cart {app: cart}}, template: {metadata: {labels: *cart}, spec: &large {containers: [{name: main, image: example.com/shop, resources: {requests: {cpu: 3}}}]}}}}
  - {apiVersion: apps/v1, kind: Deployment, metadata: {name: export, namespace: shop}, spec: {replicas: 0, selector: {matchLabels: &export {app: export}}, template: {metadata: {labels: *export}, spec: *large}}}
  - {apiVersion: apps/v1, kind: Deployment, metadata: {name: huge, namespace: shop}, spec: {replicas: 0, selector: {matchLabels: &huge {app: huge}}, template: {metadata: {labels: *huge}, spec: {containers: [{name: main, image: example.com/shop, resources: {requests: {cpu: 64}}}]}}}}
