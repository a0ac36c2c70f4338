# A running pod of a service with a sidecar, as the API server gives it. APP and TEAM are replaced.
metadata:
  generateName: APP-7d9f8b6c5d-
  namespace: TEAM
  labels:
    app.kubernetes.io/name: APP
    app.kubernetes.io/instance: APP-production
    app.kubernetes.io/version: 2.41.7
    app.kubernetes.io/managed-by: Helm
    example.com/team: TEAM
    pod-template-hash: 7d9f8b6c5d
  annotations:
    checksum/config: 9f86d081884c7d659a2feaa0c55ad015a3bf4f1b2b0b822cd15d6c15b0f00a08
    kubectl.kubernetes.io/restartedAt: "2026-01-05T09:12:44Z"
    prometheus.io/scrape: "true"
    prometheus.io/port: "9090"
  ownerReferences:
    - {apiVersion: apps/v1, kind: ReplicaSet, name: APP-7d9f8b6c5d, controller: true, blockOwnerDeletion: true}
spec:
  serviceAccountName: APP
  schedulerName: default-scheduler
  restartPolicy: Always
  dnsPolicy: ClusterFirst
  terminationGracePeriodSeconds: 30
  priority: 0
  securityContext: {runAsNonRoot: true, fsGroup: 2000}
  nodeSelector: {kubernetes.io/os: linux}
  tolerations:
    - {key: node.kubernetes.io/not-ready, operator: Exists, effect: NoExecute, tolerationSeconds: 300}
    - {key: node.kubernetes.io/unreachable, operator: Exists, effect: NoExecute, tolerationSeconds: 300}
  topologySpreadConstraints:
    - maxSkew: 1
      topologyKey: topology.kubernetes.io/zone
      whenUnsatisfiable: ScheduleAnyway
      labelSelector: {matchLabels: {app.kubernetes.io/name: APP}}
  containers:
    - name: main
      image: example.com/TEAM/APP:2.41.7
      imagePullPolicy: IfNotPresent
      args: [serve, --config=/etc/APP/config.yaml, --listen=:8080]
      ports: [{name: http, containerPort: 8080, protocol: TCP}, {name: metrics, containerPort: 9090, protocol: TCP}]
      resources: {requests: {cpu: 260m, memory: 256Mi}, limits: {memory: 1Gi}}
      env:
        - {name: ENVIRONMENT, value: production}
        - {name: LOG_LEVEL, value: info}
        - {name: SERVICE_NAME, value: APP}
        - {name: DATABASE_URL, valueFrom: {secretKeyRef: {name: APP-database, key: url}}}
        - {name: CACHE_ADDRESS, value: "cache.TEAM.svc.cluster.local:6379"}
        - {name: BROKERS, value: "broker-0.events.svc.cluster.local:9092,broker-1.events.svc.cluster.local:9092"}
        - {name: OTEL_EXPORTER_OTLP_ENDPOINT, value: "http://collector.monitoring.svc.cluster.local:4317"}
        - {name: OTEL_RESOURCE_ATTRIBUTES, value: "service.name=APP,service.namespace=TEAM"}
        - {name: POD_NAME, valueFrom: {fieldRef: {apiVersion: v1, fieldPath: metadata.name}}}
        - {name: POD_IP, valueFrom: {fieldRef: {apiVersion: v1, fieldPath: status.podIP}}}
        - {name: AWS_REGION, value: us-east-1}
        - {name: AWS_ROLE_ARN, value: "arn:aws:iam::111122223333:role/APP"}
      readinessProbe: &probe
        {httpGet: {path: /healthz, port: http, scheme: HTTP}, periodSeconds: 10, timeoutSeconds: 1, successThreshold: 1, failureThreshold: 3}
      livenessProbe: *probe
      securityContext: &locked {readOnlyRootFilesystem: true, allowPrivilegeEscalation: false, capabilities: {drop: [ALL]}}
      terminationMessagePath: /dev/termination-log
      terminationMessagePolicy: File
      volumeMounts: &mounts
        - {name: config, mountPath: /etc/APP, readOnly: true}
        - {name: scratch, mountPath: /tmp}
        - {name: kube-api-access-x7k2p, mountPath: /var/run/secrets/kubernetes.io/serviceaccount, readOnly: true}
    - name: proxy
      image: example.com/platform/proxy:1.29.3
      imagePullPolicy: IfNotPresent
      args: [--service=APP, --log-level=warning]
      resources: {requests: {cpu: 20m, memory: 64Mi}, limits: {memory: 128Mi}}
      readinessProbe: *probe
      securityContext: *locked
      terminationMessagePath: /dev/termination-log
      terminationMessagePolicy: File
      volumeMounts: *mounts
  volumes:
    - {name: config, configMap: {name: APP-config, defaultMode: 420}}
    - {name: scratch, emptyDir: {}}
    - name: kube-api-access-x7k2p
      projected:
        defaultMode: 420
        sources:
          - serviceAccountToken: {expirationSeconds: 3607, path: token}
          - configMap: {name: kube-root-ca.crt, items: [{key: ca.crt, path: ca.crt}]}
          - downwardAPI: {items: [{path: namespace, fieldRef: {apiVersion: v1, fieldPath: metadata.namespace}}]}
status:
  phase: Running
  qosClass: Burstable
  startTime: &then "2026-01-05T09:12:50Z"
  hostIP: 10.0.17.4
  hostIPs: [{ip: 10.0.17.4}]
  podIP: 10.0.23.181
  podIPs: [{ip: 10.0.23.181}]
  conditions:
    - {type: PodReadyToStartContainers, status: "True", lastTransitionTime: *then}
    - {type: Initialized, status: "True", lastTransitionTime: *then}
    - {type: Ready, status: "True", lastTransitionTime: *then}
    - {type: ContainersReady, status: "True", lastTransitionTime: *then}
    - {type: PodScheduled, status: "True", lastTransitionTime: *then}
  containerStatuses:
    - name: main
      ready: true
      started: true
      state: {running: {startedAt: *then}}
      image: example.com/TEAM/APP:2.41.7
      imageID: example.com/TEAM/APP@sha256:2c26b46b68ffc68ff99b453c1d30413413422d706483bfa0f98a5e886266e7ae
      containerID: containerd://fcde2b2edba56bf408601fb721fe9b5c338d10ee429ea04fae5511b68fbf8fb9
      volumeMounts: *mounts
    - name: proxy
      ready: true
      started: true
      state: {running: {startedAt: *then}}
      image: example.com/platform/proxy:1.29.3
      imageID: example.com/platform/proxy@sha256:baa5a0964d3320fbc0c6a922140453c8513ea24ab8fd0577034804a967248096
      containerID: containerd://21f58d27f827d295ffcd860c65045685e3baf1ad4506caa0140113b316647534
      volumeMounts: *mounts
