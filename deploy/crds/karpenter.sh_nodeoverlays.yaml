---
apiVersion: apiextensions.k8s.io/v1
kind: CustomResourceDefinition
metadata:
  annotations:
    controller-gen.kubebuilder.io/version: v0.22.0
  name: nodeoverlays.karpenter.sh
spec:
  group: karpenter.sh
  names:
    categories:
    - karpenter
    kind: NodeOverlay
    listKind: NodeOverlayList
    plural: nodeoverlays
    shortNames:
    - overlays
    singular: nodeoverlay
  scope: Cluster
  versions:
  - additionalPrinterColumns:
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
    name: v1alpha1
    schema:
      openAPIV3Schema:
        description: 'NodeOverlay corrects what is known of some instance types: their
          price, or resources that they have.'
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
            description: NodeOverlaySpec says which offerings an overlay covers, and
              what it sets for them.
            properties:
              capacity:
                additionalProperties:
                  anyOf:
                  - type: integer
                  - type: string
                  pattern: ^(\+|-)?(([0-9]+(\.[0-9]*)?)|(\.[0-9]+))(([KMGTPE]i)|[numkMGTPE]|([eE](\+|-)?(([0-9]+(\.[0-9]*)?)|(\.[0-9]+))))?$
                  x-kubernetes-int-or-string: true
                description: Capacity lists resources that the types' nodes will have.
                  Something on the node must advertise them.
                type: object
                x-kubernetes-validations:
                - message: an overlay cannot set cpu, memory, ephemeral-storage or
                    pods
                  rule: '[''cpu'',''memory'',''ephemeral-storage'',''pods''].all(k,
                    !(k in self))'
              price:
                description: Price takes the place of the cloud's, in dollars an hour.
                pattern: ^[0-9]+(\.[0-9]+)?$
                type: string
              priceAdjustment:
                description: PriceAdjustment changes the cloud's price by some dollars
                  an hour, as in +0.5, or by a share, as in -10%.
                pattern: ^([-+][0-9]*\.?[0-9]+|\+[0-9]*\.?[0-9]+%|-[0-9]{1,2}(\.[0-9]+)?%|-100%)$
                type: string
              requirements:
                description: Requirements must all hold for the labels of an offering,
                  its type and its pool's template. An empty list covers everything.
                items:
                  description: OverlayRequirement is a test of one label. It converts
                    to and from corev1.NodeSelectorRequirement.
                  properties:
                    key:
                      description: Key is the label's key.
                      maxLength: 316
                      pattern: ^([a-z0-9]([-a-z0-9]*[a-z0-9])?(\.[a-z0-9]([-a-z0-9]*[a-z0-9])?)*/)?([A-Za-z0-9][-A-Za-z0-9_.]*)?[A-Za-z0-9]$
                      type: string
                      x-kubernetes-validations:
                      - message: an overlay cannot select a hostname
                        rule: self != 'kubernetes.io/hostname'
                      - message: this is not a known label of the reserved domain
                          karpenter.sh
                        rule: '!self.find(''^[^/]+'').endsWith(''karpenter.sh'') ||
                          self in [''karpenter.sh/capacity-type'',''karpenter.sh/nodepool'']'
                      - message: this is not a label of the reserved domain karpenter.k8s.aws
                          that an overlay can select
                        rule: '!self.find(''^[^/]+'').endsWith(''karpenter.k8s.aws'')
                          || self in [''karpenter.k8s.aws/ec2nodeclass'',''karpenter.k8s.aws/instance-category'',''karpenter.k8s.aws/instance-family'',''karpenter.k8s.aws/instance-generation'',''karpenter.k8s.aws/instance-size'',''karpenter.k8s.aws/instance-hypervisor'',''karpenter.k8s.aws/instance-local-nvme'',''karpenter.k8s.aws/instance-memory'',''karpenter.k8s.aws/instance-capability-flex'',''karpenter.k8s.aws/instance-encryption-in-transit-supported'',''karpenter.k8s.aws/instance-ebs-bandwidth'',''karpenter.k8s.aws/instance-network-bandwidth'',''karpenter.k8s.aws/instance-cpu'',''karpenter.k8s.aws/instance-cpu-manufacturer'',''karpenter.k8s.aws/instance-cpu-sustained-clock-speed-mhz'',''karpenter.k8s.aws/instance-gpu-name'',''karpenter.k8s.aws/instance-gpu-manufacturer'',''karpenter.k8s.aws/instance-gpu-count'',''karpenter.k8s.aws/instance-gpu-memory'',''karpenter.k8s.aws/instance-accelerator-name'',''karpenter.k8s.aws/instance-accelerator-manufacturer'',''karpenter.k8s.aws/instance-accelerator-count'']'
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
                      description: Values is empty for Exists and DoesNotExist, and
                        one whole number for Gt, Lt, Gte and Lte.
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
                - message: the operators In and NotIn need at least one value
                  rule: self.all(r, !(r.operator in ['In','NotIn']) || (has(r.values)
                    && r.values.size() > 0))
                - message: the operators Gt, Lt, Gte and Lte take one whole number,
                    0 or more
                  rule: self.all(r, !(r.operator in ['Gt','Lt','Gte','Lte']) || (has(r.values)
                    && r.values.size() == 1 && int(r.values[0]) >= 0))
              weight:
                description: 'Weight decides between overlays that set the same thing:
                  the heaviest wins. Unset counts as 0.'
                format: int32
                maximum: 10000
                minimum: 1
                type: integer
            required:
            - requirements
            type: object
            x-kubernetes-validations:
            - message: set price or priceAdjustment, not both
              rule: '!(has(self.price) && has(self.priceAdjustment))'
          status:
            description: NodeOverlayStatus says whether an overlay is applied.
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
            type: object
        required:
        - spec
        type: object
    served: true
    storage: true
    subresources:
      status: {}
