{{/* YAML reads a bare `off` as false. */}}
{{- define "affinity.preemption" -}}{{ .Values.preemption | default "off" }}{{- end }}

{{- define "affinity.name" -}}{{ ternary "affinity-extender" "affinity-scheduler" (eq .Values.mode "watch") }}{{- end }}

{{/* Argo CD gives no patch number, and clouds add a suffix that no image has. */}}
{{- define "affinity.schedulerTag" -}}
{{- $given := .Capabilities.KubeVersion.Version }}
{{- $version := regexFind "^[0-9]+\\.[0-9]+(\\.[0-9]+)?" (trimPrefix "v" $given) }}
{{- if .Values.scheduler.image.tag }}
{{- .Values.scheduler.image.tag }}
{{- else if not $version }}
{{- fail (printf "The Kubernetes version %q names no kube-scheduler image. Set scheduler.image.tag." $given) }}
{{- else }}
{{- printf "v%s" (semver $version).String }}
{{- end }}
{{- end }}

{{/* kube-scheduler serves /readyz from 1.31. */}}
{{- define "affinity.schedulerProbePath" -}}
{{- $version := regexFind "^v?[0-9]+\\.[0-9]+" (include "affinity.schedulerTag" .) | default "0.0" }}
{{- ternary "/readyz" "/healthz" (semverCompare ">=1.31" $version) }}
{{- end }}

{{- define "affinity.image" -}}
{{- with .Values.image }}
{{- if .digest }}
{{- printf "%s@%s" .repository .digest }}
{{- else }}
{{- printf "%s:%s" .repository (.tag | default $.Chart.AppVersion) }}
{{- end }}
{{- end }}
{{- end }}

{{- define "affinity.pod" -}}
{{- /* An upgrade with --reuse-values may lack this value. */ -}}
{{- $locked := dict "runAsNonRoot" true "runAsUser" 65532 "runAsGroup" 65532 "seccompProfile" (dict "type" "RuntimeDefault") }}
{{- $context := .Values.podSecurityContext | default $locked }}
{{- if .Capabilities.APIVersions.Has "security.openshift.io/v1" }}
{{- $context = omit $context "runAsUser" "runAsGroup" }}
{{- end }}
securityContext: {{ toJson $context }}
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
image: {{ include "affinity.image" . | quote }}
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
- --scheduler-version={{ include "affinity.schedulerTag" . }}
{{- end }}
{{- if (.Values.keepSpread).enabled }}
- --keep-spread
{{- end }}
{{- with .Values.askForNodes }}
{{- if .enabled }}
- --ask-for-nodes
- --max-placeholders={{ .maxPlaceholders }}
- --placeholder-image={{ .image }}
{{- end }}
{{- end }}
{{- range $name, $given := .Values.forecasts }}
{{- range $value := ternary $given (list $given) (kindIs "slice" $given) }}
{{- if ne (toString $value) "" }}
- {{ printf "--%s=%v" (kebabcase $name) $value | quote }}
{{- end }}
{{- end }}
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

{{- define "affinity.forecastRules" -}}
- {apiGroups: [""], resources: [limitranges, replicationcontrollers, resourcequotas, services], verbs: [list]}
# Only their names are read, to find pods that could not start again.
- {apiGroups: [""], resources: [configmaps, serviceaccounts], verbs: [list]}
- apiGroups: [admissionregistration.k8s.io]
  resources: [mutatingwebhookconfigurations, validatingwebhookconfigurations]
  verbs: [list]
- {apiGroups: [apiregistration.k8s.io], resources: [apiservices], verbs: [list]}
- {apiGroups: [gateway.networking.k8s.io], resources: [httproutes], verbs: [list]}
- {apiGroups: [networking.k8s.io], resources: [ingresses], verbs: [list]}
- {apiGroups: [apps], resources: [daemonsets, deployments, replicasets, statefulsets], verbs: [list]}
- {apiGroups: [autoscaling], resources: [horizontalpodautoscalers], verbs: [list]}
- {apiGroups: [batch], resources: [jobs], verbs: [list]}
- {apiGroups: [node.k8s.io], resources: [runtimeclasses], verbs: [list]}
- {apiGroups: [policy], resources: [poddisruptionbudgets], verbs: [list]}
- {apiGroups: [scheduling.k8s.io], resources: [priorityclasses], verbs: [list]}
- {apiGroups: [storage.k8s.io], resources: [csidrivers, csinodes], verbs: [list]}
{{- end }}

{{- define "affinity.readRules" -}}
- apiGroups: [""]
  resources: [namespaces, nodes, pods, persistentvolumeclaims, persistentvolumes, events]
  verbs: [list]
- {apiGroups: [storage.k8s.io], resources: [storageclasses], verbs: [list]}
{{ include "affinity.forecastRules" . }}
{{- end }}

{{- define "affinity.moverRules" -}}
{{ include "affinity.readRules" . | replace "verbs: [list]" "verbs: [list, watch]" }}
# To release a pod from its ReplicaSet, and to give it back.
- {apiGroups: [""], resources: [pods], verbs: [get, patch]}
- {apiGroups: [""], resources: [pods/eviction], verbs: [create]}
- {apiGroups: [""], resources: [events], verbs: [create, patch]}
# The record of the steps that are under way, which all movers share.
- {apiGroups: [coordination.k8s.io], resources: [leases], verbs: [create]}
- {apiGroups: [coordination.k8s.io], resources: [leases], resourceNames: [affinity-extender-drain], verbs: [get, update]}
{{- end }}

{{- define "affinity.guardRules" -}}
- {apiGroups: [""], resources: [namespaces, nodes, persistentvolumeclaims], verbs: [list, watch]}
- {apiGroups: [apps], resources: [deployments, replicasets, statefulsets], verbs: [list, watch]}
- {apiGroups: [policy], resources: [poddisruptionbudgets], verbs: [list, watch]}
# To release a pod from its ReplicaSet, and to give it back. It may neither evict nor delete one.
- {apiGroups: [""], resources: [pods], verbs: [get, list, watch, patch]}
- {apiGroups: [""], resources: [events], verbs: [create, patch]}
{{- end }}

{{- define "affinity.guardContainer" -}}
image: {{ include "affinity.image" . | quote }}
imagePullPolicy: {{ .Values.image.pullPolicy }}
command: [affinity-extender]
resources: {{ toJson (.Values.guard.resources | default .Values.resources) }}
{{ include "affinity.locked" . }}
{{- end }}
