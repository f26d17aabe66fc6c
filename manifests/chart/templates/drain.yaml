{{- $drain := .Values.drain | default dict }}
{{- if $drain.clusterRole }}
apiVersion: rbac.authorization.k8s.io/v1
kind: ClusterRole
metadata:
  name: affinity-extender-drain
rules:
{{ include "affinity.moverRules" . }}
- {apiGroups: [""], resources: [nodes], verbs: [patch]}
{{- with $drain.subjects }}
---
apiVersion: rbac.authorization.k8s.io/v1
kind: ClusterRoleBinding
metadata:
  name: affinity-extender-drain
roleRef: {apiGroup: rbac.authorization.k8s.io, kind: ClusterRole, name: affinity-extender-drain}
subjects: {{ toJson . }}
{{- end }}
{{- end }}
