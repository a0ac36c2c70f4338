# Another controller throws the pods off each node three minutes after it joins.
duration: 20m
catalog: ../catalog.yaml
manifests: [../class.yaml, patient.yaml]
world: {nodes: [{taint: {key: example.com/bad, effect: NoExecute, after: 3m, by: agent}}]}
