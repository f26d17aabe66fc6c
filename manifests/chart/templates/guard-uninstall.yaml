{{- if (.Values.guard).enabled }}
{{- /* It runs once the guard and its rights are gone, so that nothing releases another pod. */}}
{{- $hook := dict "helm.sh/hook" "post-delete" "helm.sh/hook-delete-policy" "before-hook-creation,hook-succeeded" }}
apiVersion: v1
kind: ServiceAccount
metadata:
  name: affinity-guard-uninstall
  namespace: {{ .Release.Namespace | quote }}
  annotations: {{ toJson $hook }}
---
apiVersion: rbac.authorization.k8s.io/v1
kind: ClusterRole
metadata:
  name: affinity-guard-uninstall
  annotations: {{ toJson $hook }}
rules:
{{ include "affinity.guardRules" . }}
- {apiGroups: [coordination.k8s.io], resources: [leases], resourceNames: [affinity-extender-drain], verbs: [get]}
---
apiVersion: rbac.authorization.k8s.io/v1
kind: ClusterRoleBinding
metadata:
  name: affinity-guard-uninstall
  annotations: {{ toJson $hook }}
roleRef: {apiGroup: rbac.authorization.k8s.io, kind: ClusterRole, name: affinity-guard-uninstall}
subjects:
- {kind: ServiceAccount, name: affinity-guard-uninstall, namespace: {{ .Release.Namespace | quote }} }
---
apiVersion: batch/v1
kind: Job
metadata:
  name: affinity-guard-uninstall
  namespace: {{ .Release.Namespace | quote }}
  annotations: {{ merge (dict "helm.sh/hook-weight" "1") $hook | toJson }}
spec:
  backoffLimit: 0
  template:
    metadata:
      labels: {{ toJson (.Values.podLabels | default dict) }}
      annotations: {{ toJson (.Values.podAnnotations | default dict) }}
    spec:
      serviceAccountName: affinity-guard-uninstall
      restartPolicy: Never
      {{- include "affinity.pod" . | nindent 6 }}
      containers:
      - name: give-back
        {{- include "affinity.guardContainer" . | nindent 8 }}
        args: [guard, --give-back]
{{- end }}
