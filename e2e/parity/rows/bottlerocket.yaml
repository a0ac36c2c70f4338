rows:
  - name: bottlerocket
    class: {amiSelectorTerms: &image [{alias: bottlerocket@latest}]}
    expect:
      template.ImageId: $IMAGE(bottlerocket-x86_64-*
      template.BlockDeviceMapping.1.Ebs.VolumeSize: "4"
      template.BlockDeviceMapping.2.DeviceName: /dev/xvdb
      userdata.toml.settings.kubernetes.api-server: $ENDPOINT
      userdata.toml.settings.kubernetes.max-pods: "29"
      userdata.taints.karpenter.sh/unregistered:NoExecute: ""

  - name: bottlerocket-arm
    types: [m6g.large]
    class: {amiSelectorTerms: *image}
    expect: {template.ImageId: $IMAGE(bottlerocket-arm64-*}

  - name: bottlerocket-gpu
    types: [g5g.xlarge]
    class: {amiSelectorTerms: *image}
    expect: {template.ImageId: $IMAGE(bottlerocket-nvidia-arm64-*, claim.status.capacity.nvidia.com/gpu: "1"}

  - name: bottlerocket-neuron
    types: [inf2.xlarge]
    class: {amiSelectorTerms: *image}
    expect: {template.ImageId: $IMAGE(bottlerocket-x86_64-*, claim.status.capacity.aws.amazon.com/neuroncore: "2"}

  - name: bottlerocket-kubelet
    class:
      amiSelectorTerms: *image
      kubelet:
        clusterDNS: [169.254.20.10, 10.96.0.11]
        maxPods: 60
        podsPerCore: 4
        systemReserved: {cpu: 50m, memory: 200Mi}
        kubeReserved: {cpu: 120m}
        evictionHard: {memory.available: 4%}
        evictionSoft: {memory.available: 900Mi}
        evictionSoftGracePeriod: {memory.available: 90s}
        evictionMaxPodGracePeriod: 45
        imageGCHighThresholdPercent: 80
        imageGCLowThresholdPercent: 60
        cpuCFSQuota: false
    expect:
      userdata.toml.settings.kubernetes.image-gc-high-threshold-percent: '"80"'
      userdata.toml.settings.kubernetes.cluster-dns-ip: 169.254.20.10
      claim.status.allocatable.pods: "60"

  - name: bottlerocket-settings
    class:
      amiSelectorTerms: *image
      kubelet: {kubeReserved: {cpu: 120m}}
      userData: |
        [settings.kubernetes]
        cluster-name = "another"
        max-pods = 17
        registry-qps = 20
        allowed-unsafe-sysctls = ["net.core.somaxconn"]
        [settings.kubernetes.kube-reserved]
        memory = "2Gi"
        [settings.kubernetes.eviction-hard]
        "memory.available" = "12%"
        [settings.kubernetes.node-labels]
        "example.com/rack" = "r7"
        team = "theirs"
        [settings.kubernetes.node-taints]
        stray = ["yes:NoSchedule"]
        [settings.host-containers.admin]
        enabled = true
        [settings.kernel.sysctl]
        "vm.max_map_count" = "262144"
    pool: {template: {metadata: {labels: {team: ours}}, spec: {taints: [{key: team, value: ours, effect: NoSchedule}, {key: team, effect: NoExecute}]}}}
    pod: {tolerations: [{key: team, operator: Exists}]}
    expect:
      userdata.toml.settings.kubernetes.cluster-name: $CLUSTER
      userdata.toml.settings.kubernetes.registry-qps: "20"
      userdata.toml.settings.host-containers.admin.enabled: "true"
      userdata.labels.team: ours
      userdata.taints.stray:NoSchedule: absent
      node.labels.example.com/rack: r7

  - name: bottlerocket-unknown-key
    class: {amiSelectorTerms: *image, userData: "[settings.kubernetes]\nregistry-qsp = 20\nevent-qps = 9\n"}
    expect: {userdata.toml.settings.kubernetes.registry-qsp: absent, userdata.toml.settings.kubernetes.event-qps: "9"}

  - name: bottlerocket-stray-keys
    class:
      amiSelectorTerms: *image
      userData: |
        note = "outside the settings"
        [kubernetes]
        registry-qps = 20
        [settings.kubernetes.static-pods.agent]
        enabled = false
        enbaled = true
        [settings.bootstrap-commands.motd]
        commands = [["apiclient", "set", "motd=hello"]]
        mode = "once"
        essential = false
        remark = "none"
    expect:
      userdata.toml.note: absent
      userdata.toml.kubernetes.registry-qps: absent
      userdata.toml.settings.kubernetes.static-pods.agent.enbaled: absent
      userdata.toml.settings.bootstrap-commands.motd.remark: absent
      userdata.toml.settings.bootstrap-commands.motd.mode: once

  - name: bottlerocket-not-toml
    class: {amiSelectorTerms: *image, userData: "#!/bin/bash\necho hello\n"}
    expect: {instances: "0"}

  - name: bottlerocket-raid
    types: [m5d.large]
    class: {amiSelectorTerms: *image, instanceStorePolicy: RAID0}
    expect: {userdata.toml.settings.bootstrap-commands.000-mount-instance-storage.commands: '*["apiclient","ephemeral-storage","bind"]]'}

  - name: bottlerocket-disks
    class:
      amiSelectorTerms: *image
      blockDeviceMappings: [{deviceName: /dev/xvda, ebs: {volumeSize: 8Gi}}, {deviceName: /dev/xvdb, ebs: {volumeSize: 120Gi, volumeType: gp3}}]
    expect: {claim.status.capacity.ephemeral-storage.GiB: "120"}
