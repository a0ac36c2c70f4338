{{- /* A role and its binding, up to the role's rules. Takes the chart, a suffix, and a namespace or "" for all. */ -}}
{{- define "karp.role" -}}
{{- $chart := index . 0 -}}
{{- $name := print (include "karp.clusterWideName" $chart) ":" (index . 1) -}}
{{- $namespace := index . 2 -}}
{{- $kind := ternary "ClusterRole" "Role" (empty $namespace) -}}
{{- $metadata := dict "name" $name "labels" (include "karp.labels" $chart | fromYaml) -}}
{{- if $namespace }}{{ $_ := set $metadata "namespace" $namespace }}{{ end -}}
---
apiVersion: rbac.authorization.k8s.io/v1
kind: {{ $kind }}Binding
metadata: {{- toYaml $metadata | nindent 2 }}
roleRef: {apiGroup: rbac.authorization.k8s.io, kind: {{ $kind }}, name: {{ quote $name }}}
subjects:
  - {kind: ServiceAccount, name: {{ include "karp.account" $chart | quote }}, namespace: {{ quote $chart.Release.Namespace }}}
---
apiVersion: rbac.authorization.k8s.io/v1
kind: {{ $kind }}
metadata: {{- toYaml $metadata | nindent 2 }}
{{- end -}}
{{- $gates := .Values.settings.featureGates | default dict -}}

apiVersion: v1
kind: ServiceAccount
metadata:
  name: {{ include "karp.account" . | quote }}
  namespace: {{ .Release.Namespace | quote }}
  labels: {{- include "karp.labels" . | nindent 4 }}
  {{- with .Values.aws.roleArn }}
  annotations:
    eks.amazonaws.com/role-arn: {{ quote . }}
  {{- end }}

{{ include "karp.role" (list . "observe" "") }}
rules:
  - apiGroups: [""]
    resources: [pods, nodes, namespaces, limitranges, persistentvolumeclaims, persistentvolumes]
    verbs: [list, watch]
  - {apiGroups: [apps], resources: [daemonsets], verbs: [list, watch]}
  - {apiGroups: [policy], resources: [poddisruptionbudgets], verbs: [list, watch]}
  - {apiGroups: [storage.k8s.io], resources: [storageclasses, csinodes, volumeattachments], verbs: [list, watch]}
  - {apiGroups: [karpenter.sh], resources: [nodepools, nodeclaims], verbs: [get, list, watch]}
  - {apiGroups: [karpenter.k8s.aws], resources: [ec2nodeclasses], verbs: [get, list, watch]}
  {{- if $gates.nodeOverlay }}
  - {apiGroups: [karpenter.sh], resources: [nodeoverlays], verbs: [get, list, watch]}
  {{- end }}
  {{- if $gates.capacityBuffer }}
  - {apiGroups: [autoscaling.x-k8s.io], resources: [capacitybuffers], verbs: [get, list, watch]}
  # What a buffer refers to.
  - {apiGroups: [""], resources: [podtemplates], verbs: [get]}
  - {apiGroups: [apps], resources: [deployments, replicasets, statefulsets], verbs: [get]}
  {{- end }}
  {{- if .Values.shadow }}
  # Karpenter's Events say why it did what it did. A shadow runs without them too.
  - {apiGroups: [""], resources: [events], verbs: [list, watch]}
  {{- end }}

{{- if eq .Values.cloud "aws" }}

{{ include "karp.role" (list . "dns" "kube-system") }}
rules:
  # New nodes are told the address of the cluster's DNS.
  - {apiGroups: [""], resources: [services], resourceNames: [kube-dns], verbs: [get]}
{{- end }}

{{- if .Values.preflight }}

{{ include "karp.role" (list . "preflight" "") }}
rules:
  # With their gates off karp takes no notice of these, so preflight names them.
  - {apiGroups: [karpenter.sh], resources: [nodeoverlays], verbs: [list]}
  - {apiGroups: [autoscaling.x-k8s.io], resources: [capacitybuffers], verbs: [list]}
{{- end }}

{{- if or (not .Values.shadow) .Values.preflight }}

{{ include "karp.role" (list . "act" "") }}
rules:
  - {apiGroups: [karpenter.sh], resources: [nodeclaims], verbs: [create, patch, delete]}
  - {apiGroups: [karpenter.sh], resources: [nodeclaims/status, nodepools, nodepools/status], verbs: [patch]}
  # For owner references that block deletion, where the API server checks those.
  - {apiGroups: [karpenter.sh], resources: [nodeclaims/finalizers, nodepools/finalizers], verbs: [update]}
  - {apiGroups: [karpenter.k8s.aws], resources: [ec2nodeclasses, ec2nodeclasses/status], verbs: [patch]}
  - {apiGroups: [""], resources: [nodes], verbs: [get, patch, delete]}
  - {apiGroups: [""], resources: [pods/eviction], verbs: [create]}
  # Pods are deleted only when a node's terminationGracePeriod runs out.
  - {apiGroups: [""], resources: [pods], verbs: [get, delete]}
  - {apiGroups: [""], resources: [events], verbs: [create, patch]}
  # kubectl describe shows an Event on an evicted pod's owner only if it has the owner's UID.
  - {apiGroups: [apps], resources: [deployments, replicasets, statefulsets], verbs: [list]}
  # At start, karp checks that Karpenter holds no lease of this name in another namespace.
  - {apiGroups: [coordination.k8s.io], resources: [leases], resourceNames: [{{ include "karp.leaseName" . | quote }}], verbs: [list]}
  {{- if $gates.nodeOverlay }}
  - {apiGroups: [karpenter.sh], resources: [nodeoverlays/status], verbs: [patch]}
  {{- end }}
  {{- if $gates.capacityBuffer }}
  - {apiGroups: [autoscaling.x-k8s.io], resources: [capacitybuffers/status], verbs: [patch]}
  {{- end }}
  {{- if .Values.settings.reservationTaint }}
  # The pods planned for a node are given a toleration for it.
  - {apiGroups: [""], resources: [pods], verbs: [patch]}
  {{- end }}
  {{- if .Values.settings.startBeforeEvict }}
  # A lone pod is taken from its ReplicaSet, if its Deployment's strategy allows a second.
  - {apiGroups: [""], resources: [pods], verbs: [patch]}
  - {apiGroups: [apps], resources: [deployments], verbs: [get]}
  {{- end }}

{{ include "karp.role" (list . "lease" (include "karp.leaseNamespace" .)) }}
rules:
  - {apiGroups: [coordination.k8s.io], resources: [leases], resourceNames: [{{ include "karp.leaseName" . | quote }}], verbs: [get, update]}
  # A name cannot narrow `create`.
  - {apiGroups: [coordination.k8s.io], resources: [leases], verbs: [create]}
{{- end }}

{{- if eq .Values.cloud "simulated" }}

{{ include "karp.role" (list . "simulated-instances" (include "karp.leaseNamespace" .)) }}
rules:
  - {apiGroups: [""], resources: [configmaps], verbs: [get, list{{ if not .Values.shadow }}, create, delete{{ end }}]}
{{- if not .Values.shadow }}

{{ include "karp.role" (list . "simulated-kubelets" "") }}
rules:
  - {apiGroups: [""], resources: [nodes], verbs: [create]}
  - {apiGroups: [""], resources: [nodes/status, pods/status], verbs: [update]}
  - {apiGroups: [storage.k8s.io], resources: [csinodes], verbs: [create, delete]}

{{ include "karp.role" (list . "simulated-heartbeats" "kube-node-lease") }}
rules:
  - {apiGroups: [coordination.k8s.io], resources: [leases], verbs: [create, patch, delete]}
{{- end }}
{{- end }}
