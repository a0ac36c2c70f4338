# A reconstruction. A user saw nodes made and removed without end for one Job, on t3a.large but not on
# t3.large, and the cause was never found. t3a-churn, t3a-cordon and short-jobs each model one cause.
# Here nothing fails: a 30-second Job succeeds every five minutes, and each gets a new node.
# Run it with --guard=false to see the loop.
duration: 2h

manifests:
  - manifests/batch-pool.yaml
  - apiVersion: batch/v1
    kind: CronJob
    metadata: {name: report}
    spec:
      schedule: "2/5 * * * *"
      jobTemplate:
        spec:
          template:
            spec:
              restartPolicy: Never
              nodeSelector: {team: ops}
              containers:
                - {name: main, image: example.com/report, resources: {requests: {cpu: "1", memory: 4Gi}}}

world:
  pods:
    - {name: report, runFor: 30s}

timeline:
  # The cheapest offering that the pool allows.
  - at: 0s
    price: {instanceType: t3a.large, capacityType: spot, usd: 0.015}
