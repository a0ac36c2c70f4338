rows:
  - name: windows
    types: [m5.large, m6g.large]
    requirements: {kubernetes.io/os: {values: [windows]}}
    class: {amiSelectorTerms: [{alias: windows2022@latest}]}
    pod:
      nodeSelector: {node.kubernetes.io/windows-build: 10.0.20348}
      containers: [{name: main, image: example.com/app, resources: {limits: {vpc.amazonaws.com/PrivateIPv4Address: 1}}}]
    expect:
      template.ImageId: $IMAGE(Windows_Server-2022-English-Core-*
      template.BlockDeviceMapping.1.DeviceName: /dev/sda1
      claim.status.capacity.pods: "110"
      claim.status.capacity.vpc.amazonaws.com/PrivateIPv4Address: "9"
      node.labels.kubernetes.io/os: windows

  - name: windows-settings
    class:
      amiFamily: Windows2019
      amiSelectorTerms: [{id: $IMAGE(Windows_Server-2019-English-Core-EKS_Optimized-1.34-v20260101)}]
      userData: Write-Host "it's $env:COMPUTERNAME"
      kubelet: {maxPods: 20, clusterDNS: [10.0.0.2, 10.0.0.3], systemReserved: {memory: 1Gi}, evictionHard: {memory.available: 5%}}
    pool: {template: {metadata: {labels: {team: web}}, spec: {taints: [{key: os, value: windows, effect: NoSchedule}]}}}
    pod: {tolerations: [{key: os, operator: Exists}]}
    expect:
      userdata.powershell.text: "Write-Host \"it's $env:COMPUTERNAME\"\nStart-EKSBootstrap.ps1"
      userdata.powershell.-DNSClusterIP: 10.0.0.2
      userdata.taints.os:NoSchedule: windows
      node.labels.node.kubernetes.io/windows-build: 10.0.17763
