{{- with .Values.monitoring.serviceMonitor }}
{{- if .enabled }}
apiVersion: v1
kind: Service
metadata:
  name: affinity-extender-metrics
  namespace: {{ $.Release.Namespace | quote }}
  labels:
    app.kubernetes.io/name: affinity-extender-metrics
spec:
  clusterIP: None
  publishNotReadyAddresses: true # An extender that is not ready is the one to watch.
  selector:
    app.kubernetes.io/name: {{ include "affinity.name" $ }}
  ports:
  - {name: status, port: 8889, targetPort: 8889}
---
apiVersion: monitoring.coreos.com/v1
kind: ServiceMonitor
metadata:
  name: affinity-extender
  namespace: {{ $.Release.Namespace | quote }}
  labels: {{ toJson .labels }}
spec:
  selector:
    matchLabels:
      app.kubernetes.io/name: affinity-extender-metrics
  endpoints:
  - port: status
    honorLabels: true # The namespace of workload_at_risk is the workload's, not ours.
---
apiVersion: monitoring.coreos.com/v1
kind: PrometheusRule
metadata:
  name: affinity-extender
  namespace: {{ $.Release.Namespace | quote }}
  labels: {{ toJson .labels }}
spec:
  {{- $.Files.Get "files/alerts.yaml" | nindent 2 }}
{{- end }}
{{- end }}
{{- if .Values.monitoring.dashboard.enabled }}
---
apiVersion: v1
kind: ConfigMap
metadata:
  name: affinity-extender-dashboard
  namespace: {{ .Release.Namespace | quote }}
  labels: {{ toJson .Values.monitoring.dashboard.labels }}
data:
  affinity-extender.json: {{ .Files.Get "files/dashboard.json" | quote }}
{{- end }}
