# Fields of a node class that mean the same in every family.
rows:
  - name: disks
    class:
      blockDeviceMappings:
        - deviceName: /dev/xvda
          ebs: {volumeSize: 100G, volumeType: gp3, iops: 5000, throughput: 250, encrypted: true, kmsKeyID: alias/nodes, deleteOnTermination: true}
        - {deviceName: /dev/xvdb, ebs: {snapshotID: snap-0123456789abcdef0, volumeInitializationRate: 200, deleteOnTermination: false}}
        - {deviceName: /dev/xvdc, ebs: {volumeSize: 1Ti, volumeType: io2, iops: 9000}}
    expect:
      template.BlockDeviceMapping.1.Ebs.VolumeSize: "94"
      template.BlockDeviceMapping.1.Ebs.KmsKeyId: alias/nodes
      template.BlockDeviceMapping.2.Ebs.VolumeSize: absent
      template.BlockDeviceMapping.3.Ebs.VolumeSize: "1024"

  - name: disks-root-volume
    class: {blockDeviceMappings: [{deviceName: /dev/xvda, ebs: {volumeSize: 10Gi}}, {deviceName: /dev/xvdb, rootVolume: true, ebs: {volumeSize: 200Gi}}]}
    expect: {claim.status.capacity.ephemeral-storage.GiB: "200"}

  - name: disks-raid-without-any
    class: {instanceStorePolicy: RAID0}
    expect: {claim.status.capacity.ephemeral-storage.GiB: "20"}

  - name: tags
    class: {tags: {team: data, Name: worker, "cost centre": "R&D <7>", empty: ""}}
    expect:
      instance.tags.Name: worker
      fleet.tags.volume.cost centre: R&D <7>
      template.tags.network-interface.team: data
      profile.tags.team: data

  - name: metadata
    class: {metadataOptions: {httpEndpoint: enabled, httpProtocolIPv6: enabled, httpPutResponseHopLimit: 3, httpTokens: optional}, detailedMonitoring: true}
    expect: {template.MetadataOptions.HttpPutResponseHopLimit: "3", template.MetadataOptions.HttpTokens: optional, template.Monitoring.Enabled: "true"}

  - name: public-address
    class: {associatePublicIPAddress: true}
    expect: {template.NetworkInterface.1.AssociatePublicIpAddress: "true"}

  - name: prefixes
    class: {associatePublicIPAddress: false, ipPrefixCount: 2}
    expect: {template.NetworkInterface.1.AssociatePublicIpAddress: "false", template.NetworkInterface.1.Ipv4PrefixCount: "2"}

  - name: primary-interface
    class: {networkInterfaces: [{networkCardIndex: 0, deviceIndex: 0, interfaceType: interface}]}
    expect: {template.NetworkInterface.1.SecurityGroupId: $GROUP}

  - name: connection-tracking
    types: [m4.large, m5.xlarge]
    class: {connectionTracking: {tcpEstablishedTimeout: 600, udpStreamTimeout: 120, udpTimeout: 45}}
    expect: {template.NetworkInterface.1.ConnectionTrackingSpecification.UdpTimeout: "45", fleet.offers.m4.large.us-east-1a: absent}

  - name: nested-virtualization-off
    class: {cpuOptions: {nestedVirtualization: disabled}}
    expect: {template.CpuOptions.NestedVirtualization: disabled}

  - name: context
    class: {context: reserved-for-aws}
    expect: {fleet.Context: reserved-for-aws}

  - name: own-profile
    class: {role: null, instanceProfile: made-by-terraform}
    expect: {template.IamInstanceProfile.Name: made-by-terraform, profile.roles: absent}

  - name: network-by-id
    class: {subnetSelectorTerms: [{id: $SUBNET4}, {id: $SUBNET2}], securityGroupSelectorTerms: [{id: $GROUP}, {name: $CLUSTER}]}
    requirements: {karpenter.sh/capacity-type: {values: [spot]}, topology.kubernetes.io/zone: null}
    expect: {fleet.offers.m5.large.us-east-1a: $SUBNET4, fleet.offers.m5.large.us-east-1c: absent, template.NetworkInterface.1.SecurityGroupId: $GROUP}

  - name: no-such-subnet
    class: {subnetSelectorTerms: [{tags: {tier: nowhere}}]}
    expect: {instances: "0", class.status.conditions.SubnetsReady: "*status=False"}

  - name: no-such-group
    class: {securityGroupSelectorTerms: [{name: nowhere}]}
    expect: {instances: "0", class.status.conditions.SecurityGroupsReady: "*status=False"}
