# A node becomes empty a minute before karp loses its log.
duration: 4h
catalog: ../catalog.yaml
manifests: [../class.yaml, patient.yaml]
timeline: [{at: 2h, scale: {object: deployment/web, replicas: 0}}, {at: 121m, restart: {loseLog: true}}]
