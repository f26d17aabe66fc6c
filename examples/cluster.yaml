# A small shop in three zones, in the form of `kubectl get ns,nodes,pods,jobs,pvc,pv,sc,pdb -A -o yaml`.
# web-5 waits: each node that it may use has a web pod. The two cache pods break their rule.
# Each db pod has a zonal volume, and web has a budget.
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
  status: &size
    allocatable: {cpu: "4", memory: 16Gi, pods: "110"}
- apiVersion: v1
  kind: Node
  metadata:
    name: node-a2
    labels: {kubernetes.io/hostname: node-a2, topology.kubernetes.io/zone: zone-a}
  status: *size
- apiVersion: v1
  kind: Node
  metadata:
    name: node-b1
    labels: {kubernetes.io/hostname: node-b1, topology.kubernetes.io/zone: zone-b}
  status: *size
- apiVersion: v1
  kind: Node
  metadata:
    name: node-b2
    labels: {kubernetes.io/hostname: node-b2, topology.kubernetes.io/zone: zone-b}
  status: *size
- apiVersion: v1
  kind: Node
  metadata:
    name: node-c1
    labels: {kubernetes.io/hostname: node-c1, topology.kubernetes.io/zone: zone-c}
  status: *size
- apiVersion: v1
  kind: Node
  metadata:
    name: node-c2
    labels: {kubernetes.io/hostname: node-c2, topology.kubernetes.io/zone: zone-c}
  spec:
    taints:
    - {key: dedicated, value: batch, effect: NoSchedule}
  status: *size
- apiVersion: v1
  kind: Pod
  metadata:
    name: web-0
    namespace: shop
    labels: {app: web, pod-template-hash: 7d4b9}
    ownerReferences: [{kind: ReplicaSet, name: web-7d4b9, controller: true}]
  spec:
    schedulerName: affinity-scheduler
    containers: [{name: web, resources: {requests: {cpu: "500m"}}}]
    nodeName: node-a1
    affinity: &web
      podAntiAffinity:
        requiredDuringSchedulingIgnoredDuringExecution:
        - labelSelector:
            matchLabels: {app: web}
          topologyKey: kubernetes.io/hostname
  status: &ready
    phase: Running
    conditions: [{type: Ready, status: "True"}]
- apiVersion: v1
  kind: Pod
  metadata:
    name: web-1
    namespace: shop
    labels: {app: web, pod-template-hash: 7d4b9}
    ownerReferences: [{kind: ReplicaSet, name: web-7d4b9, controller: true}]
  spec:
    schedulerName: affinity-scheduler
    containers: [{name: web, resources: {requests: {cpu: "500m"}}}]
    nodeName: node-a2
    affinity: *web
  status: *ready
- apiVersion: v1
  kind: Pod
  metadata:
    name: web-2
    namespace: shop
    labels: {app: web, pod-template-hash: 7d4b9}
    ownerReferences: [{kind: ReplicaSet, name: web-7d4b9, controller: true}]
  spec:
    schedulerName: affinity-scheduler
    containers: [{name: web, resources: {requests: {cpu: "500m"}}}]
    nodeName: node-b1
    affinity: *web
  status: *ready
- apiVersion: v1
  kind: Pod
  metadata:
    name: web-3
    namespace: shop
    labels: {app: web, pod-template-hash: 7d4b9}
    ownerReferences: [{kind: ReplicaSet, name: web-7d4b9, controller: true}]
  spec:
    schedulerName: affinity-scheduler
    containers: [{name: web, resources: {requests: {cpu: "500m"}}}]
    nodeName: node-b2
    affinity: *web
  status: *ready
- apiVersion: v1
  kind: Pod
  metadata:
    name: web-4
    namespace: shop
    labels: {app: web, pod-template-hash: 7d4b9}
    ownerReferences: [{kind: ReplicaSet, name: web-7d4b9, controller: true}]
  spec:
    schedulerName: affinity-scheduler
    containers: [{name: web, resources: {requests: {cpu: "500m"}}}]
    nodeName: node-c1
    affinity: *web
  status: *ready
- apiVersion: v1
  kind: Pod
  metadata:
    name: web-5
    namespace: shop
    labels: {app: web, pod-template-hash: 7d4b9}
    ownerReferences: [{kind: ReplicaSet, name: web-7d4b9, controller: true}]
  spec:
    schedulerName: affinity-scheduler
    containers: [{name: web, resources: {requests: {cpu: "500m"}}}]
    affinity: *web
  status:
    conditions:
    - type: PodScheduled
      status: "False"
      reason: Unschedulable
      message: "0/6 nodes are available: 1 node(s) had untolerated taint(s), 5 node(s) didn't match pod anti-affinity rules."
- apiVersion: v1
  kind: Pod
  metadata:
    name: db-0
    namespace: shop
    labels: {app: db}
    ownerReferences: [{kind: StatefulSet, name: db, controller: true}]
  spec:
    schedulerName: affinity-scheduler
    containers: [{name: db, resources: {requests: {cpu: "2"}}}]
    volumes: [{name: data, persistentVolumeClaim: {claimName: data-db-0}}]
    nodeName: node-a1
    affinity: &db
      podAntiAffinity:
        requiredDuringSchedulingIgnoredDuringExecution:
        - labelSelector:
            matchLabels: {app: db}
          topologyKey: topology.kubernetes.io/zone
  status: *ready
- apiVersion: v1
  kind: Pod
  metadata:
    name: db-1
    namespace: shop
    labels: {app: db}
    ownerReferences: [{kind: StatefulSet, name: db, controller: true}]
  spec:
    schedulerName: affinity-scheduler
    containers: [{name: db, resources: {requests: {cpu: "2"}}}]
    volumes: [{name: data, persistentVolumeClaim: {claimName: data-db-1}}]
    nodeName: node-b1
    affinity: *db
  status: *ready
- apiVersion: v1
  kind: Pod
  metadata:
    name: cache-0
    namespace: shop
    labels: {app: cache, pod-template-hash: 5f6c8}
    ownerReferences: [{kind: ReplicaSet, name: cache-5f6c8, controller: true}]
  spec:
    schedulerName: affinity-scheduler
    containers: [{name: cache, resources: {requests: {cpu: "250m"}}}]
    nodeName: node-a2
    affinity: &cache
      podAntiAffinity:
        requiredDuringSchedulingIgnoredDuringExecution:
        - labelSelector:
            matchLabels: {app: cache}
          topologyKey: kubernetes.io/hostname
  status: *ready
- apiVersion: v1
  kind: Pod
  metadata:
    name: cache-1
    namespace: shop
    labels: {app: cache, pod-template-hash: 5f6c8}
    ownerReferences: [{kind: ReplicaSet, name: cache-5f6c8, controller: true}]
  spec:
    schedulerName: affinity-scheduler
    containers: [{name: cache, resources: {requests: {cpu: "250m"}}}]
    nodeName: node-a2
    affinity: *cache
  status: *ready
- apiVersion: v1
  kind: Pod
  metadata:
    name: api-0
    namespace: shop
    labels: {app: api, pod-template-hash: 86d5f}
    ownerReferences: [{kind: ReplicaSet, name: api-86d5f, controller: true}]
  spec:
    schedulerName: affinity-scheduler
    containers: [{name: api, resources: {requests: {cpu: "1"}}}]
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
  status: *ready
- apiVersion: v1
  kind: Pod
  metadata:
    name: report-0
    namespace: batch
    labels: {app: report}
    ownerReferences: [{kind: Job, name: report, controller: true}]
  spec:
    schedulerName: affinity-scheduler
    containers: [{name: report, resources: {requests: {cpu: "3"}}}]
    tolerations: [{key: dedicated, value: batch}]
    nodeName: node-c2
  status: *ready
- apiVersion: batch/v1
  kind: Job
  metadata: {name: report, namespace: batch}
  spec:
    template:
      metadata:
        labels: {app: report}
      spec:
        schedulerName: affinity-scheduler
        containers: [{name: report, resources: {requests: {cpu: "3"}}}]
        tolerations: [{key: dedicated, value: batch}]
- apiVersion: policy/v1
  kind: PodDisruptionBudget
  metadata: {name: web, namespace: shop}
  spec:
    minAvailable: 4
    selector:
      matchLabels: {app: web}
- apiVersion: storage.k8s.io/v1
  kind: StorageClass
  metadata: {name: zonal}
  provisioner: disk.example.com
  volumeBindingMode: WaitForFirstConsumer
- apiVersion: v1
  kind: PersistentVolumeClaim
  metadata: {name: data-db-0, namespace: shop}
  spec: {storageClassName: zonal, volumeName: disk-0}
- apiVersion: v1
  kind: PersistentVolume
  metadata: {name: disk-0}
  spec:
    storageClassName: zonal
    claimRef: {name: data-db-0, namespace: shop}
    nodeAffinity:
      required:
        nodeSelectorTerms:
        - matchExpressions: [{key: topology.kubernetes.io/zone, operator: In, values: [zone-a]}]
- apiVersion: v1
  kind: PersistentVolumeClaim
  metadata: {name: data-db-1, namespace: shop}
  spec: {storageClassName: zonal, volumeName: disk-1}
- apiVersion: v1
  kind: PersistentVolume
  metadata: {name: disk-1}
  spec:
    storageClassName: zonal
    claimRef: {name: data-db-1, namespace: shop}
    nodeAffinity:
      required:
        nodeSelectorTerms:
        - matchExpressions: [{key: topology.kubernetes.io/zone, operator: In, values: [zone-b]}]
