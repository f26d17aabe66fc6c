apiVersion: v1
kind: ServiceAccount
metadata:
  name: affinity-extender
  namespace: {{ .Release.Namespace | quote }}
---
apiVersion: rbac.authorization.k8s.io/v1
kind: ClusterRole
metadata:
  name: affinity-extender
rules:
- apiGroups: [""]
  resources: [namespaces, nodes]
  verbs: [list, watch]
# To learn which node a volume is being made for, and to tell where a pod's volumes let it go.
- apiGroups: [""]
  resources: [persistentvolumeclaims, persistentvolumes]
  verbs: [list, watch]
- apiGroups: [storage.k8s.io]
  resources: [storageclasses]
  verbs: [list, watch]
# For the page's forecasts and the gauge of workloads at risk. Scheduling needs only the budgets.
{{ include "affinity.forecastRules" . | replace "verbs: [list]" "verbs: [list, watch]" }}
{{- if ne .Values.mode "watch" }}
- apiGroups: [""]
  resources: [events]
  verbs: [create, patch]
{{- end }}
- apiGroups: [""]
  resources: [pods]
  verbs: [get, list, watch]
{{- if ne .Values.mode "watch" }}
- apiGroups: [""]
  resources: [pods/binding]
  verbs: [create]
# To wake and nominate a pod, to prove that the watch has caught up, and to cancel a lost Binding.
- apiGroups: [""]
  resources: [pods/status]
  verbs: [patch]
{{- end }}
{{- if (.Values.keepSpread).enabled }}
- {apiGroups: [""], resources: [pods], verbs: [patch]}
{{- end }}
{{- if (.Values.askForNodes).enabled }}
- {apiGroups: [""], resources: [pods], verbs: [create, delete, patch]}
{{- end }}
---
apiVersion: rbac.authorization.k8s.io/v1
kind: ClusterRoleBinding
metadata:
  name: affinity-extender
roleRef: {apiGroup: rbac.authorization.k8s.io, kind: ClusterRole, name: affinity-extender}
subjects:
- {kind: ServiceAccount, name: affinity-extender, namespace: {{ .Release.Namespace | quote }} }
{{- if and (ne .Values.mode "watch") (ne (include "affinity.preemption" .) "off") }}
---
apiVersion: rbac.authorization.k8s.io/v1
kind: ClusterRole
metadata:
  name: affinity-extender-preemption
rules:
- apiGroups: [""]
  resources: [pods/eviction, events]
  verbs: [create]
- apiGroups: [policy]
  resources: [poddisruptionbudgets]
  verbs: [list]
---
apiVersion: rbac.authorization.k8s.io/v1
kind: ClusterRoleBinding
metadata:
  name: affinity-extender-preemption
roleRef: {apiGroup: rbac.authorization.k8s.io, kind: ClusterRole, name: affinity-extender-preemption}
subjects:
- {kind: ServiceAccount, name: affinity-extender, namespace: {{ .Release.Namespace | quote }} }
{{- end }}
