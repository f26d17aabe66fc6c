# A small shop in three zones, in the form of `kubectl get namespaces,nodes,pods -A -o yaml`.
# web-5 waits: each node that it may use has a web pod. The two cache pods break their rule.
apiVersion: v1
kind: List
items:
- apiVersion: v1
  kind: Namespace
  metadata:
    name: shop
    labels: {team: storefront}
- apiVersion: v1
  kind: Namespace
  metadata:
    name: batch
    labels: {team: data}
- apiVersion: v1
  kind: Node
  metadata:
    name: node-a1
    labels: {kubernetes.io/hostname: node-a1, topology.kubernetes.io/zone: zone-a}
- apiVersion: v1
  kind: Node
  metadata:
    name: node-a2
    labels: {kubernetes.io/hostname: node-a2, topology.kubernetes.io/zone: zone-a}
- apiVersion: v1
  kind: Node
  metadata:
    name: node-b1
    labels: {kubernetes.io/hostname: node-b1, topology.kubernetes.io/zone: zone-b}
- apiVersion: v1
  kind: Node
  metadata:
    name: node-b2
    labels: {kubernetes.io/hostname: node-b2, topology.kubernetes.io/zone: zone-b}
- apiVersion: v1
  kind: Node
  metadata:
    name: node-c1
    labels: {kubernetes.io/hostname: node-c1, topology.kubernetes.io/zone: zone-c}
- apiVersion: v1
  kind: Node
  metadata:
    name: node-c2
    labels: {kubernetes.io/hostname: node-c2, topology.kubernetes.io/zone: zone-c}
  spec:
    taints:
    - {key: dedicated, value: batch, effect: NoSchedule}
- apiVersion: v1
  kind: Pod
  metadata:
    name: web-0
    namespace: shop
    labels: {app: web}
  spec:
    schedulerName: affinity-scheduler
    nodeName: node-a1
    affinity: &web
      podAntiAffinity:
        requiredDuringSchedulingIgnoredDuringExecution:
        - labelSelector:
            matchLabels: {app: web}
          topologyKey: kubernetes.io/hostname
- apiVersion: v1
  kind: Pod
  metadata:
    name: web-1
    namespace: shop
    labels: {app: web}
  spec:
    schedulerName: affinity-scheduler
    nodeName: node-a2
    affinity: *web
- apiVersion: v1
  kind: Pod
  metadata:
    name: web-2
    namespace: shop
    labels: {app: web}
  spec:
    schedulerName: affinity-scheduler
    nodeName: node-b1
    affinity: *web
- apiVersion: v1
  kind: Pod
  metadata:
    name: web-3
    namespace: shop
    labels: {app: web}
  spec:
    schedulerName: affinity-scheduler
    nodeName: node-b2
    affinity: *web
- apiVersion: v1
  kind: Pod
  metadata:
    name: web-4
    namespace: shop
    labels: {app: web}
  spec:
    schedulerName: affinity-scheduler
    nodeName: node-c1
    affinity: *web
- apiVersion: v1
  kind: Pod
  metadata:
    name: web-5
    namespace: shop
    labels: {app: web}
  spec:
    schedulerName: affinity-scheduler
    affinity: *web
- apiVersion: v1
  kind: Pod
  metadata:
    name: db-0
    namespace: shop
    labels: {app: db}
  spec:
    schedulerName: affinity-scheduler
    nodeName: node-a1
    affinity: &db
      podAntiAffinity:
        requiredDuringSchedulingIgnoredDuringExecution:
        - labelSelector:
            matchLabels: {app: db}
          topologyKey: topology.kubernetes.io/zone
- apiVersion: v1
  kind: Pod
  metadata:
    name: db-1
    namespace: shop
    labels: {app: db}
  spec:
    schedulerName: affinity-scheduler
    nodeName: node-b1
    affinity: *db
- apiVersion: v1
  kind: Pod
  metadata:
    name: cache-0
    namespace: shop
    labels: {app: cache}
  spec:
    schedulerName: affinity-scheduler
    nodeName: node-a2
    affinity: &cache
      podAntiAffinity:
        requiredDuringSchedulingIgnoredDuringExecution:
        - labelSelector:
            matchLabels: {app: cache}
          topologyKey: kubernetes.io/hostname
- apiVersion: v1
  kind: Pod
  metadata:
    name: cache-1
    namespace: shop
    labels: {app: cache}
  spec:
    schedulerName: affinity-scheduler
    nodeName: node-a2
    affinity: *cache
- apiVersion: v1
  kind: Pod
  metadata:
    name: api-0
    namespace: shop
    labels: {app: api}
  spec:
    schedulerName: affinity-scheduler
    nodeName: node-b2
    affinity: &api
      podAffinity:
        requiredDuringSchedulingIgnoredDuringExecution:
        - labelSelector:
            matchLabels: {app: db}
          topologyKey: topology.kubernetes.io/zone
      podAntiAffinity:
        requiredDuringSchedulingIgnoredDuringExecution:
        - labelSelector:
            matchLabels: {app: api}
          topologyKey: kubernetes.io/hostname
        preferredDuringSchedulingIgnoredDuringExecution:
        - weight: 50
          podAffinityTerm:
            labelSelector:
              matchLabels: {app: db}
            topologyKey: kubernetes.io/hostname
- apiVersion: v1
  kind: Pod
  metadata:
    name: report-0
    namespace: batch
    labels: {app: report}
  spec:
    schedulerName: affinity-scheduler
    nodeName: node-c2
