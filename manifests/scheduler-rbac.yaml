# Generated from the chart by `make manifests`.
apiVersion: rbac.authorization.k8s.io/v1
kind: ClusterRoleBinding
metadata: {name: affinity-scheduler}
roleRef: {apiGroup: rbac.authorization.k8s.io, kind: ClusterRole, name: 'system:kube-scheduler'}
subjects:
- {kind: ServiceAccount, name: affinity-extender, namespace: affinity-system}
---
apiVersion: rbac.authorization.k8s.io/v1
kind: ClusterRoleBinding
metadata: {name: affinity-scheduler-volumes}
roleRef: {apiGroup: rbac.authorization.k8s.io, kind: ClusterRole, name: 'system:volume-scheduler'}
subjects:
- {kind: ServiceAccount, name: affinity-extender, namespace: affinity-system}
---
apiVersion: rbac.authorization.k8s.io/v1
kind: Role
metadata: {name: affinity-scheduler-lease, namespace: affinity-system}
rules:
- apiGroups: [coordination.k8s.io]
  resources: [leases]
  verbs: [create]
- apiGroups: [coordination.k8s.io]
  resources: [leases]
  resourceNames: [affinity-scheduler]
  verbs: [get, update]
---
apiVersion: rbac.authorization.k8s.io/v1
kind: RoleBinding
metadata: {name: affinity-scheduler-authentication-reader, namespace: kube-system}
roleRef: {apiGroup: rbac.authorization.k8s.io, kind: Role, name: extension-apiserver-authentication-reader}
subjects:
- {kind: ServiceAccount, name: affinity-extender, namespace: affinity-system}
---
apiVersion: rbac.authorization.k8s.io/v1
kind: RoleBinding
metadata: {name: affinity-scheduler-lease, namespace: affinity-system}
roleRef: {apiGroup: rbac.authorization.k8s.io, kind: Role, name: affinity-scheduler-lease}
subjects:
- {kind: ServiceAccount, name: affinity-extender, namespace: affinity-system}
