{{/* Short enough for the suffixes that a StatefulSet puts in labels. */}}
{{- define "karp.name" -}}
{{- ternary .Release.Name (print .Release.Name "-karp") (regexMatch "(^|-)karp($|-)" .Release.Name) | trunc 52 | trimSuffix "-" -}}
{{- end -}}

{{/* Cluster-wide objects carry the namespace, so that two releases of one name do not collide. */}}
{{- define "karp.clusterWideName" -}}
{{ include "karp.name" . }}:{{ .Release.Namespace }}
{{- end -}}

{{- define "karp.account" -}}
{{ .Values.serviceAccountName | default (include "karp.name" .) }}
{{- end -}}

{{- define "karp.leaseName" -}}
{{ .Values.settings.leaderElectionName | default "karpenter-leader-election" }}
{{- end -}}

{{- define "karp.leaseNamespace" -}}
{{ .Values.settings.leaderElectionNamespace | default .Release.Namespace }}
{{- end -}}

{{- define "karp.selector" -}}
app.kubernetes.io/name: karp
app.kubernetes.io/instance: {{ .Release.Name | quote }}
{{- end -}}

{{- define "karp.labels" -}}
{{ include "karp.selector" . }}
app.kubernetes.io/managed-by: {{ .Release.Service }}
{{- end -}}

{{- define "karp.image" -}}
{{- $image := .Values.image -}}
{{ required "image.repository is required: name where you pushed the result of `make image`" $image.repository }}
{{- if $image.digest }}@{{ $image.digest }}{{ else }}:{{ $image.tag | default .Chart.AppVersion }}{{ end }}
{{- end -}}

{{/* An emptyDir counts as ephemeral storage, and under disk pressure a pod that uses more than it requested is evicted first. */}}
{{- define "karp.resources" -}}
{{- $resources := deepCopy .Values.resources -}}
{{- if not (or .Values.log.persistent (dig "limits" "ephemeral-storage" "" $resources)) -}}
  {{- $resources = merge $resources (dict "requests" (dict "ephemeral-storage" (print (int .Values.log.volumeGiB) "Gi"))) -}}
{{- end -}}
{{- toYaml $resources -}}
{{- end -}}

{{/* The container's variables, as a map. A setting's is its name in capitals, with underscores. */}}
{{- define "karp.variables" -}}
{{- $all := dict
  "AWS_REGION" .Values.aws.region
  "AWS_EC2_METADATA_DISABLED" "true"
  "LOG_RETENTION_SIZE" (print (int .Values.log.retentionGiB) "Gi")
  "LOG_RETENTION_AGE" .Values.log.retentionAge
  "LOG_ARCHIVE" .Values.log.archive
-}}
{{- range $name, $value := omit .Values.settings "featureGates" -}}
  {{- $_ := set $all ($name | replace "ENIs" "Enis" | snakecase | upper) (toString $value) -}}
{{- end -}}
{{- $gates := list -}}
{{- range $name, $on := .Values.settings.featureGates -}}
  {{- $gates = append $gates (printf "%s=%t" (title $name) $on) -}}
{{- end -}}
{{- $_ := set $all "FEATURE_GATES" (join "," $gates) -}}
{{- $_ := set $all "LEADER_ELECTION_NAMESPACE" (include "karp.leaseNamespace" .) -}}
{{- range $name, $value := .Values.env -}}
  {{- $_ := set $all $name $value -}}
{{- end -}}
{{- toJson $all -}}
{{- end -}}
