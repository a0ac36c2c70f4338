image:
  # Required: where you pushed the result of `make image`.
  repository: ""
  # The chart's appVersion if empty. A digest wins over a tag.
  tag: ""
  digest: ""
  pullPolicy: IfNotPresent
imagePullSecrets: []

# One leads and the other stands by. 0 stops karp and keeps its logs.
replicas: 2

# aws, or simulated for a test cluster. The simulated cloud adds the rights to play the kubelets.
cloud: aws

# Record and propose, with read-only rights.
shadow: false

# Give a shadow a leader's rights in Kubernetes, so that `karp preflight` can check them. It still changes nothing.
preflight: false

aws:
  # Required on AWS, and for an archive.
  region: ""
  # The role to assume by IRSA. Leave it empty with EKS Pod Identity.
  roleArn: ""

# The options of docs/settings.md in camelCase, under the names of Karpenter's chart. One that is
# left out has karp's default.
settings:
  # Required on AWS.
  clusterName: ""
  # Without one, spot interruptions are not handled.
  interruptionQueue: ""
  # Karpenter's namespace, if that is not this release's: only a shared lease keeps the two apart.
  leaderElectionNamespace: ""
  # As in {spotToSpotConsolidation: true}. reservedCapacity is on unless it is set to false; nodeRepair, staticCapacity,
  # nodeOverlay and capacityBuffer are off. The last two need their CRDs, and add the rights that they use.
  featureGates: {}
  # Keep away from zones that ARC has shifted the cluster from. The role needs arc-zonal-shift:GetManagedResource.
  # enableZonalShift: true
  # What the eviction of one pod is worth, in dollars. More gives a calmer cluster, and 0 takes every saving at once.
  # evictionPrice: 0.01

# The event log of each replica.
log:
  # false uses an emptyDir. A replica's history is then lost with its pod, and so at every upgrade,
  # except for what has been archived. Scaling is not affected. The pod requests volumeGiB of
  # ephemeral storage, unless `resources` says otherwise.
  persistent: true
  # The cluster's default if empty. A new EKS cluster has no default.
  storageClassName: ""
  # At least one and a half times retentionGiB.
  volumeGiB: 16
  retentionGiB: 8
  retentionAge: 336h
  # As in s3://BUCKET/CLUSTER: sealed segments are copied there.
  archive: ""

# The garbage collector is told the memory limit. A CPU limit would only delay decisions.
resources:
  requests: {cpu: 500m, memory: 1Gi}
  limits: {memory: 1Gi}

# Named after the release if empty.
serviceAccountName: ""

# Who may ask karp with `kubectl karp`, besides those who may exec in this namespace anyway. These are a
# RoleBinding's subjects, as in [{kind: Group, name: on-call}]. They can run karp's program with karp's own rights.
readers: []

# Whatever these say, a replica never runs on a node of a NodePool, nor beside the other replica.
nodeSelector:
  kubernetes.io/os: linux
tolerations:
  - {key: CriticalAddonsOnly, operator: Exists}
priorityClassName: system-cluster-critical
# The node's resolver, since the cluster's DNS may be waiting for a node from karp.
dnsPolicy: Default

podLabels: {}
podAnnotations: {}
# More variables by name, such as HTTPS_PROXY.
env: {}

monitoring:
  # These two need the Prometheus Operator's CRDs.
  serviceMonitor: false
  alerts: false
  # A ConfigMap that Grafana's sidecar picks up.
  dashboard: false
  # For all three, so that your Prometheus selects them.
  labels: {}
