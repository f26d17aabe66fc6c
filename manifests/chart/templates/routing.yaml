{{- if .Values.routing.enabled }}
{{- if eq .Values.mode "watch" }}
{{- fail "routing.enabled needs mode rules or replace: watch mode runs no scheduler to route pods to." }}
{{- end }}
{{- $api := "" }}
{{- range list "v1beta1" "v1" }}
{{- if $.Capabilities.APIVersions.Has (printf "admissionregistration.k8s.io/%s/MutatingAdmissionPolicy" .) }}
{{- $api = printf "admissionregistration.k8s.io/%s" . }}
{{- end }}
{{- end }}
{{- if not $api }}
{{- fail "routing.enabled needs MutatingAdmissionPolicy, which this cluster does not serve. It is on by default from Kubernetes 1.36, and behind a feature gate in 1.34 and 1.35. Without it, set spec.schedulerName on your workloads." }}
{{- end }}
apiVersion: {{ $api }}
kind: MutatingAdmissionPolicy
metadata:
  name: affinity-extender-routing
spec:
  failurePolicy: Ignore
  reinvocationPolicy: Never
  matchConstraints:
    resourceRules:
    - {apiGroups: [""], apiVersions: [v1], operations: [CREATE], resources: [pods]}
    namespaceSelector:
      matchExpressions:
      - {key: affinity-extender/scheduling, operator: In, values: [enabled]}
      - {key: kubernetes.io/metadata.name, operator: NotIn, values: [{{ .Release.Namespace | quote }}]}
    objectSelector:
      matchExpressions:
      - {key: affinity-extender/scheduling, operator: NotIn, values: [disabled]}
      - {key: affinity-extender/placeholder, operator: DoesNotExist} # An autoscaler must see these refused.
  matchConditions:
  # Defaults are set before admission, so a pod that names no scheduler has this one.
  - name: default-scheduler
    expression: object.spec.schedulerName == "default-scheduler"
  - name: no-node
    expression: '!has(object.spec.nodeName) || object.spec.nodeName == ""'
  - name: no-daemonset
    expression: '!has(object.metadata.ownerReferences) || !object.metadata.ownerReferences.exists(owner, owner.kind == "DaemonSet")'
  mutations:
  - patchType: JSONPatch
    jsonPatch:
      expression: '[JSONPatch{op: "replace", path: "/spec/schedulerName", value: "affinity-scheduler"}]'
---
apiVersion: {{ $api }}
kind: MutatingAdmissionPolicyBinding
metadata:
  name: affinity-extender-routing
spec:
  policyName: affinity-extender-routing
{{- end }}
