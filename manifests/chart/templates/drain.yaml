{{- $drain := .Values.drain | default dict }}
{{- if $drain.clusterRole }}
apiVersion: rbac.authorization.k8s.io/v1
kind: ClusterRole
metadata:
  name: affinity-extender-drain
rules:
{{ include "affinity.readRules" . | replace "verbs: [list]" "verbs: [list, watch]" }}
- {apiGroups: [""], resources: [nodes], verbs: [patch]}
# To release a pod from its ReplicaSet, and to give it back.
- {apiGroups: [""], resources: [pods], verbs: [get, patch]}
- {apiGroups: [""], resources: [pods/eviction], verbs: [create]}
- {apiGroups: [""], resources: [events], verbs: [create, patch]}
# One drain at a time.
- {apiGroups: [coordination.k8s.io], resources: [leases], verbs: [create]}
- {apiGroups: [coordination.k8s.io], resources: [leases], resourceNames: [affinity-extender-drain], verbs: [get, update]}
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
