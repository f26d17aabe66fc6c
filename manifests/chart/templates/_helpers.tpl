{{/* YAML reads a bare `off` as false. */}}
{{- define "affinity.preemption" -}}{{ .Values.preemption | default "off" }}{{- end }}

{{- define "affinity.name" -}}{{ ternary "affinity-extender" "affinity-scheduler" (eq .Values.mode "watch") }}{{- end }}

{{- define "affinity.pod" -}}
securityContext:
  runAsNonRoot: true
  runAsUser: 65532
  runAsGroup: 65532
  seccompProfile: {type: RuntimeDefault}
{{- range $field := list "imagePullSecrets" "nodeSelector" "tolerations" "affinity" }}
{{- with get $.Values $field }}
{{ $field }}: {{ toJson . }}
{{- end }}
{{- end }}
{{- end }}

{{- define "affinity.locked" -}}
securityContext:
  allowPrivilegeEscalation: false
  readOnlyRootFilesystem: true
  capabilities: {drop: [ALL]}
{{- end }}

{{- define "affinity.container" -}}
image: {{ printf "%s:%s" .Values.image.repository (.Values.image.tag | default .Chart.AppVersion) | quote }}
imagePullPolicy: {{ .Values.image.pullPolicy }}
command: [affinity-extender]
resources: {{ toJson .Values.resources }}
{{ include "affinity.locked" . }}
volumeMounts:
- {name: policy, mountPath: /etc/affinity-extender/policy, readOnly: true}
{{- end }}

{{- define "affinity.ruleFlags" -}}
- --policy=/etc/affinity-extender/policy/policy.yaml
{{- if .Values.allowCrossNamespaceRules }}
- --allow-cross-namespace-rules
{{- end }}
{{- end }}

{{- define "affinity.extender" -}}
{{ include "affinity.container" . }}
args:
- serve
- --host=127.0.0.1
- --port=8888
- --status-host=0.0.0.0
- --status-port=8889
- --page-host=127.0.0.1
- --page-port=8890
{{- if eq .Values.mode "watch" }}
- --read-only
{{- else }}
- --scheduler-name=affinity-scheduler
- --preemption={{ include "affinity.preemption" . }}
{{- end }}
{{ include "affinity.ruleFlags" . }}
- --log-format=json
ports:
- {name: status, containerPort: 8889}
startupProbe:
  httpGet: {path: /readyz, port: 8889}
  periodSeconds: 1
  failureThreshold: 600
readinessProbe:
  httpGet: {path: /readyz, port: 8889}
  periodSeconds: 5
  timeoutSeconds: 3
livenessProbe:
  httpGet: {path: /healthz, port: 8889}
  periodSeconds: 10
  timeoutSeconds: 5
{{- end }}

{{- define "affinity.readRules" -}}
- apiGroups: [""]
  resources: [namespaces, nodes, pods, persistentvolumeclaims, persistentvolumes, limitranges, events]
  verbs: [list]
- {apiGroups: [apps], resources: [deployments, replicasets, statefulsets], verbs: [list]}
- {apiGroups: [autoscaling], resources: [horizontalpodautoscalers], verbs: [list]}
- {apiGroups: [node.k8s.io], resources: [runtimeclasses], verbs: [list]}
- {apiGroups: [policy], resources: [poddisruptionbudgets], verbs: [list]}
- {apiGroups: [scheduling.k8s.io], resources: [priorityclasses], verbs: [list]}
- {apiGroups: [storage.k8s.io], resources: [storageclasses], verbs: [list]}
{{- end }}
