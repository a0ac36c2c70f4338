{{- /* What the values' schema cannot say. */ -}}
{{- if eq .Values.cloud "aws" -}}
  {{- $_ := required "settings.clusterName is required on AWS" .Values.settings.clusterName -}}
{{- end -}}
{{- if or (eq .Values.cloud "aws") .Values.log.archive -}}
  {{- $_ := required "aws.region is required on AWS, and for log.archive" .Values.aws.region -}}
{{- end -}}
{{- if gt (mul .Values.log.retentionGiB 3) (mul .Values.log.volumeGiB 2) -}}
  {{- fail "log.volumeGiB must be at least one and a half times log.retentionGiB, or the log can fill its volume" -}}
{{- end -}}

{{- /* The logs' claims would never be bound. A StatefulSet that exists already has its volumes, or cannot change. */ -}}
{{- if and .Values.log.persistent (not .Values.log.storageClassName) (not (lookup "apps/v1" "StatefulSet" .Release.Namespace (include "karp.name" .))) -}}
  {{- $names := list -}}
  {{- $hasDefault := false -}}
  {{- range (lookup "storage.k8s.io/v1" "StorageClass" "" "").items -}}
    {{- $names = append $names .metadata.name -}}
    {{- $marks := pick (.metadata.annotations | default dict) "storageclass.kubernetes.io/is-default-class" "storageclass.beta.kubernetes.io/is-default-class" -}}
    {{- $hasDefault = or $hasDefault (has "true" (values $marks)) -}}
  {{- end -}}
  {{- if and $names (not $hasDefault) -}}
    {{- fail (printf "the cluster has no default storage class: set log.storageClassName (it has %s), or log.persistent=false" (join ", " $names)) -}}
  {{- end -}}
{{- end -}}

{{- /* Two autoscalers under two leases would both act. Karpenter is usually in one of these namespaces; karp looks in all when it starts. */ -}}
{{- if not (or .Values.shadow .Values.settings.leaderElectionNamespace) -}}
  {{- range $namespace := without (list "kube-system" "karpenter") .Release.Namespace -}}
    {{- if lookup "coordination.k8s.io/v1" "Lease" $namespace "karpenter-leader-election" -}}
      {{- fail (printf "Karpenter's lease is in namespace %s: set settings.leaderElectionNamespace=%s, so that the two never act together" $namespace $namespace) -}}
    {{- end -}}
  {{- end -}}
{{- end -}}
