# The incident of this name with only its pool's two types in the catalog, so that its many variants run quickly.
duration: 30m
manifests: [../../../../../examples/incidents/manifests/runaway-launch.yaml]
catalog:
  - {name: t3a.2xlarge, onDemandUSD: 0.3008, allocatable: {cpu: 8, memory: 32Gi}}
  - {name: t3.2xlarge, onDemandUSD: 0.3328, allocatable: {cpu: 8, memory: 32Gi}}
