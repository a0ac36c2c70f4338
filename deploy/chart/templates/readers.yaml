{{- with .Values.readers }}
{{- $name := print (include "karp.name" $) ":read" }}
apiVersion: rbac.authorization.k8s.io/v1
kind: Role
metadata:
  name: {{ quote $name }}
  namespace: {{ quote $.Release.Namespace }}
  labels: {{- include "karp.labels" $ | nindent 4 }}
rules:
  # To find the replicas. A name cannot narrow a search by label.
  - {apiGroups: [""], resources: [pods], verbs: [list]}
  # An exec over WebSockets is a `get`. With no names, the rule would cover every pod of the namespace.
  - apiGroups: [""]
    resources: [pods/exec]
    verbs: [create, get]
    resourceNames:
      {{- range until (int (max 2 $.Values.replicas)) }}
      - {{ include "karp.name" $ }}-{{ . }}
      {{- end }}
---
apiVersion: rbac.authorization.k8s.io/v1
kind: RoleBinding
metadata:
  name: {{ quote $name }}
  namespace: {{ quote $.Release.Namespace }}
  labels: {{- include "karp.labels" $ | nindent 4 }}
roleRef: {apiGroup: rbac.authorization.k8s.io, kind: Role, name: {{ quote $name }}}
subjects: {{ toJson . }}
{{- end }}
