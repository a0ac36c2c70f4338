apiVersion: apps/v1
kind: StatefulSet
metadata:
  name: {{ include "karp.name" . }}
  namespace: {{ .Release.Namespace | quote }}
  labels: {{- include "karp.labels" . | nindent 4 }}
spec:
  replicas: {{ .Values.replicas }}
  serviceName: {{ include "karp.name" . }}
  # A replica that cannot start must not keep the other from starting.
  podManagementPolicy: Parallel
  minReadySeconds: 10
  selector:
    matchLabels: {{- include "karp.selector" . | nindent 6 }}
  template:
    metadata:
      labels: {{- merge (include "karp.labels" . | fromYaml) (.Values.podLabels | default dict) | toYaml | nindent 8 }}
      {{- with .Values.podAnnotations }}
      annotations: {{- toYaml . | nindent 8 }}
      {{- end }}
    spec:
      serviceAccountName: {{ include "karp.account" . | quote }}
      dnsPolicy: {{ .Values.dnsPolicy }}
      enableServiceLinks: false
      # Actions under way, the log's last commit and its last upload.
      terminationGracePeriodSeconds: 45
      {{- range $field, $value := pick .Values "priorityClassName" "imagePullSecrets" "nodeSelector" "tolerations" }}
      {{- if $value }}
      {{ $field }}: {{ toJson $value }}
      {{- end }}
      {{- end }}
      affinity:
        nodeAffinity:
          requiredDuringSchedulingIgnoredDuringExecution:
            nodeSelectorTerms:
              - matchExpressions:
                  - {key: karpenter.sh/nodepool, operator: DoesNotExist}
        podAntiAffinity:
          requiredDuringSchedulingIgnoredDuringExecution:
            - topologyKey: kubernetes.io/hostname
              labelSelector:
                matchLabels: {{- include "karp.selector" . | nindent 18 }}
      topologySpreadConstraints:
        - topologyKey: topology.kubernetes.io/zone
          maxSkew: 1
          whenUnsatisfiable: ScheduleAnyway
          labelSelector:
            matchLabels: {{- include "karp.selector" . | nindent 14 }}
      securityContext:
        runAsNonRoot: true
        runAsUser: 65532
        runAsGroup: 65532
        fsGroup: 65532
        fsGroupChangePolicy: OnRootMismatch
        seccompProfile: {type: RuntimeDefault}
      containers:
        - name: karp
          image: {{ include "karp.image" . | quote }}
          imagePullPolicy: {{ .Values.image.pullPolicy }}
          args:
            - run
            - --log=/var/lib/karp
            - --cloud={{ .Values.cloud }}
            {{- if .Values.shadow }}
            - --shadow
            {{- end }}
          env:
            {{- range $name, $value := include "karp.variables" . | fromJson }}
            {{- if $value }}
            - {name: {{ toJson $name }}, value: {{ toJson $value }}}
            {{- end }}
            {{- end }}
            {{- if dig "limits" "memory" "" .Values.resources }}
            - name: MEMORY_LIMIT
              valueFrom:
                resourceFieldRef: {resource: limits.memory, divisor: "1"}
            {{- end }}
          ports:
            - {name: http-metrics, containerPort: 8080}
            - {name: health, containerPort: 8081}
          # Nothing answers until the log has been recovered.
          startupProbe:
            httpGet: {path: /healthz, port: health}
            periodSeconds: 5
            timeoutSeconds: 5
            failureThreshold: 60
          livenessProbe:
            httpGet: {path: /healthz, port: health}
            timeoutSeconds: 10
          readinessProbe:
            httpGet: {path: /readyz, port: health}
            timeoutSeconds: 10
          resources: {{- include "karp.resources" . | nindent 12 }}
          securityContext:
            readOnlyRootFilesystem: true
            allowPrivilegeEscalation: false
            capabilities: {drop: [ALL]}
          volumeMounts:
            - {name: log, mountPath: /var/lib/karp}
  {{- if not .Values.log.persistent }}
      volumes:
        - name: log
          emptyDir: {sizeLimit: {{ int .Values.log.volumeGiB }}Gi}
  {{- else }}
  volumeClaimTemplates:
    - apiVersion: v1
      kind: PersistentVolumeClaim
      metadata: {name: log}
      spec:
        accessModes: [ReadWriteOnce]
        {{- with .Values.log.storageClassName }}
        storageClassName: {{ quote . }}
        {{- end }}
        resources:
          requests: {storage: {{ int .Values.log.volumeGiB }}Gi}
  {{- end }}
---
apiVersion: policy/v1
kind: PodDisruptionBudget
metadata:
  name: {{ include "karp.name" . }}
  namespace: {{ .Release.Namespace | quote }}
  labels: {{- include "karp.labels" . | nindent 4 }}
spec:
  maxUnavailable: 1
  unhealthyPodEvictionPolicy: AlwaysAllow
  selector:
    matchLabels: {{- include "karp.selector" . | nindent 6 }}
---
apiVersion: v1
kind: Service
metadata:
  name: {{ include "karp.name" . }}
  namespace: {{ .Release.Namespace | quote }}
  labels: {{- include "karp.labels" . | nindent 4 }}
spec:
  clusterIP: None
  # A replica that is not ready has the metrics that matter most.
  publishNotReadyAddresses: true
  selector: {{- include "karp.selector" . | nindent 4 }}
  ports:
    - {name: http-metrics, port: 8080, targetPort: http-metrics}
