# Ten nodes drift, five at a time, while their pods may go only one at a time.
duration: 50m
catalog: ../catalog.yaml
manifests: [../class.yaml, patient.yaml]
world: {pods: [{name: web, readyAfter: 30s}]}
timeline: [{at: 1m, scale: {object: deployment/web, replicas: 10}}, {at: 5m, newImage: true}]
