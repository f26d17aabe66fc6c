{{- if ne .Values.mode "watch" }}
apiVersion: scheduling.k8s.io/v1
kind: PriorityClass
metadata:
  name: affinity-extender
value: 1000000000
description: While affinity-extender is down, no pod of its scheduler is placed.
---
# The priority that the API server gives to the stock scheduler's requests.
apiVersion: flowcontrol.apiserver.k8s.io/v1
kind: FlowSchema
metadata:
  name: affinity-extender
spec:
  priorityLevelConfiguration: {name: workload-high}
  matchingPrecedence: 800
  distinguisherMethod: {type: ByNamespace}
  rules:
  - subjects:
    - {kind: ServiceAccount, serviceAccount: {name: affinity-extender, namespace: {{ .Release.Namespace | quote }} }}
    resourceRules:
    - {verbs: ["*"], apiGroups: ["*"], resources: ["*"], namespaces: ["*"], clusterScope: true}
---
# As for the stock scheduler, the Lease never queues behind binds.
apiVersion: flowcontrol.apiserver.k8s.io/v1
kind: FlowSchema
metadata:
  name: affinity-scheduler-lease
spec:
  priorityLevelConfiguration: {name: leader-election}
  matchingPrecedence: 150
  distinguisherMethod: {type: ByUser}
  rules:
  - subjects:
    - {kind: ServiceAccount, serviceAccount: {name: affinity-extender, namespace: {{ .Release.Namespace | quote }} }}
    resourceRules:
    - {verbs: [get, create, update], apiGroups: [coordination.k8s.io], resources: [leases], namespaces: [{{ .Release.Namespace | quote }}]}
---
apiVersion: policy/v1
kind: PodDisruptionBudget
metadata:
  name: affinity-scheduler
  namespace: {{ .Release.Namespace | quote }}
spec:
  maxUnavailable: 1
  unhealthyPodEvictionPolicy: AlwaysAllow
  selector:
    matchLabels:
      app.kubernetes.io/name: affinity-scheduler
{{- end }}
