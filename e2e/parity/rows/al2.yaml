# AWS has no AL2 images for this version of Kubernetes, so the rows that launch select one by name.
rows:
  - name: al2
    class: {amiFamily: AL2, amiSelectorTerms: &image [{name: amazon-eks-node-1.34-v20260101, owner: "602401143452"}]}
    expect:
      userdata.bootstrap.cluster: $CLUSTER
      userdata.bootstrap.--b64-cluster-ca: $CA
      userdata.bootstrap.--dns-cluster-ip: 10.96.0.10
      userdata.bootstrap.--use-max-pods: "false"
      userdata.kubelet.--max-pods: "29"
      userdata.parts.1.text: "*/var/log/user-data.log*"

  - name: al2-alias
    class: {amiSelectorTerms: [{alias: al2@v20200101}]}
    expect: {instances: "0", class.status.conditions.AMIsReady: "*status=False"}

  - name: al2-kubelet
    class:
      amiFamily: AL2
      amiSelectorTerms: *image
      kubelet:
        clusterDNS: [169.254.20.10, 10.96.0.11]
        maxPods: 40
        podsPerCore: 12
        systemReserved: {cpu: 50m, memory: 200Mi}
        kubeReserved: {cpu: 120m, memory: 1Gi, ephemeral-storage: 2Gi}
        evictionHard: {memory.available: 300Mi, nodefs.available: 5%}
        evictionSoft: {memory.available: 10%}
        evictionSoftGracePeriod: {memory.available: 90s}
        evictionMaxPodGracePeriod: 45
        imageGCHighThresholdPercent: 80
        imageGCLowThresholdPercent: 60
        cpuCFSQuota: true
    pool: {template: {spec: {taints: [{key: team, value: data, effect: NoSchedule}, {key: slow, effect: PreferNoSchedule}]}}}
    pod: {tolerations: [{key: team, operator: Exists}, {key: slow, operator: Exists}]}
    expect:
      userdata.kubelet.--eviction-hard.memory.available: <300Mi
      userdata.kubelet.--max-pods: "40"
      userdata.taints.team:NoSchedule: data

  - name: al2-script
    class: {amiFamily: AL2, amiSelectorTerms: *image, userData: "#!/bin/bash\r\nyum install -y htop\r\n"}
    expect: {userdata.parts.1.text: "#!/bin/bash\nyum install -y htop", userdata.parts.2.text: "*/etc/eks/bootstrap.sh"}

  - name: al2-mime
    class:
      amiFamily: AL2
      amiSelectorTerms: *image
      userData: |
        Content-Type: multipart/mixed; boundary=cut
        MIME-Version: 1.0

        --cut
        Content-Type: text/cloud-boothook; charset="us-ascii"

        cloud-init-per once data mkdir /data
        --cut
        Content-Type: text/x-shellscript
        Content-Transfer-Encoding: base64

        IyEvYmluL3NoCnRydWUK
        --cut--
    expect: {userdata.parts.1.type: text/cloud-boothook, userdata.parts.2.text: "#!/bin/sh\ntrue"}

  - name: al2-raid
    types: [m5d.large]
    class: {amiFamily: AL2, amiSelectorTerms: *image, instanceStorePolicy: RAID0}
    expect: {userdata.bootstrap.--local-disks: raid0}

  - name: al2-dns-on-ipv6
    class: {amiFamily: AL2, amiSelectorTerms: *image, kubelet: {clusterDNS: ["fd00:96::b"]}}
    expect: {userdata.bootstrap.--ip-family: ipv6}
