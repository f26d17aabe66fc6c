{{- if .Values.reports.clusterRole }}
apiVersion: rbac.authorization.k8s.io/v1
kind: ClusterRole
metadata:
  name: affinity-extender-reports
rules:
{{ include "affinity.readRules" . }}
{{- with .Values.reports.subjects }}
---
apiVersion: rbac.authorization.k8s.io/v1
kind: ClusterRoleBinding
metadata:
  name: affinity-extender-reports
roleRef: {apiGroup: rbac.authorization.k8s.io, kind: ClusterRole, name: affinity-extender-reports}
subjects: {{ toJson . }}
{{- end }}
{{- end }}
