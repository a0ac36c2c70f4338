rows:
  - name: al2023
    expect:
      template.ImageId: $IMAGE(amazon-eks-node-al2023-x86_64-standard-1.34-v20260101)
      template.IamInstanceProfile.Name: $PROFILE
      template.MetadataOptions.HttpTokens: required
      template.BlockDeviceMapping.1.Ebs.VolumeSize: "20"
      template.CapacityReservationSpecification.CapacityReservationPreference: none
      fleet.OnDemandOptions.AllocationStrategy: lowest-price
      fleet.offers.m5.large.us-east-1a: $SUBNET1
      userdata.nodeadm.spec.cluster.apiServerEndpoint: $ENDPOINT
      userdata.nodeadm.spec.cluster.certificateAuthority: $CA
      userdata.nodeadm.spec.kubelet.config.clusterDNS: '["10.96.0.10"]'
      userdata.nodeadm.spec.kubelet.config.maxPods: "29"
      userdata.taints.karpenter.sh/unregistered:NoExecute: ""
      instance.tags.karpenter.sh/nodeclaim: $CLAIM
      profile.roles: $ROLE
      claim.annotations.karpenter.k8s.aws/instance-profile-name: $PROFILE
      claim.annotations.karpenter.k8s.aws/tagged: "true"
      claim.annotations.karpenter.sh/nodeclaim-min-values-relaxed: "false"
      claim.status.allocatable.cpu: 1930m
      node.labels.karpenter.k8s.aws/instance-tenancy: default
      node.labels.topology.k8s.aws/zone-id: $ZONE_ID

  - name: al2023-pinned
    class: {amiSelectorTerms: [{alias: al2023@v20260201}]}
    expect: {template.ImageId: "*-v20260201)"}

  - name: al2023-by-name
    class: {amiFamily: AL2023, amiSelectorTerms: [{name: amazon-eks-node-al2023-*-standard-*, owner: "602401143452"}]}
    expect: {template.ImageId: "*x86_64-standard-1.34-v20260201)"}

  - name: al2023-by-parameter
    class:
      amiFamily: AL2023
      amiSelectorTerms: [{ssmParameter: /aws/service/eks/optimized-ami/1.34/amazon-linux-2023/x86_64/standard/recommended/image_id}]
    expect: {template.ImageId: "*x86_64-standard-1.34-v20260101)"}

  - name: al2023-no-such-release
    class: {amiSelectorTerms: [{alias: al2023@v20200101}]}
    expect: {instances: "0"}

  - name: al2023-kubelet
    class:
      kubelet:
        clusterDNS: [169.254.20.10, 10.96.0.11]
        maxPods: 40
        podsPerCore: 12
        systemReserved: {cpu: 50m, memory: 200Mi, ephemeral-storage: 1Gi, pid: "1000"}
        kubeReserved: {cpu: 120m, memory: 1Gi, ephemeral-storage: 2Gi}
        evictionHard: {memory.available: 5%, nodefs.available: 1Gi, nodefs.inodesFree: 8%}
        evictionSoft: {memory.available: 800Mi, nodefs.available: 15%}
        evictionSoftGracePeriod: {memory.available: 90s, nodefs.available: 2m}
        evictionMaxPodGracePeriod: 45
        imageGCHighThresholdPercent: 80
        imageGCLowThresholdPercent: 60
        cpuCFSQuota: false
    expect:
      userdata.nodeadm.spec.kubelet.config.evictionSoftGracePeriod.memory.available: 1m30s
      userdata.nodeadm.spec.kubelet.config.cpuCFSQuota: "false"
      userdata.nodeadm.spec.kubelet.config.maxPods: "40"
      claim.status.allocatable.cpu: 1830m
      claim.status.allocatable.pods: "24"

  - name: al2023-max-pods
    class: {kubelet: {maxPods: 110}}
    expect: {claim.status.allocatable.pods: "110"}

  - name: al2023-pods-per-core
    class: {kubelet: {podsPerCore: 4, evictionHard: {memory.available: 100%}}}
    expect: {userdata.nodeadm.spec.kubelet.config.maxPods: "8"}

  - name: al2023-script
    class: {userData: "#!/bin/bash\necho 'vm.max_map_count = 262144' >> /etc/sysctl.conf\n"}
    expect: {userdata.parts.1.type: text/x-shellscript, userdata.parts.1.text: "#!/bin/bash*sysctl.conf", userdata.parts.2.type: application/node.eks.aws}

  - name: al2023-carriage-returns
    class: {userData: "#!/bin/bash\r\nmkdir /data\r\nchmod 700 /data\r\n"}
    expect: {userdata.parts.1.text: "#!/bin/bash\nmkdir /data\nchmod 700 /data"}

  - name: al2023-node-config
    class:
      userData: |
        apiVersion: node.eks.aws/v1alpha1
        kind: NodeConfig
        spec:
          kubelet:
            config: {maxPods: 17, shutdownGracePeriod: 30s}
            flags: ["--node-labels=example.com/rack=r7", "--v=3"]
    expect:
      userdata.nodeadm.spec.kubelet.config.maxPods: "29"
      userdata.nodeadm.spec.kubelet.config.shutdownGracePeriod: 30s
      node.labels.example.com/rack: r7

  - name: al2023-cloud-config
    class: {userData: "#cloud-config\npackages: [htop]\n"}
    expect: {userdata.parts.2.type: application/node.eks.aws}

  - name: al2023-mime
    class:
      userData: |
        MIME-Version: 1.0
        Content-Type: multipart/mixed; boundary="cut"

        --cut
        Content-Type: text/cloud-config; charset="utf-8"
        Content-Disposition: attachment; filename="packages.yaml"

        packages: [htop]
        --cut
        Content-Type: application/node.eks.aws

        apiVersion: node.eks.aws/v1alpha1
        kind: NodeConfig
        spec: {containerd: {config: "version = 2"}}
        --cut
        Content-Type: text/x-shellscript

        #!/bin/sh
        touch /run/booted
        --cut--
    expect:
      userdata.parts.1.type: text/cloud-config
      userdata.nodeadm.spec.containerd.config: version = 2
      userdata.parts.3.text: "#!/bin/sh\ntouch /run/booted"

  - name: al2023-mime-unclosed
    class: {userData: "Content-Type: multipart/mixed; boundary=cut\n\n--cut\nContent-Type: text/x-shellscript\n\n#!/bin/sh\ntouch /run/booted\n--cut"}
    expect: {userdata.parts.1.text: "#!/bin/sh\ntouch /run/booted", userdata.parts.2.type: application/node.eks.aws}

  - name: al2023-raid
    types: [m5d.large]
    class: {instanceStorePolicy: RAID0}
    expect: {userdata.nodeadm.spec.instance.localStorage.strategy: RAID0, claim.status.capacity.ephemeral-storage: "75000000000"}
