{{- if (.Values.askForNodes).enabled }}
apiVersion: scheduling.k8s.io/v1
kind: PriorityClass
metadata:
  name: affinity-extender-placeholder
value: -5
preemptionPolicy: Never
description: For pods that only ask an autoscaler for a node.
{{- end }}
