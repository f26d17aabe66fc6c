# Generated from the chart by `make manifests`.
apiVersion: rbac.authorization.k8s.io/v1
kind: ClusterRole
metadata: {name: affinity-extender-preemption}
rules:
- apiGroups: ['']
  resources: [pods/eviction, events]
  verbs: [create]
- apiGroups: [policy]
  resources: [poddisruptionbudgets]
  verbs: [list]
---
apiVersion: rbac.authorization.k8s.io/v1
kind: ClusterRoleBinding
metadata: {name: affinity-extender-preemption}
roleRef: {apiGroup: rbac.authorization.k8s.io, kind: ClusterRole, name: affinity-extender-preemption}
subjects:
- {kind: ServiceAccount, name: affinity-extender, namespace: affinity-system}
