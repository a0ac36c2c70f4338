---
apiVersion: apiextensions.k8s.io/v1
kind: CustomResourceDefinition
metadata:
  annotations:
    controller-gen.kubebuilder.io/version: v0.22.0
  name: nodepools.karpenter.sh
spec:
  group: karpenter.sh
  names:
    categories:
    - karpenter
    kind: NodePool
    listKind: NodePoolList
    plural: nodepools
    singular: nodepool
  scope: Cluster
  versions:
  - additionalPrinterColumns:
    - jsonPath: .spec.template.spec.nodeClassRef.name
      name: NodeClass
      type: string
    - jsonPath: .status.nodes
      name: Nodes
      type: string
    - jsonPath: .status.conditions[?(@.type=="Ready")].status
      name: Ready
      type: string
    - jsonPath: .metadata.creationTimestamp
      name: Age
      type: date
    - jsonPath: .spec.weight
      name: Weight
      priority: 1
      type: integer
    - jsonPath: .status.resources.cpu
      name: CPU
      priority: 1
      type: string
    - jsonPath: .status.resources.memory
      name: Memory
      priority: 1
      type: string
    name: v1
    schema:
      openAPIV3Schema:
        description: NodePool says which nodes may be launched, and when they may
          be taken away.
        properties:
          apiVersion:
            description: |-
              APIVersion defines the versioned schema of this representation of an object.
              Servers should convert recognized schemas to the latest internal value, and
              may reject unrecognized values.
              More info: https://git.k8s.io/community/contributors/devel/sig-architecture/api-conventions.md#resources
            type: string
          kind:
            description: |-
              Kind is a string value representing the REST resource this object represents.
              Servers may infer this from the endpoint the client submits requests to.
              Cannot be updated.
              In CamelCase.
              More info: https://git.k8s.io/community/contributors/devel/sig-architecture/api-conventions.md#types-kinds
            type: string
          metadata:
            type: object
          spec:
            description: NodePoolSpec is a pool's settings.
            properties:
              disruption:
                default:
                  consolidateAfter: 0s
                description: Disruption says when a pool's nodes may be taken away
                  by choice.
                properties:
                  budgets:
                    default:
                    - nodes: 10%
                    description: Budgets cap how many nodes may be on their way out
                      at once. The strictest one that is active counts.
                    items:
                      description: Budget caps how many of a pool's nodes may be on
                        their way out at once.
                      properties:
                        duration:
                          description: Duration is how long the budget stays active
                            each time, in hours and minutes.
                          pattern: ^([0-9]+[hm]|[0-9]+h[0-9]+m)(0s)?$
                          type: string
                        nodes:
                          default: 10%
                          description: Nodes is a number, or a percentage of the pool's
                            nodes that is rounded up.
                          pattern: ^((100|[0-9]{1,2})%|[0-9]+)$
                          type: string
                        reasons:
                          description: Reasons are those that the budget applies to.
                            Unset means all.
                          items:
                            description: DisruptionReason is a reason for removal
                              that a budget can name.
                            enum:
                            - Underutilized
                            - Empty
                            - Drifted
                            type: string
                          maxItems: 50
                          type: array
                          x-kubernetes-list-type: set
                        schedule:
                          description: |-
                            Schedule is a cron line for the times at which the budget becomes active. It is in UTC unless
                            the pool has the annotation karp.sh/budget-time-zone. Unset means always.
                          pattern: ^(@(annually|yearly|monthly|weekly|daily|midnight|hourly))|((.+)\s(.+)\s(.+)\s(.+)\s(.+))$
                          type: string
                      required:
                      - nodes
                      type: object
                    maxItems: 50
                    type: array
                    x-kubernetes-list-type: atomic
                    x-kubernetes-validations:
                    - message: a budget needs both schedule and duration, or neither
                      rule: self.all(b, has(b.schedule) == has(b.duration))
                  consolidateAfter:
                    description: |-
                      ConsolidateAfter is how long a node must go without a pod coming or leaving before it may be
                      consolidated. Never keeps even empty nodes.
                    pattern: ^(([0-9]+[smh])+|Never)$
                    type: string
                  consolidationPolicy:
                    default: WhenEmptyOrUnderutilized
                    description: ConsolidationPolicy says which nodes consolidation
                      may take away.
                    enum:
                    - WhenEmpty
                    - WhenEmptyOrUnderutilized
                    - Balanced
                    type: string
                required:
                - consolidateAfter
                type: object
              limits:
                additionalProperties:
                  anyOf:
                  - type: integer
                  - type: string
                  pattern: ^(\+|-)?(([0-9]+(\.[0-9]*)?)|(\.[0-9]+))(([KMGTPE]i)|[numkMGTPE]|([eE](\+|-)?(([0-9]+(\.[0-9]*)?)|(\.[0-9]+))))?$
                  x-kubernetes-int-or-string: true
                description: Limits caps the pool's total capacity, by resource. The
                  name "nodes" caps the number of nodes.
                type: object
              replicas:
                description: 'Replicas makes the pool static: it keeps so many nodes,
                  whatever pods there are. It needs the gate StaticCapacity.'
                format: int64
                minimum: 0
                type: integer
              template:
                description: Template is what the pool's claims are made from.
                properties:
                  metadata:
                    description: TemplateMetadata is copied to each claim and node
                      of a pool.
                    properties:
                      annotations:
                        additionalProperties:
                          type: string
                        type: object
                        x-kubernetes-map-type: granular
                      labels:
                        additionalProperties:
                          description: LabelValue is the value of a node label.
                          maxLength: 63
                          pattern: ^(([A-Za-z0-9][-A-Za-z0-9_.]*)?[A-Za-z0-9])?$
                          type: string
                        description: Labels are node labels.
                        maxProperties: 100
                        type: object
                        x-kubernetes-map-type: atomic
                        x-kubernetes-validations:
                        - message: a node's hostname cannot be chosen
                          rule: '!(''kubernetes.io/hostname'' in self)'
                        - message: of the reserved domain karpenter.sh, only capacity-type
                            may be set
                          rule: self.all(k, !k.find('^[^/]+').endsWith('karpenter.sh')
                            || k == 'karpenter.sh/capacity-type')
                        - message: a key is not a known label of the reserved domain
                            karpenter.k8s.aws
                          rule: self.all(k, !k.find('^[^/]+').endsWith('karpenter.k8s.aws')
                            || k in ['karpenter.k8s.aws/ec2nodeclass','karpenter.k8s.aws/capacity-reservation-id','karpenter.k8s.aws/capacity-reservation-type','karpenter.k8s.aws/capacity-reservation-interruptible','karpenter.k8s.aws/placement-group-id','karpenter.k8s.aws/placement-group-partition','karpenter.k8s.aws/instance-tenancy','karpenter.k8s.aws/instance-category','karpenter.k8s.aws/instance-family','karpenter.k8s.aws/instance-generation','karpenter.k8s.aws/instance-size','karpenter.k8s.aws/instance-hypervisor','karpenter.k8s.aws/instance-local-nvme','karpenter.k8s.aws/instance-memory','karpenter.k8s.aws/instance-capability-flex','karpenter.k8s.aws/instance-encryption-in-transit-supported','karpenter.k8s.aws/instance-ebs-bandwidth','karpenter.k8s.aws/instance-network-bandwidth','karpenter.k8s.aws/instance-cpu','karpenter.k8s.aws/instance-cpu-manufacturer','karpenter.k8s.aws/instance-cpu-sustained-clock-speed-mhz','karpenter.k8s.aws/instance-gpu-name','karpenter.k8s.aws/instance-gpu-manufacturer','karpenter.k8s.aws/instance-gpu-count','karpenter.k8s.aws/instance-gpu-memory','karpenter.k8s.aws/instance-accelerator-name','karpenter.k8s.aws/instance-accelerator-manufacturer','karpenter.k8s.aws/instance-accelerator-count'])
                    type: object
                  spec:
                    description: NodeSpec holds the fields that a claim takes from
                      its pool's template.
                    properties:
                      expireAfter:
                        default: 720h
                        description: ExpireAfter is the age at which the node is removed,
                          or Never.
                        pattern: ^(([0-9]+[smh])+|Never)$
                        type: string
                      nodeClassRef:
                        description: NodeClassRef names the cloud's settings for the
                          node.
                        properties:
                          group:
                            description: 'Group is the class''s API group, without
                              a version: karpenter.k8s.aws.'
                            minLength: 1
                            pattern: ^[^/]*$
                            type: string
                          kind:
                            description: 'Kind is the class''s kind: EC2NodeClass.'
                            minLength: 1
                            type: string
                          name:
                            minLength: 1
                            type: string
                        required:
                        - group
                        - kind
                        - name
                        type: object
                      requirements:
                        description: Requirements must all hold for the node's labels.
                        items:
                          description: Requirement is a test of one node label.
                          properties:
                            key:
                              description: Key is the label's key.
                              maxLength: 316
                              pattern: ^([a-z0-9]([-a-z0-9]*[a-z0-9])?(\.[a-z0-9]([-a-z0-9]*[a-z0-9])?)*/)?([A-Za-z0-9][-A-Za-z0-9_.]*)?[A-Za-z0-9]$
                              type: string
                              x-kubernetes-validations:
                              - message: a node's hostname cannot be chosen
                                rule: self != 'kubernetes.io/hostname'
                              - message: this is not a known label of the reserved
                                  domain karpenter.sh
                                rule: '!self.find(''^[^/]+'').endsWith(''karpenter.sh'')
                                  || self in [''karpenter.sh/capacity-type'',''karpenter.sh/nodepool'']'
                              - message: this is not a known label of the reserved
                                  domain karpenter.k8s.aws
                                rule: '!self.find(''^[^/]+'').endsWith(''karpenter.k8s.aws'')
                                  || self in [''karpenter.k8s.aws/ec2nodeclass'',''karpenter.k8s.aws/capacity-reservation-id'',''karpenter.k8s.aws/capacity-reservation-type'',''karpenter.k8s.aws/capacity-reservation-interruptible'',''karpenter.k8s.aws/placement-group-id'',''karpenter.k8s.aws/placement-group-partition'',''karpenter.k8s.aws/instance-tenancy'',''karpenter.k8s.aws/instance-category'',''karpenter.k8s.aws/instance-family'',''karpenter.k8s.aws/instance-generation'',''karpenter.k8s.aws/instance-size'',''karpenter.k8s.aws/instance-hypervisor'',''karpenter.k8s.aws/instance-local-nvme'',''karpenter.k8s.aws/instance-memory'',''karpenter.k8s.aws/instance-capability-flex'',''karpenter.k8s.aws/instance-encryption-in-transit-supported'',''karpenter.k8s.aws/instance-ebs-bandwidth'',''karpenter.k8s.aws/instance-network-bandwidth'',''karpenter.k8s.aws/instance-cpu'',''karpenter.k8s.aws/instance-cpu-manufacturer'',''karpenter.k8s.aws/instance-cpu-sustained-clock-speed-mhz'',''karpenter.k8s.aws/instance-gpu-name'',''karpenter.k8s.aws/instance-gpu-manufacturer'',''karpenter.k8s.aws/instance-gpu-count'',''karpenter.k8s.aws/instance-gpu-memory'',''karpenter.k8s.aws/instance-accelerator-name'',''karpenter.k8s.aws/instance-accelerator-manufacturer'',''karpenter.k8s.aws/instance-accelerator-count'']'
                            minValues:
                              description: MinValues is how many different values
                                of the label a launch must be able to choose from.
                              maximum: 50
                              minimum: 1
                              type: integer
                            operator:
                              description: |-
                                A node selector operator is the set of operators that can be used in
                                a node selector requirement.
                              enum:
                              - In
                              - NotIn
                              - Exists
                              - DoesNotExist
                              - Gt
                              - Lt
                              - Gte
                              - Lte
                              type: string
                            values:
                              description: Values is empty for Exists and DoesNotExist,
                                and one whole number for Gt, Lt, Gte and Lte.
                              items:
                                type: string
                              type: array
                              x-kubernetes-list-type: atomic
                          required:
                          - key
                          - operator
                          type: object
                        maxItems: 100
                        type: array
                        x-kubernetes-list-type: atomic
                        x-kubernetes-validations:
                        - message: the operator In needs at least one value
                          rule: self.all(r, r.operator != 'In' || (has(r.values) &&
                            r.values.size() > 0))
                        - message: the operators Gt, Lt, Gte and Lte take one whole
                            number, 0 or more
                          rule: self.all(r, !(r.operator in ['Gt','Lt','Gte','Lte'])
                            || (has(r.values) && r.values.size() == 1 && int(r.values[0])
                            >= 0))
                        - message: the operator In needs at least minValues values
                          rule: self.all(r, r.operator != 'In' || !has(r.minValues)
                            || (has(r.values) && r.values.size() >= r.minValues))
                      startupTaints:
                        description: StartupTaints are on the node when it joins,
                          and something else lifts them. Pods need not tolerate them.
                        items:
                          description: Taint is a node's taint. It converts to and
                            from corev1.Taint.
                          properties:
                            effect:
                              enum:
                              - NoSchedule
                              - PreferNoSchedule
                              - NoExecute
                              type: string
                            key:
                              minLength: 1
                              pattern: ^([a-z0-9]([-a-z0-9]*[a-z0-9])?(\.[a-z0-9]([-a-z0-9]*[a-z0-9])?)*/)?([A-Za-z0-9][-A-Za-z0-9_.]*)?[A-Za-z0-9]$
                              type: string
                            timeAdded:
                              format: date-time
                              type: string
                            value:
                              pattern: ^([a-z0-9]([-a-z0-9]*[a-z0-9])?(\.[a-z0-9]([-a-z0-9]*[a-z0-9])?)*/)?([A-Za-z0-9][-A-Za-z0-9_.]*)?[A-Za-z0-9]$
                              type: string
                          required:
                          - effect
                          - key
                          type: object
                        type: array
                        x-kubernetes-list-type: atomic
                      taints:
                        description: Taints are put on the node. Only pods that tolerate
                          them are planned for it.
                        items:
                          description: Taint is a node's taint. It converts to and
                            from corev1.Taint.
                          properties:
                            effect:
                              enum:
                              - NoSchedule
                              - PreferNoSchedule
                              - NoExecute
                              type: string
                            key:
                              minLength: 1
                              pattern: ^([a-z0-9]([-a-z0-9]*[a-z0-9])?(\.[a-z0-9]([-a-z0-9]*[a-z0-9])?)*/)?([A-Za-z0-9][-A-Za-z0-9_.]*)?[A-Za-z0-9]$
                              type: string
                            timeAdded:
                              format: date-time
                              type: string
                            value:
                              pattern: ^([a-z0-9]([-a-z0-9]*[a-z0-9])?(\.[a-z0-9]([-a-z0-9]*[a-z0-9])?)*/)?([A-Za-z0-9][-A-Za-z0-9_.]*)?[A-Za-z0-9]$
                              type: string
                          required:
                          - effect
                          - key
                          type: object
                        type: array
                        x-kubernetes-list-type: atomic
                      terminationGracePeriod:
                        description: |-
                          TerminationGracePeriod bounds a drain. When it ends, pods are deleted whatever protects them.
                          If it is unset, a drain may take for ever.
                        pattern: ^([0-9]+[smh])+$
                        type: string
                    required:
                    - nodeClassRef
                    - requirements
                    type: object
                    x-kubernetes-validations:
                    - message: a pool cannot have a requirement on karpenter.sh/nodepool
                      rule: self.requirements.all(r, r.key != 'karpenter.sh/nodepool')
                    - message: the group and kind of nodeClassRef cannot be changed
                      rule: self.nodeClassRef.group == oldSelf.nodeClassRef.group
                        && self.nodeClassRef.kind == oldSelf.nodeClassRef.kind
                required:
                - spec
                type: object
              weight:
                description: 'Weight orders pools: the heaviest is tried first. Unset
                  counts as 0.'
                format: int32
                maximum: 100
                minimum: 1
                type: integer
            required:
            - template
            type: object
            x-kubernetes-validations:
            - message: replicas can be neither added to a pool nor removed from it
              rule: has(self.replicas) == has(oldSelf.replicas)
            - message: a pool with replicas can limit only nodes
              rule: '!has(self.replicas) || !has(self.limits) || size(self.limits)
                == (''nodes'' in self.limits ? 1 : 0)'
            - message: a pool with replicas cannot have a weight
              rule: '!(has(self.replicas) && has(self.weight))'
          status:
            description: NodePoolStatus is what a pool has, and whether it can be
              used.
            properties:
              conditions:
                items:
                  description: Condition contains details for one aspect of the current
                    state of this API Resource.
                  properties:
                    lastTransitionTime:
                      description: |-
                        lastTransitionTime is the last time the condition transitioned from one status to another.
                        This should be when the underlying condition changed.  If that is not known, then using the time when the API field changed is acceptable.
                      format: date-time
                      type: string
                    message:
                      description: |-
                        message is a human readable message indicating details about the transition.
                        This may be an empty string.
                      maxLength: 32768
                      type: string
                    observedGeneration:
                      description: |-
                        observedGeneration represents the .metadata.generation that the condition was set based upon.
                        For instance, if .metadata.generation is currently 12, but the .status.conditions[x].observedGeneration is 9, the condition is out of date
                        with respect to the current state of the instance.
                      format: int64
                      minimum: 0
                      type: integer
                    reason:
                      description: |-
                        reason contains a programmatic identifier indicating the reason for the condition's last transition.
                        Producers of specific condition types may define expected values and meanings for this field,
                        and whether the values are considered a guaranteed API.
                        The value should be a CamelCase string.
                        This field may not be empty.
                      maxLength: 1024
                      minLength: 1
                      pattern: ^[A-Za-z]([A-Za-z0-9_,:]*[A-Za-z0-9_])?$
                      type: string
                    status:
                      description: status of the condition, one of True, False, Unknown.
                      enum:
                      - "True"
                      - "False"
                      - Unknown
                      type: string
                    type:
                      description: type of condition in CamelCase or in foo.example.com/CamelCase.
                      maxLength: 316
                      pattern: ^([a-z0-9]([-a-z0-9]*[a-z0-9])?(\.[a-z0-9]([-a-z0-9]*[a-z0-9])?)*/)?(([A-Za-z0-9][-A-Za-z0-9_.]*)?[A-Za-z0-9])$
                      type: string
                  required:
                  - lastTransitionTime
                  - message
                  - reason
                  - status
                  - type
                  type: object
                type: array
                x-kubernetes-list-map-keys:
                - type
                x-kubernetes-list-type: map
              nodeClassObservedGeneration:
                description: NodeClassObservedGeneration is the generation of the
                  node class that the conditions speak of.
                format: int64
                type: integer
              nodes:
                default: 0
                format: int64
                type: integer
              resources:
                additionalProperties:
                  anyOf:
                  - type: integer
                  - type: string
                  pattern: ^(\+|-)?(([0-9]+(\.[0-9]*)?)|(\.[0-9]+))(([KMGTPE]i)|[numkMGTPE]|([eE](\+|-)?(([0-9]+(\.[0-9]*)?)|(\.[0-9]+))))?$
                  x-kubernetes-int-or-string: true
                description: Resources is the total capacity of the pool's nodes.
                type: object
            type: object
        required:
        - spec
        type: object
    served: true
    storage: true
    subresources:
      scale:
        specReplicasPath: .spec.replicas
        statusReplicasPath: .status.nodes
      status: {}
