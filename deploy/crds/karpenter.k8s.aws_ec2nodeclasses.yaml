---
apiVersion: apiextensions.k8s.io/v1
kind: CustomResourceDefinition
metadata:
  annotations:
    controller-gen.kubebuilder.io/version: v0.22.0
  name: ec2nodeclasses.karpenter.k8s.aws
spec:
  group: karpenter.k8s.aws
  names:
    categories:
    - karpenter
    kind: EC2NodeClass
    listKind: EC2NodeClassList
    plural: ec2nodeclasses
    shortNames:
    - ec2nc
    - ec2ncs
    singular: ec2nodeclass
  scope: Cluster
  versions:
  - additionalPrinterColumns:
    - jsonPath: .status.conditions[?(@.type=="Ready")].status
      name: Ready
      type: string
    - jsonPath: .metadata.creationTimestamp
      name: Age
      type: date
    - jsonPath: .spec.role
      name: Role
      priority: 1
      type: string
    name: v1
    schema:
      openAPIV3Schema:
        description: 'EC2NodeClass holds the AWS settings of nodes: network, image,
          identity and disks.'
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
            description: |-
              EC2NodeClassSpec is a class's settings. In each list of selector terms, any one term is enough,
              and all the fields of a term must match.
            properties:
              amiFamily:
                description: AMIFamily decides the form of the user data and the default
                  disks. An alias implies it.
                enum:
                - AL2
                - AL2023
                - Bottlerocket
                - Custom
                - Windows2019
                - Windows2022
                - Windows2025
                type: string
              amiSelectorTerms:
                items:
                  description: AMISelectorTerm selects images.
                  properties:
                    alias:
                      description: Alias names a family's EKS images, as in al2023@latest
                        or bottlerocket@v1.39.0.
                      maxLength: 30
                      type: string
                      x-kubernetes-validations:
                      - message: an alias is al2, al2023 or bottlerocket, then @ and
                          a version; or windows2019, windows2022 or windows2025, then
                          @latest
                        rule: self.matches('^((al2|al2023|bottlerocket)@.+|windows20(19|22|25)@latest)$')
                    id:
                      pattern: ami-[0-9a-z]+
                      type: string
                    name:
                      type: string
                    owner:
                      description: Owner is an account ID, self, amazon or aws-marketplace.
                      type: string
                    ssmParameter:
                      description: SSMParameter names a parameter that holds an image's
                        ID.
                      type: string
                    tags:
                      additionalProperties:
                        type: string
                      description: Tags must all be present. The value * matches any
                        value.
                      maxProperties: 20
                      type: object
                      x-kubernetes-validations:
                      - message: a tag's key and value cannot be empty
                        rule: self.all(k, k != '' && self[k] != '')
                  type: object
                maxItems: 30
                minItems: 1
                type: array
                x-kubernetes-validations:
                - message: each term needs alias, id, name, tags or ssmParameter
                  rule: self.all(t, has(t.alias) || has(t.id) || has(t.name) || has(t.tags)
                    || has(t.ssmParameter))
                - message: a term with id can have no other field
                  rule: self.all(t, !has(t.id) || !(has(t.alias) || has(t.tags) ||
                    has(t.name) || has(t.owner)))
                - message: a term with alias can have no other field
                  rule: self.all(t, !has(t.alias) || !(has(t.id) || has(t.tags) ||
                    has(t.name) || has(t.owner)))
                - message: a term with alias must be the only term
                  rule: self.size() == 1 || self.all(t, !has(t.alias))
              associatePublicIPAddress:
                description: AssociatePublicIPAddress overrides the subnet's choice
                  of giving instances a public address.
                type: boolean
              blockDeviceMappings:
                description: BlockDeviceMappings replace the family's default disks.
                items:
                  description: BlockDeviceMapping attaches one volume at launch.
                  properties:
                    deviceName:
                      type: string
                    ebs:
                      description: BlockDevice describes an EBS volume.
                      properties:
                        deleteOnTermination:
                          type: boolean
                        encrypted:
                          type: boolean
                        iops:
                          format: int64
                          type: integer
                        kmsKeyID:
                          type: string
                        snapshotID:
                          type: string
                        throughput:
                          description: Throughput is in MiB a second, for gp3.
                          format: int64
                          type: integer
                        volumeInitializationRate:
                          description: VolumeInitializationRate is how many MiB a
                            second are fetched from the snapshot.
                          format: int32
                          maximum: 300
                          minimum: 100
                          type: integer
                        volumeSize:
                          description: VolumeSize is a whole number of Gi, G, Ti or
                            T, up to 64T. It is rounded up to GiB.
                          pattern: ^(([1-9][0-9]{0,3}|[1-4][0-9]{4}|5[0-8][0-9]{3}|59000)Gi|([1-9][0-9]{0,3}|[1-5][0-9]{4}|6[0-3][0-9]{3}|64000)G|([1-9]|[1-4][0-9]|5[0-8])Ti|([1-9]|[1-5][0-9]|6[0-4])T)$
                          type: string
                        volumeType:
                          enum:
                          - standard
                          - io1
                          - io2
                          - gp2
                          - gp3
                          - sc1
                          - st1
                          type: string
                      type: object
                      x-kubernetes-validations:
                      - message: a volume needs volumeSize or snapshotID
                        rule: has(self.volumeSize) || has(self.snapshotID)
                      - message: volumeInitializationRate needs snapshotID
                        rule: '!has(self.volumeInitializationRate) || (has(self.snapshotID)
                          && self.snapshotID.size() > 0)'
                    rootVolume:
                      description: RootVolume marks the volume that holds the kubelet's
                        folder, and so the node's ephemeral storage.
                      type: boolean
                  type: object
                maxItems: 50
                type: array
                x-kubernetes-validations:
                - message: only one mapping can be the root volume
                  rule: self.filter(m, has(m.rootVolume) && m.rootVolume).size() <
                    2
              capacityReservationSelectorTerms:
                description: CapacityReservationSelectorTerms selects the reservations
                  that pools which allow the capacity type reserved may use.
                items:
                  description: CapacityReservationSelectorTerm selects capacity reservations.
                  properties:
                    id:
                      pattern: ^cr-[0-9a-z]+$
                      type: string
                    instanceMatchCriteria:
                      enum:
                      - open
                      - targeted
                      type: string
                    ownerID:
                      pattern: ^[0-9]{12}$
                      type: string
                    tags:
                      additionalProperties:
                        type: string
                      description: Tags must all be present. The value * matches any
                        value.
                      maxProperties: 20
                      type: object
                      x-kubernetes-validations:
                      - message: a tag's key and value cannot be empty
                        rule: self.all(k, k != '' && self[k] != '')
                  type: object
                maxItems: 30
                type: array
                x-kubernetes-validations:
                - message: each term needs tags, id or instanceMatchCriteria
                  rule: self.all(t, has(t.tags) || has(t.id) || has(t.instanceMatchCriteria))
                - message: a term with id can have no other field
                  rule: self.size() == 0 || self.exists(t, !has(t.id) || !(has(t.tags)
                    || has(t.ownerID) || has(t.instanceMatchCriteria)))
              connectionTracking:
                description: ConnectionTracking sets how many seconds a network interface
                  remembers an idle connection.
                minProperties: 1
                properties:
                  tcpEstablishedTimeout:
                    format: int32
                    maximum: 432000
                    minimum: 60
                    type: integer
                  udpStreamTimeout:
                    format: int32
                    maximum: 180
                    minimum: 60
                    type: integer
                  udpTimeout:
                    format: int32
                    maximum: 60
                    minimum: 30
                    type: integer
                type: object
              context:
                description: Context is passed to CreateFleet.
                type: string
              cpuOptions:
                description: CPUOptions configures an instance's processors.
                properties:
                  nestedVirtualization:
                    enum:
                    - enabled
                    - disabled
                    type: string
                type: object
              detailedMonitoring:
                description: DetailedMonitoring turns on CloudWatch's one-minute metrics.
                type: boolean
              instanceProfile:
                description: InstanceProfile is an instance profile that is kept by
                  someone else.
                minLength: 1
                type: string
              instanceStorePolicy:
                description: InstanceStorePolicy says what is done with an instance's
                  local disks.
                enum:
                - RAID0
                type: string
              ipPrefixCount:
                description: IPPrefixCount is how many IP prefixes the network interface
                  starts with.
                format: int32
                minimum: 0
                type: integer
              kubelet:
                description: |-
                  KubeletConfiguration holds the kubelet settings that a class can choose. They mean what they do
                  in the kubelet's own configuration file.
                properties:
                  clusterDNS:
                    items:
                      type: string
                    type: array
                  cpuCFSQuota:
                    type: boolean
                  evictionHard:
                    additionalProperties:
                      description: EvictionThreshold is a quantity or a percentage.
                      pattern: ^(([0-9]{1,2}(\.[0-9]{1,2})?|100(\.00?)?)%|[-+]?([0-9]+(\.[0-9]*)?|\.[0-9]+)([KMGTPE]i|[numkMGTPE]|[eE][-+]?([0-9]+(\.[0-9]*)?|\.[0-9]+))?)?$
                      type: string
                    description: Thresholds are the levels at which the kubelet evicts
                      pods, by signal.
                    type: object
                    x-kubernetes-validations:
                    - message: the signals are memory.available, nodefs.available,
                        nodefs.inodesFree, imagefs.available, imagefs.inodesFree and
                        pid.available
                      rule: self.all(k, k in ['memory.available','nodefs.available','nodefs.inodesFree','imagefs.available','imagefs.inodesFree','pid.available'])
                  evictionMaxPodGracePeriod:
                    format: int32
                    type: integer
                  evictionSoft:
                    additionalProperties:
                      description: EvictionThreshold is a quantity or a percentage.
                      pattern: ^(([0-9]{1,2}(\.[0-9]{1,2})?|100(\.00?)?)%|[-+]?([0-9]+(\.[0-9]*)?|\.[0-9]+)([KMGTPE]i|[numkMGTPE]|[eE][-+]?([0-9]+(\.[0-9]*)?|\.[0-9]+))?)?$
                      type: string
                    description: Thresholds are the levels at which the kubelet evicts
                      pods, by signal.
                    type: object
                    x-kubernetes-validations:
                    - message: the signals are memory.available, nodefs.available,
                        nodefs.inodesFree, imagefs.available, imagefs.inodesFree and
                        pid.available
                      rule: self.all(k, k in ['memory.available','nodefs.available','nodefs.inodesFree','imagefs.available','imagefs.inodesFree','pid.available'])
                  evictionSoftGracePeriod:
                    additionalProperties:
                      description: |-
                        Duration is a length of time as its author wrote it, such as "720h". It stays text because a
                        claim's spec is immutable, and the API server takes "720h0m0s" for a change. Empty means unset.
                      type: string
                    type: object
                    x-kubernetes-validations:
                    - message: the signals are memory.available, nodefs.available,
                        nodefs.inodesFree, imagefs.available, imagefs.inodesFree and
                        pid.available
                      rule: self.all(k, k in ['memory.available','nodefs.available','nodefs.inodesFree','imagefs.available','imagefs.inodesFree','pid.available'])
                  imageGCHighThresholdPercent:
                    format: int32
                    maximum: 100
                    minimum: 0
                    type: integer
                  imageGCLowThresholdPercent:
                    format: int32
                    maximum: 100
                    minimum: 0
                    type: integer
                  kubeReserved:
                    additionalProperties:
                      description: ReservedAmount is a quantity that is not negative.
                      pattern: ^\+?([0-9]+(\.[0-9]*)?|\.[0-9]+)([KMGTPE]i|[numkMGTPE]|[eE][-+]?([0-9]+(\.[0-9]*)?|\.[0-9]+))?$
                      type: string
                    description: Reservations are amounts that the kubelet keeps from
                      pods, by resource.
                    type: object
                    x-kubernetes-validations:
                    - message: only cpu, memory, ephemeral-storage and pid can be
                        reserved
                      rule: self.all(k, k in ['cpu','memory','ephemeral-storage','pid'])
                  maxPods:
                    format: int32
                    minimum: 0
                    type: integer
                  podsPerCore:
                    format: int32
                    minimum: 0
                    type: integer
                  systemReserved:
                    additionalProperties:
                      description: ReservedAmount is a quantity that is not negative.
                      pattern: ^\+?([0-9]+(\.[0-9]*)?|\.[0-9]+)([KMGTPE]i|[numkMGTPE]|[eE][-+]?([0-9]+(\.[0-9]*)?|\.[0-9]+))?$
                      type: string
                    description: Reservations are amounts that the kubelet keeps from
                      pods, by resource.
                    type: object
                    x-kubernetes-validations:
                    - message: only cpu, memory, ephemeral-storage and pid can be
                        reserved
                      rule: self.all(k, k in ['cpu','memory','ephemeral-storage','pid'])
                type: object
                x-kubernetes-validations:
                - message: imageGCLowThresholdPercent must be under imageGCHighThresholdPercent
                  rule: '!has(self.imageGCHighThresholdPercent) || !has(self.imageGCLowThresholdPercent)
                    || self.imageGCLowThresholdPercent < self.imageGCHighThresholdPercent'
                - message: each signal in evictionSoft needs an entry in evictionSoftGracePeriod
                  rule: '!has(self.evictionSoft) || self.evictionSoft.all(k, has(self.evictionSoftGracePeriod)
                    && k in self.evictionSoftGracePeriod)'
                - message: each signal in evictionSoftGracePeriod needs an entry in
                    evictionSoft
                  rule: '!has(self.evictionSoftGracePeriod) || self.evictionSoftGracePeriod.all(k,
                    has(self.evictionSoft) && k in self.evictionSoft)'
              metadataOptions:
                default:
                  httpEndpoint: enabled
                  httpProtocolIPv6: disabled
                  httpPutResponseHopLimit: 1
                  httpTokens: required
                description: MetadataOptions configures the instance metadata service.
                properties:
                  httpEndpoint:
                    default: enabled
                    enum:
                    - enabled
                    - disabled
                    type: string
                  httpProtocolIPv6:
                    default: disabled
                    enum:
                    - enabled
                    - disabled
                    type: string
                  httpPutResponseHopLimit:
                    default: 1
                    description: HTTPPutResponseHopLimit keeps pods outside the host's
                      network from the service when it is 1.
                    format: int64
                    maximum: 64
                    minimum: 1
                    type: integer
                  httpTokens:
                    default: required
                    enum:
                    - required
                    - optional
                    type: string
                type: object
              networkInterfaces:
                description: NetworkInterfaces lists an instance's interfaces. If
                  it is unset, a node gets EFAs only when a pod asks for one.
                items:
                  description: NetworkInterface is one of an instance's network interfaces.
                  properties:
                    deviceIndex:
                      format: int32
                      minimum: 0
                      type: integer
                    interfaceType:
                      description: InterfaceType is the kind of a network interface.
                      enum:
                      - interface
                      - efa-only
                      type: string
                    networkCardIndex:
                      format: int32
                      minimum: 0
                      type: integer
                  required:
                  - deviceIndex
                  - interfaceType
                  - networkCardIndex
                  type: object
                maxItems: 150
                type: array
                x-kubernetes-validations:
                - message: device 0 of card 0 must be listed, with the type interface
                  rule: self.size() == 0 || self.exists(n, n.networkCardIndex == 0
                    && n.deviceIndex == 0 && n.interfaceType == 'interface')
                - message: a card can have each device index once, and one efa-only
                    interface
                  rule: self.all(a, self.exists_one(b, a.networkCardIndex == b.networkCardIndex
                    && (a.deviceIndex == b.deviceIndex || (a.interfaceType == 'efa-only'
                    && b.interfaceType == 'efa-only'))))
              placementGroupSelector:
                description: PlacementGroupSelector selects the placement group that
                  instances are launched in.
                properties:
                  id:
                    pattern: ^pg-[0-9a-z]+$
                    type: string
                  name:
                    minLength: 1
                    type: string
                type: object
                x-kubernetes-validations:
                - message: set either name or id
                  rule: has(self.name) != has(self.id)
              role:
                description: Role is the nodes' IAM role. karp keeps an instance profile
                  for it.
                minLength: 1
                type: string
              securityGroupSelectorTerms:
                items:
                  description: SecurityGroupSelectorTerm selects security groups.
                  properties:
                    id:
                      pattern: sg-[0-9a-z]+
                      type: string
                    name:
                      description: Name is the group's name, not its Name tag.
                      type: string
                    tags:
                      additionalProperties:
                        type: string
                      description: Tags must all be present. The value * matches any
                        value.
                      maxProperties: 20
                      type: object
                      x-kubernetes-validations:
                      - message: a tag's key and value cannot be empty
                        rule: self.all(k, k != '' && self[k] != '')
                  type: object
                maxItems: 30
                minItems: 1
                type: array
                x-kubernetes-validations:
                - message: each term needs tags, id or name
                  rule: self.all(t, has(t.tags) || has(t.id) || has(t.name))
                - message: a term with id can have no other field
                  rule: self.size() == 0 || self.exists(t, !has(t.id) || !(has(t.tags)
                    || has(t.name)))
                - message: a term with name can have no other field
                  rule: self.size() == 0 || self.exists(t, !has(t.name) || !(has(t.tags)
                    || has(t.id)))
              subnetSelectorTerms:
                items:
                  description: SubnetSelectorTerm selects subnets.
                  properties:
                    id:
                      pattern: subnet-[0-9a-z]+
                      type: string
                    tags:
                      additionalProperties:
                        type: string
                      description: Tags must all be present. The value * matches any
                        value.
                      maxProperties: 20
                      type: object
                      x-kubernetes-validations:
                      - message: a tag's key and value cannot be empty
                        rule: self.all(k, k != '' && self[k] != '')
                  type: object
                maxItems: 30
                minItems: 1
                type: array
                x-kubernetes-validations:
                - message: each term needs tags or id
                  rule: self.all(t, has(t.tags) || has(t.id))
                - message: a term with id can have no other field
                  rule: self.size() == 0 || self.exists(t, !(has(t.id) && has(t.tags)))
              tags:
                additionalProperties:
                  type: string
                description: Tags are put on instances, volumes and launch templates.
                type: object
                x-kubernetes-validations:
                - message: a tag's key cannot be empty
                  rule: '!('''' in self)'
                - message: tags that begin with kubernetes.io/cluster are reserved
                  rule: self.all(k, !k.startsWith('kubernetes.io/cluster'))
                - message: the tags that name a node's cluster, pool, claim and class
                    are reserved
                  rule: '[''eks:eks-cluster-name'',''karpenter.sh/nodepool'',''karpenter.sh/nodeclaim'',''karpenter.k8s.aws/ec2nodeclass''].all(k,
                    !(k in self))'
              userData:
                description: UserData is merged with what the node needs to join.
                  The family Custom sends it as it is.
                type: string
            required:
            - amiSelectorTerms
            - securityGroupSelectorTerms
            - subnetSelectorTerms
            type: object
            x-kubernetes-validations:
            - message: set either role or instanceProfile
              rule: has(self.role) != has(self.instanceProfile)
            - message: amiFamily is needed unless amiSelectorTerms has an alias
              rule: has(self.amiFamily) || self.amiSelectorTerms.exists(t, has(t.alias))
            - message: amiFamily must be Custom or the family of the alias
              rule: '!has(self.amiFamily) || self.amiFamily == ''Custom'' || self.amiSelectorTerms.all(t,
                !has(t.alias) || t.alias.find(''^[^@]+'') == self.amiFamily.lowerAscii())'
          status:
            description: EC2NodeClassStatus is what a class's selectors found.
            properties:
              amis:
                items:
                  description: AMI is an image that a class selects.
                  properties:
                    deprecated:
                      type: boolean
                    id:
                      type: string
                    name:
                      type: string
                    requirements:
                      description: Requirements select the instance types that the
                        image serves.
                      items:
                        description: |-
                          A node selector requirement is a selector that contains values, a key, and an operator
                          that relates the key and values.
                        properties:
                          key:
                            description: The label key that the selector applies to.
                            type: string
                          operator:
                            description: |-
                              Represents a key's relationship to a set of values.
                              Valid operators are In, NotIn, Exists, DoesNotExist. Gt, and Lt.
                            type: string
                          values:
                            description: |-
                              An array of string values. If the operator is In or NotIn,
                              the values array must be non-empty. If the operator is Exists or DoesNotExist,
                              the values array must be empty. If the operator is Gt or Lt, the values
                              array must have a single element, which will be interpreted as an integer.
                              This array is replaced during a strategic merge patch.
                            items:
                              type: string
                            type: array
                            x-kubernetes-list-type: atomic
                        required:
                        - key
                        - operator
                        type: object
                      type: array
                  required:
                  - id
                  - requirements
                  type: object
                type: array
              capacityReservations:
                items:
                  description: CapacityReservation is a reservation that a class selects.
                  properties:
                    availabilityZone:
                      type: string
                    endTime:
                      format: date-time
                      type: string
                    id:
                      pattern: ^cr-[0-9a-z]+$
                      type: string
                    instanceMatchCriteria:
                      enum:
                      - open
                      - targeted
                      type: string
                    instanceType:
                      type: string
                    interruptible:
                      type: boolean
                    ownerID:
                      pattern: ^[0-9]{12}$
                      type: string
                    reservationType:
                      default: default
                      enum:
                      - default
                      - capacity-block
                      type: string
                    state:
                      default: active
                      enum:
                      - active
                      - expiring
                      type: string
                  required:
                  - availabilityZone
                  - id
                  - instanceMatchCriteria
                  - instanceType
                  - ownerID
                  type: object
                type: array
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
              instanceProfile:
                description: InstanceProfile is the profile that instances are launched
                  with.
                type: string
              securityGroups:
                items:
                  description: SecurityGroup is a security group that a class selects.
                  properties:
                    id:
                      type: string
                    name:
                      type: string
                  required:
                  - id
                  type: object
                type: array
              subnets:
                items:
                  description: Subnet is a subnet that a class selects.
                  properties:
                    id:
                      type: string
                    zone:
                      type: string
                    zoneID:
                      type: string
                  required:
                  - id
                  - zone
                  type: object
                type: array
            type: object
        type: object
    served: true
    storage: true
    subresources:
      status: {}
