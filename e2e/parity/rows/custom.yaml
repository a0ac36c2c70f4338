rows:
  - name: custom
    class:
      amiFamily: Custom
      amiSelectorTerms: &image [{id: $IMAGE(amazon-eks-node-1.34-v20260101)}]
      userData: "#!/bin/sh\r\n/opt/join --taint karpenter.sh/unregistered:NoExecute\r\n"
    pool: {template: {metadata: {labels: {team: data}}, spec: {taints: [{key: team, value: data, effect: NoSchedule}]}}}
    pod: {tolerations: [{key: team, operator: Exists}]}
    expect:
      userdata.text: "#!/bin/sh\r\n/opt/join --taint karpenter.sh/unregistered:NoExecute\r\n"
      template.BlockDeviceMapping.1.DeviceName: absent
      node.labels.team: data
      node.spec.taints.team:NoSchedule: value=data

  - name: custom-no-user-data
    class: {amiFamily: Custom, amiSelectorTerms: *image, kubelet: {maxPods: 12}}
    expect: {userdata.text: absent, claim.status.allocatable.pods: "12"}

  - name: custom-disks
    types: [m5.large, m5.xlarge]
    requirements: {karpenter.sh/capacity-type: {values: [spot]}}
    class:
      amiFamily: Custom
      amiSelectorTerms: *image
      blockDeviceMappings: [{deviceName: /dev/sda1, ebs: {volumeSize: 30Gi}}, {deviceName: /dev/sdb, ebs: {volumeSize: 70Gi}}]
    expect: {claim.status.capacity.ephemeral-storage.GiB: "70"}
