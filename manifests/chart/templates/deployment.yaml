{{- $watch := eq .Values.mode "watch" }}
{{- if and $watch (or (.Values.keepSpread).enabled (.Values.askForNodes).enabled) }}
{{- fail "keepSpread and askForNodes need mode rules or replace: watch mode promises to change nothing." }}
{{- end }}
{{- $labels := dict "app.kubernetes.io/name" (include "affinity.name" .) }}
{{- if (.Values.askForNodes).enabled }}
{{- $_ := set $labels "affinity-extender/asks-for-nodes" "true" }}
{{- end }}
{{- $annotations := merge (dict) (.Values.podAnnotations | default dict) (dict "prometheus.io/scrape" "true" "prometheus.io/port" "8889") }}
{{- if not $watch }}
{{- $_ := set $annotations "checksum/config" (include "affinity.schedulerConfig" . | sha256sum) }}
{{- end }}
apiVersion: v1
kind: ConfigMap
metadata:
  name: affinity-extender-policy
  namespace: {{ .Release.Namespace | quote }}
data:
  policy.yaml: {{ toYaml .Values.policy | quote }}
{{- if not $watch }}
---
apiVersion: v1
kind: ConfigMap
metadata:
  name: affinity-scheduler-config
  namespace: {{ .Release.Namespace | quote }}
data:
  scheduler-config.yaml: |
    {{- include "affinity.schedulerConfig" . | nindent 4 }}
{{- end }}
---
apiVersion: apps/v1
kind: Deployment
metadata:
  name: {{ include "affinity.name" . }}
  namespace: {{ .Release.Namespace | quote }}
spec:
  replicas: {{ ternary (min 1 .Values.replicas) .Values.replicas $watch }}
  selector:
    matchLabels:
      app.kubernetes.io/name: {{ include "affinity.name" . }}
  template:
    metadata:
      labels: {{ merge $labels (.Values.podLabels | default dict) | toJson }}
      annotations: {{ toJson $annotations }}
    spec:
      serviceAccountName: affinity-extender
      terminationGracePeriodSeconds: 40
      {{- include "affinity.pod" . | nindent 6 }}
      {{- if $watch }}
      containers:
      - name: extender
        {{- include "affinity.extender" . | nindent 8 }}
      volumes:
      {{- else }}
      priorityClassName: affinity-extender
      {{- if not .Values.affinity }}
      # On nodes that have no zone, the spread constraints give no score.
      affinity:
        podAntiAffinity:
          preferredDuringSchedulingIgnoredDuringExecution:
          - weight: 100
            podAffinityTerm:
              topologyKey: kubernetes.io/hostname
              labelSelector:
                matchLabels:
                  app.kubernetes.io/name: affinity-scheduler
      {{- end }}
      topologySpreadConstraints:
      - maxSkew: 1
        topologyKey: topology.kubernetes.io/zone
        whenUnsatisfiable: ScheduleAnyway
        matchLabelKeys: [pod-template-hash]
        labelSelector:
          matchLabels:
            app.kubernetes.io/name: affinity-scheduler
      - maxSkew: 1
        topologyKey: kubernetes.io/hostname
        whenUnsatisfiable: ScheduleAnyway
        matchLabelKeys: [pod-template-hash]
        labelSelector:
          matchLabels:
            app.kubernetes.io/name: affinity-scheduler
      initContainers:
      # A sidecar: the scheduler starts only once the cache is synced, and stops before the extender does.
      - name: extender
        restartPolicy: Always
        {{- include "affinity.extender" . | nindent 8 }}
      containers:
      - name: scheduler
        image: {{ printf "%s:%s" .Values.scheduler.image.repository (include "affinity.schedulerTag" .) | quote }}
        command: [kube-scheduler]
        args:
        - --config=/etc/affinity-scheduler/scheduler-config.yaml
        - --bind-address=0.0.0.0
        - --secure-port=10259
        readinessProbe:
          httpGet: {path: {{ include "affinity.schedulerProbePath" . }}, port: 10259, scheme: HTTPS}
          periodSeconds: 5
          timeoutSeconds: 3
        # The extender's port, on purpose: a scheduler whose extender is dead or cut off hands the Lease over.
        livenessProbe:
          httpGet: {path: /leasez, port: 8889}
          initialDelaySeconds: 10
          periodSeconds: 2
          timeoutSeconds: 2
          failureThreshold: 3
        resources: {{ toJson .Values.scheduler.resources }}
        {{- include "affinity.locked" . | nindent 8 }}
        volumeMounts:
        - {name: config, mountPath: /etc/affinity-scheduler, readOnly: true}
      volumes:
      - name: config
        configMap: {name: affinity-scheduler-config}
      {{- end }}
      - name: policy
        configMap: {name: affinity-extender-policy}
