# Generated from the chart by `make manifests`.
apiVersion: flowcontrol.apiserver.k8s.io/v1
kind: FlowSchema
metadata: {name: affinity-scheduler-lease}
spec:
  priorityLevelConfiguration: {name: leader-election}
  matchingPrecedence: 150
  distinguisherMethod: {type: ByUser}
  rules:
  - subjects:
    - kind: ServiceAccount
      serviceAccount: {name: affinity-extender, namespace: affinity-system}
    resourceRules:
    - verbs: [get, create, update]
      apiGroups: [coordination.k8s.io]
      resources: [leases]
      namespaces: [affinity-system]
