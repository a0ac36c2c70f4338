{{- $labels := merge (include "karp.labels" . | fromYaml) (.Values.monitoring.labels | default dict) -}}
{{- if .Values.monitoring.serviceMonitor }}
---
apiVersion: monitoring.coreos.com/v1
kind: ServiceMonitor
metadata:
  name: {{ include "karp.name" . }}
  namespace: {{ .Release.Namespace | quote }}
  labels: {{- toYaml $labels | nindent 4 }}
spec:
  selector:
    matchLabels: {{- include "karp.selector" . | nindent 6 }}
  endpoints:
    - {port: http-metrics, path: /metrics}
{{- end }}
{{- if .Values.monitoring.alerts }}
---
apiVersion: monitoring.coreos.com/v1
kind: PrometheusRule
metadata:
  name: {{ include "karp.name" . }}
  namespace: {{ .Release.Namespace | quote }}
  labels: {{- toYaml $labels | nindent 4 }}
spec: {{- .Files.Get "monitoring/alerts.yaml" | nindent 2 }}
{{- end }}
{{- if .Values.monitoring.dashboard }}
---
apiVersion: v1
kind: ConfigMap
metadata:
  name: {{ include "karp.name" . }}-dashboard
  namespace: {{ .Release.Namespace | quote }}
  labels: {{- merge (dict "grafana_dashboard" "1") $labels | toYaml | nindent 4 }}
data:
  karp.json: {{ .Files.Get "monitoring/dashboard.json" | toJson }}
{{- end }}
