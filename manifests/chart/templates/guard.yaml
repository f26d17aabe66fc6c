{{- $guard := .Values.guard | default dict }}
{{- if $guard.enabled }}
{{- $patience := int ($guard.patienceSeconds | default 600) }}
{{- $labels := dict "app.kubernetes.io/name" "affinity-guard" }}
{{- $annotations := dict "prometheus.io/scrape" "true" "prometheus.io/port" "8889" "checksum/policy" (toYaml .Values.policy | sha256sum) }}
apiVersion: v1
kind: ServiceAccount
metadata:
  name: affinity-guard
  namespace: {{ .Release.Namespace | quote }}
---
apiVersion: rbac.authorization.k8s.io/v1
kind: ClusterRole
metadata:
  name: affinity-guard
rules:
{{ include "affinity.guardRules" . }}
- {apiGroups: [karpenter.sh], resources: [nodeclaims], verbs: [list, watch]}
# To add its certificate to the caBundle.
- apiGroups: [admissionregistration.k8s.io]
  resources: [validatingwebhookconfigurations]
  resourceNames: [affinity-guard]
  verbs: [get, update]
---
apiVersion: rbac.authorization.k8s.io/v1
kind: ClusterRoleBinding
metadata:
  name: affinity-guard
roleRef: {apiGroup: rbac.authorization.k8s.io, kind: ClusterRole, name: affinity-guard}
subjects:
- {kind: ServiceAccount, name: affinity-guard, namespace: {{ .Release.Namespace | quote }} }
---
apiVersion: rbac.authorization.k8s.io/v1
kind: Role
metadata:
  name: affinity-guard
  namespace: kube-system
rules:
- {apiGroups: [coordination.k8s.io], resources: [leases], verbs: [create]}
- apiGroups: [coordination.k8s.io]
  resources: [leases]
  resourceNames: [affinity-extender-drain, affinity-extender-guard]
  verbs: [get, update]
---
apiVersion: rbac.authorization.k8s.io/v1
kind: RoleBinding
metadata:
  name: affinity-guard
  namespace: kube-system
roleRef: {apiGroup: rbac.authorization.k8s.io, kind: Role, name: affinity-guard}
subjects:
- {kind: ServiceAccount, name: affinity-guard, namespace: {{ .Release.Namespace | quote }} }
---
# An eviction waits for the guard's write to the Lease, so that write must never queue behind evictions.
apiVersion: flowcontrol.apiserver.k8s.io/v1
kind: FlowSchema
metadata:
  name: affinity-guard
spec:
  priorityLevelConfiguration: {name: leader-election}
  matchingPrecedence: 150
  distinguisherMethod: {type: ByUser}
  rules:
  - subjects:
    - {kind: ServiceAccount, serviceAccount: {name: affinity-guard, namespace: {{ .Release.Namespace | quote }} }}
    resourceRules:
    - {verbs: [get, create, update], apiGroups: [coordination.k8s.io], resources: [leases], namespaces: [kube-system]}
---
apiVersion: v1
kind: Service
metadata:
  name: affinity-guard
  namespace: {{ .Release.Namespace | quote }}
  labels:
    app.kubernetes.io/name: affinity-extender-metrics
spec:
  selector: {{ toJson $labels }}
  ports:
  - {name: https, port: 443, targetPort: 8443}
  - {name: status, port: 8889, targetPort: 8889}
---
# It has no budget and no emptyDir, as either could stop a drain. The guard paces its own pods.
apiVersion: apps/v1
kind: Deployment
metadata:
  name: affinity-guard
  namespace: {{ .Release.Namespace | quote }}
spec:
  replicas: {{ $guard.replicas | default 2 }}
  strategy:
    rollingUpdate: {maxSurge: 1, maxUnavailable: 0}
  selector:
    matchLabels: {{ toJson $labels }}
  template:
    metadata:
      labels: {{ merge (dict) $labels (.Values.podLabels | default dict) | toJson }}
      annotations: {{ merge (dict) (.Values.podAnnotations | default dict) $annotations | toJson }}
    spec:
      serviceAccountName: affinity-guard
      {{- include "affinity.pod" . | nindent 6 }}
      {{- if not .Values.affinity }}
      affinity:
        podAntiAffinity:
          preferredDuringSchedulingIgnoredDuringExecution:
          - weight: 100
            podAffinityTerm:
              topologyKey: kubernetes.io/hostname
              labelSelector:
                matchLabels: {{ toJson $labels }}
      {{- end }}
      containers:
      - name: guard
        {{- include "affinity.guardContainer" . | nindent 8 }}
        args:
        - guard
        - --host=0.0.0.0
        - --port=8443
        - --status-port=8889
        - --tls-cert=/dev/shm/tls.crt
        - --tls-key=/dev/shm/tls.key
        - --make-certificate=affinity-guard
        - --patience={{ $patience }}s
        {{- if $guard.audit }}
        - --audit
        {{- end }}
        {{- range $name := list "owner" "trust" }}
        {{- range get ($.Values.forecasts | default dict) $name | default list }}
        - {{ printf "--%s=%v" $name . | quote }}
        {{- end }}
        {{- end }}
        - --policy=/etc/affinity-extender/policy/policy.yaml
        - --log-format=json
        ports:
        - {name: https, containerPort: 8443}
        - {name: status, containerPort: 8889}
        startupProbe:
          httpGet: {path: /readyz, port: 8889}
          periodSeconds: 1
          failureThreshold: 600
        readinessProbe:
          httpGet: {path: /readyz, port: 8889}
          periodSeconds: 2
          timeoutSeconds: 3
        livenessProbe:
          httpGet: {path: /healthz, port: 8889}
          periodSeconds: 10
          timeoutSeconds: 5
        # It goes on answering until the API server has stopped calling it.
        lifecycle:
          preStop:
            exec: {command: [python3, -c, "import time; time.sleep(5)"]}
        volumeMounts:
        - {name: policy, mountPath: /etc/affinity-extender/policy, readOnly: true}
      volumes:
      - name: policy
        configMap: {name: affinity-extender-policy}
---
# Each replica adds its own certificate to the caBundle, so none is rendered here.
apiVersion: admissionregistration.k8s.io/v1
kind: ValidatingWebhookConfiguration
metadata:
  name: affinity-guard
  annotations:
    affinity-extender/guard-patience: {{ ternary 0 $patience ($guard.audit | default false) | quote }}
webhooks:
- name: guard.affinity-extender.local
  admissionReviewVersions: [v1]
  sideEffects: NoneOnDryRun
  failurePolicy: Ignore
  timeoutSeconds: 5
  clientConfig:
    service: {namespace: {{ .Release.Namespace | quote }}, name: affinity-guard, path: /evictions}
  rules:
  - {apiGroups: [""], apiVersions: [v1], operations: [CREATE], resources: [pods/eviction]}
  namespaceSelector:
    matchExpressions:
    - {key: affinity-extender/guard, operator: NotIn, values: [disabled]}
{{- end }}
