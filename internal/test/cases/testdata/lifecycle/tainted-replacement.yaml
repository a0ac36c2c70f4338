# Every node has an undeclared taint for three minutes. The first one drifts.
duration: 40m
catalog: ../catalog.yaml
manifests: [../class.yaml, patient.yaml]
world: {nodes: [{taint: {key: example.com/starting, effect: NoSchedule, for: 3m, by: agent}}]}
timeline: [{at: 8m, newImage: true}]
