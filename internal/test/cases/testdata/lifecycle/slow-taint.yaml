# A healthy scale-up, on nodes that keep an undeclared taint for 90 seconds.
duration: 30m
catalog: ../catalog.yaml
manifests: [../class.yaml, patient.yaml]
world: {nodes: [{taint: {key: example.com/starting, effect: NoSchedule, for: 90s, by: agent}}]}
timeline: [{at: 8m, scale: {object: deployment/web, replicas: 2}}, {at: 13m, scale: {object: deployment/web, replicas: 3}}]
