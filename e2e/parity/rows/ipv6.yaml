setup: {dns: "fd00:96::a", serviceIPv6CIDR: "fd00:96::/108"}
rows:
  - name: ipv6-al2023
    class: {ipPrefixCount: 1}
    expect:
      template.NetworkInterface.1.PrimaryIpv6: "true"
      template.NetworkInterface.1.Ipv6PrefixCount: "1"
      userdata.nodeadm.spec.cluster.cidr: fd00:96::/108

  - name: ipv6-al2
    class: {amiFamily: AL2, amiSelectorTerms: &image [{id: $IMAGE(amazon-eks-node-1.34-v20260101)}]}
    expect: {template.NetworkInterface.1.Ipv6AddressCount: "1", userdata.bootstrap.--ip-family: ipv6}

  - name: ipv6-bottlerocket
    class: {amiSelectorTerms: [{alias: bottlerocket@latest}]}
    expect: {userdata.toml.settings.kubernetes.cluster-dns-ip: "fd00:96::a"}

  - name: ipv6-custom
    class: {amiFamily: Custom, amiSelectorTerms: *image, userData: "#!/bin/sh\n/opt/join\n"}
    expect: {template.NetworkInterface.1.PrimaryIpv6: "true"}
