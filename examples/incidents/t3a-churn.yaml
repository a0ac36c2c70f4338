# A reconstruction. A user saw nodes made and removed without end for one Job, on t3a.large but not on
# t3.large, and the cause was never found. t3a-churn, t3a-cordon and short-jobs each model one cause.
# Here the pod fails within seconds on t3a.large, and the empty node is consolidated at once.
# Run it with --guard=false to see the loop.
duration: 2h
manifests: [manifests/batch-pool.yaml, manifests/report-job.yaml]

world:
  pods:
    - {name: report, node: {instanceType: t3a.large}, runFor: 5s, exitCode: 132}
    - {name: report, runFor: 10m}

timeline:
  # The cheapest offering that the pool allows.
  - at: 0s
    price: {instanceType: t3a.large, capacityType: spot, usd: 0.015}
