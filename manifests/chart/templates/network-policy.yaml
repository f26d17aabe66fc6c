{{- if .Values.networkPolicy.enabled }}
apiVersion: networking.k8s.io/v1
kind: NetworkPolicy
metadata:
  name: affinity-extender
  namespace: {{ .Release.Namespace | quote }}
spec:
  podSelector:
    matchLabels:
      app.kubernetes.io/name: {{ include "affinity.name" . }}
  policyTypes: [Ingress]
  ingress:
  - ports:
    - {port: 8889, protocol: TCP}
    {{- with .Values.networkPolicy.from }}
    from: {{ toJson . }}
    {{- end }}
{{- end }}
