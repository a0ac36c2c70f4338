# A reconstruction. A user's one replica got a new node on every pass, up to the pool's limit of ten.
# The likely cause: the pod's first affinity term can never match, and once the planner had dropped
# it, it no longer saw the node on its way. karp must launch one node, however long the start-up
# taint lasts, and across a restart.
duration: 30m
manifests: [manifests/runaway-launch.yaml]

world:
  startupTaintsLast: 5m

timeline:
  - at: 3m
    restart: {}
