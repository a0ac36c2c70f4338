# Room for one pod a node. The first node is ready 15 seconds before any other that is launched with it.
duration: 5m
catalog: ../catalog.yaml
manifests: [../class.yaml, patient.yaml]
world: {boot: 45s, bootJitter: 0s, nodes: [{first: 1, boot: 30s}]}
