{{- define "affinity.schedulerConfig" -}}
apiVersion: kubescheduler.config.k8s.io/v1
kind: KubeSchedulerConfiguration
leaderElection:
  leaderElect: true
  resourceName: affinity-scheduler
  resourceNamespace: {{ .Release.Namespace | quote }}
  retryPeriod: 1s
profiles:
- schedulerName: affinity-scheduler
  plugins:
{{- if eq .Values.mode "rules" }}
    # The plugin filters and preempts. The extender scores, for spec.affinity too, so nothing counts twice.
    preScore:
      disabled:
      - name: InterPodAffinity
    score:
{{- else }}
    multiPoint:
{{- end }}
      disabled:
      - name: InterPodAffinity
extenders:
# Never set `ignorable`: it places pods unchecked during an outage, and overrides a refused bind.
- urlPrefix: http://127.0.0.1:8888
  filterVerb: filter
  prioritizeVerb: prioritize
  preemptVerb: preempt
  bindVerb: bind
  weight: 2 # The span that the built-in plugin's score has.
  nodeCacheCapable: true
  httpTimeout: 30s # Longer than the extender waits for a Binding.
{{- end }}
