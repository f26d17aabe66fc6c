{{- if .Values.repair.enabled }}
{{- if eq .Values.mode "watch" }}
{{- fail "repair.enabled needs mode rules or replace: watch mode promises to change nothing." }}
{{- end }}
apiVersion: v1
kind: ServiceAccount
metadata:
  name: affinity-repair
  namespace: {{ .Release.Namespace | quote }}
---
apiVersion: rbac.authorization.k8s.io/v1
kind: ClusterRole
metadata:
  name: affinity-repair
rules:
{{ include "affinity.moverRules" . }}
---
apiVersion: rbac.authorization.k8s.io/v1
kind: ClusterRoleBinding
metadata:
  name: affinity-repair
roleRef: {apiGroup: rbac.authorization.k8s.io, kind: ClusterRole, name: affinity-repair}
subjects:
- {kind: ServiceAccount, name: affinity-repair, namespace: {{ .Release.Namespace | quote }} }
---
apiVersion: batch/v1
kind: CronJob
metadata:
  name: affinity-repair
  namespace: {{ .Release.Namespace | quote }}
spec:
  schedule: {{ .Values.repair.schedule | quote }}
  concurrencyPolicy: Forbid
  jobTemplate:
    spec:
      backoffLimit: 0
      template:
        metadata:
          labels: {{ toJson (.Values.podLabels | default dict) }}
          annotations: {{ toJson (.Values.podAnnotations | default dict) }}
        spec:
          serviceAccountName: affinity-repair
          restartPolicy: Never
          {{- include "affinity.pod" . | nindent 10 }}
          containers:
          - name: repair
            {{- include "affinity.container" . | nindent 12 }}
            args:
            - repair
            - --all-namespaces
            - --apply
            - --max-evictions={{ .Values.repair.maxEvictions }}
            {{- if .Values.repair.preferred }}
            - --preferred
            {{- end }}
            {{- include "affinity.ruleFlags" . | nindent 12 }}
          volumes:
          - name: policy
            configMap: {name: affinity-extender-policy}
{{- end }}
