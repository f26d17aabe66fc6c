# A small platform, as `what-if replace` meets it on a Friday. The README upgrades it.
---
apiVersion: v1
kind: Namespace
metadata: {name: kube-system}
---
apiVersion: v1
kind: Namespace
metadata: {name: ingress}
---
apiVersion: v1
kind: Namespace
metadata: {name: policy}
---
apiVersion: v1
kind: Namespace
metadata: {name: data}
---
apiVersion: v1
kind: Namespace
metadata: {name: shop}
---
apiVersion: v1
kind: Namespace
metadata: {name: monitoring}
---
# One pool, in three zones.
apiVersion: v1
kind: Node
metadata:
  name: node-a1
  labels: {kubernetes.io/hostname: node-a1, topology.kubernetes.io/zone: zone-a, cloud.google.com/gke-nodepool: main}
status:
  allocatable: {cpu: '4', memory: 16Gi, pods: '110'}
---
apiVersion: v1
kind: Node
metadata:
  name: node-a2
  labels: {kubernetes.io/hostname: node-a2, topology.kubernetes.io/zone: zone-a, cloud.google.com/gke-nodepool: main}
status:
  allocatable: {cpu: '4', memory: 16Gi, pods: '110'}
---
apiVersion: v1
kind: Node
metadata:
  name: node-b1
  labels: {kubernetes.io/hostname: node-b1, topology.kubernetes.io/zone: zone-b, cloud.google.com/gke-nodepool: main}
status:
  allocatable: {cpu: '4', memory: 16Gi, pods: '110'}
---
apiVersion: v1
kind: Node
metadata:
  name: node-b2
  labels: {kubernetes.io/hostname: node-b2, topology.kubernetes.io/zone: zone-b, cloud.google.com/gke-nodepool: main}
status:
  allocatable: {cpu: '4', memory: 16Gi, pods: '110'}
---
apiVersion: v1
kind: Node
metadata:
  name: node-c1
  labels: {kubernetes.io/hostname: node-c1, topology.kubernetes.io/zone: zone-c, cloud.google.com/gke-nodepool: main}
status:
  allocatable: {cpu: '4', memory: 16Gi, pods: '110'}
---
apiVersion: v1
kind: Node
metadata:
  name: node-c2
  labels: {kubernetes.io/hostname: node-c2, topology.kubernetes.io/zone: zone-c, cloud.google.com/gke-nodepool: main}
status:
  allocatable: {cpu: '4', memory: 16Gi, pods: '110'}
---
# DNS: two replicas, and a budget.
apiVersion: apps/v1
kind: Deployment
metadata:
  name: coredns
  namespace: kube-system
  labels: {app.kubernetes.io/instance: coredns}
spec:
  replicas: 2
  selector:
    matchLabels: {app: coredns}
  template:
    metadata:
      labels: {app: coredns}
    spec:
      containers:
      - name: coredns
        image: example.test/coredns:1
        resources:
          requests: {cpu: 100m}
---
apiVersion: apps/v1
kind: ReplicaSet
metadata:
  name: coredns-10cb00
  namespace: kube-system
  ownerReferences:
  - {apiVersion: apps/v1, kind: Deployment, name: coredns, controller: true}
spec:
  replicas: 2
  selector:
    matchLabels: {app: coredns, pod-template-hash: 10cb00}
  template:
    metadata:
      labels: {app: coredns, pod-template-hash: 10cb00}
    spec:
      containers:
      - name: coredns
        image: example.test/coredns:1
        resources:
          requests: {cpu: 100m}
---
apiVersion: v1
kind: Pod
metadata:
  name: coredns-10cb00-a
  namespace: kube-system
  labels: {app: coredns, pod-template-hash: 10cb00}
  ownerReferences:
  - {apiVersion: apps/v1, kind: ReplicaSet, name: coredns-10cb00, controller: true}
spec:
  containers:
  - name: coredns
    image: example.test/coredns:1
    resources:
      requests: {cpu: 100m}
  nodeName: node-a1
status:
  phase: Running
  conditions:
  - {type: PodScheduled, status: 'True', lastTransitionTime: '2026-01-05T09:00:00Z'}
  - {type: Ready, status: 'True', lastTransitionTime: '2026-01-05T09:00:05Z'}
---
apiVersion: v1
kind: Pod
metadata:
  name: coredns-10cb00-b
  namespace: kube-system
  labels: {app: coredns, pod-template-hash: 10cb00}
  ownerReferences:
  - {apiVersion: apps/v1, kind: ReplicaSet, name: coredns-10cb00, controller: true}
spec:
  containers:
  - name: coredns
    image: example.test/coredns:1
    resources:
      requests: {cpu: 100m}
  nodeName: node-b1
status:
  phase: Running
  conditions:
  - {type: PodScheduled, status: 'True', lastTransitionTime: '2026-01-05T09:00:00Z'}
  - {type: Ready, status: 'True', lastTransitionTime: '2026-01-05T09:00:05Z'}
---
apiVersion: v1
kind: Service
metadata: {name: kube-dns, namespace: kube-system}
spec:
  selector: {app: coredns}
---
apiVersion: policy/v1
kind: PodDisruptionBudget
metadata: {name: coredns, namespace: kube-system}
spec:
  selector:
    matchLabels: {app: coredns}
  maxUnavailable: 1
---
# The only way in.
apiVersion: apps/v1
kind: Deployment
metadata:
  name: gateway
  namespace: ingress
  labels: {app.kubernetes.io/instance: gateway}
spec:
  replicas: 1
  selector:
    matchLabels: {app: gateway}
  template:
    metadata:
      labels: {app: gateway}
    spec:
      containers:
      - name: gateway
        image: example.test/gateway:1
        resources:
          requests: {cpu: 200m}
---
apiVersion: apps/v1
kind: ReplicaSet
metadata:
  name: gateway-8a6b3c
  namespace: ingress
  ownerReferences:
  - {apiVersion: apps/v1, kind: Deployment, name: gateway, controller: true}
spec:
  replicas: 1
  selector:
    matchLabels: {app: gateway, pod-template-hash: 8a6b3c}
  template:
    metadata:
      labels: {app: gateway, pod-template-hash: 8a6b3c}
    spec:
      containers:
      - name: gateway
        image: example.test/gateway:1
        resources:
          requests: {cpu: 200m}
---
apiVersion: v1
kind: Pod
metadata:
  name: gateway-8a6b3c-a
  namespace: ingress
  labels: {app: gateway, pod-template-hash: 8a6b3c}
  ownerReferences:
  - {apiVersion: apps/v1, kind: ReplicaSet, name: gateway-8a6b3c, controller: true}
spec:
  containers:
  - name: gateway
    image: example.test/gateway:1
    resources:
      requests: {cpu: 200m}
  nodeName: node-a2
status:
  phase: Running
  conditions:
  - {type: PodScheduled, status: 'True', lastTransitionTime: '2026-01-05T09:00:00Z'}
  - {type: Ready, status: 'True', lastTransitionTime: '2026-01-05T09:00:15Z'}
---
apiVersion: v1
kind: Service
metadata: {name: gateway, namespace: ingress}
spec:
  selector: {app: gateway}
  type: LoadBalancer
---
# A policy webhook that fails closed, and covers its own pods.
apiVersion: apps/v1
kind: Deployment
metadata:
  name: guard
  namespace: policy
  labels: {app.kubernetes.io/instance: guard}
spec:
  replicas: 1
  selector:
    matchLabels: {app: guard}
  template:
    metadata:
      labels: {app: guard}
    spec:
      containers:
      - name: guard
        image: example.test/guard:1
        resources:
          requests: {cpu: 100m}
---
apiVersion: apps/v1
kind: ReplicaSet
metadata:
  name: guard-c7e42d
  namespace: policy
  ownerReferences:
  - {apiVersion: apps/v1, kind: Deployment, name: guard, controller: true}
spec:
  replicas: 1
  selector:
    matchLabels: {app: guard, pod-template-hash: c7e42d}
  template:
    metadata:
      labels: {app: guard, pod-template-hash: c7e42d}
    spec:
      containers:
      - name: guard
        image: example.test/guard:1
        resources:
          requests: {cpu: 100m}
---
apiVersion: v1
kind: Pod
metadata:
  name: guard-c7e42d-a
  namespace: policy
  labels: {app: guard, pod-template-hash: c7e42d}
  ownerReferences:
  - {apiVersion: apps/v1, kind: ReplicaSet, name: guard-c7e42d, controller: true}
spec:
  containers:
  - name: guard
    image: example.test/guard:1
    resources:
      requests: {cpu: 100m}
  nodeName: node-b2
status:
  phase: Running
  conditions:
  - {type: PodScheduled, status: 'True', lastTransitionTime: '2026-01-05T09:00:00Z'}
  - {type: Ready, status: 'True', lastTransitionTime: '2026-01-05T09:00:25Z'}
---
apiVersion: v1
kind: Service
metadata: {name: guard, namespace: policy}
spec:
  selector: {app: guard}
---
apiVersion: admissionregistration.k8s.io/v1
kind: ValidatingWebhookConfiguration
metadata: {name: guard}
webhooks:
- name: guard.example.test
  failurePolicy: Fail
  clientConfig:
    service: {namespace: policy, name: guard}
  rules:
  - apiGroups: ['']
    apiVersions: [v1]
    operations: [CREATE]
    resources: [pods]
---
# A quorum.
apiVersion: apps/v1
kind: StatefulSet
metadata:
  name: queue
  namespace: data
  labels: {app.kubernetes.io/instance: queue}
spec:
  replicas: 3
  selector:
    matchLabels: {app: queue}
  template:
    metadata:
      labels: {app: queue}
    spec:
      containers:
      - name: queue
        image: example.test/queue:1
        resources:
          requests: {cpu: 500m}
---
apiVersion: v1
kind: Pod
metadata:
  name: queue-0
  namespace: data
  labels: {app: queue}
  ownerReferences:
  - {apiVersion: apps/v1, kind: StatefulSet, name: queue, controller: true}
spec:
  containers:
  - name: queue
    image: example.test/queue:1
    resources:
      requests: {cpu: 500m}
  nodeName: node-a1
status:
  phase: Running
  conditions:
  - {type: PodScheduled, status: 'True', lastTransitionTime: '2026-01-05T09:00:00Z'}
  - {type: Ready, status: 'True', lastTransitionTime: '2026-01-05T09:00:40Z'}
---
apiVersion: v1
kind: Pod
metadata:
  name: queue-1
  namespace: data
  labels: {app: queue}
  ownerReferences:
  - {apiVersion: apps/v1, kind: StatefulSet, name: queue, controller: true}
spec:
  containers:
  - name: queue
    image: example.test/queue:1
    resources:
      requests: {cpu: 500m}
  nodeName: node-b1
status:
  phase: Running
  conditions:
  - {type: PodScheduled, status: 'True', lastTransitionTime: '2026-01-05T09:00:00Z'}
  - {type: Ready, status: 'True', lastTransitionTime: '2026-01-05T09:00:40Z'}
---
apiVersion: v1
kind: Pod
metadata:
  name: queue-2
  namespace: data
  labels: {app: queue}
  ownerReferences:
  - {apiVersion: apps/v1, kind: StatefulSet, name: queue, controller: true}
spec:
  containers:
  - name: queue
    image: example.test/queue:1
    resources:
      requests: {cpu: 500m}
  nodeName: node-c1
status:
  phase: Running
  conditions:
  - {type: PodScheduled, status: 'True', lastTransitionTime: '2026-01-05T09:00:00Z'}
  - {type: Ready, status: 'True', lastTransitionTime: '2026-01-05T09:00:40Z'}
---
apiVersion: v1
kind: Service
metadata: {name: queue, namespace: data}
spec:
  selector: {app: queue}
---
apiVersion: policy/v1
kind: PodDisruptionBudget
metadata: {name: queue, namespace: data}
spec:
  selector:
    matchLabels: {app: queue}
  maxUnavailable: 1
---
# An operator, and its database.
apiVersion: apps/v1
kind: Deployment
metadata:
  name: cnpg-controller-manager
  namespace: data
  labels: {app.kubernetes.io/instance: cnpg-controller-manager}
spec:
  replicas: 2
  selector:
    matchLabels: {app: cnpg-controller-manager}
  template:
    metadata:
      labels: {app: cnpg-controller-manager}
    spec:
      containers:
      - name: cnpg-controller-manager
        image: example.test/cnpg-controller-manager:1
        resources:
          requests: {cpu: 100m}
---
apiVersion: apps/v1
kind: ReplicaSet
metadata:
  name: cnpg-controller-manager-a26e4f
  namespace: data
  ownerReferences:
  - {apiVersion: apps/v1, kind: Deployment, name: cnpg-controller-manager, controller: true}
spec:
  replicas: 2
  selector:
    matchLabels: {app: cnpg-controller-manager, pod-template-hash: a26e4f}
  template:
    metadata:
      labels: {app: cnpg-controller-manager, pod-template-hash: a26e4f}
    spec:
      containers:
      - name: cnpg-controller-manager
        image: example.test/cnpg-controller-manager:1
        resources:
          requests: {cpu: 100m}
---
apiVersion: v1
kind: Pod
metadata:
  name: cnpg-controller-manager-a26e4f-a
  namespace: data
  labels: {app: cnpg-controller-manager, pod-template-hash: a26e4f}
  ownerReferences:
  - {apiVersion: apps/v1, kind: ReplicaSet, name: cnpg-controller-manager-a26e4f, controller: true}
spec:
  containers:
  - name: cnpg-controller-manager
    image: example.test/cnpg-controller-manager:1
    resources:
      requests: {cpu: 100m}
  nodeName: node-a1
status:
  phase: Running
  conditions:
  - {type: PodScheduled, status: 'True', lastTransitionTime: '2026-01-05T09:00:00Z'}
  - {type: Ready, status: 'True', lastTransitionTime: '2026-01-05T09:00:10Z'}
---
apiVersion: v1
kind: Pod
metadata:
  name: cnpg-controller-manager-a26e4f-b
  namespace: data
  labels: {app: cnpg-controller-manager, pod-template-hash: a26e4f}
  ownerReferences:
  - {apiVersion: apps/v1, kind: ReplicaSet, name: cnpg-controller-manager-a26e4f, controller: true}
spec:
  containers:
  - name: cnpg-controller-manager
    image: example.test/cnpg-controller-manager:1
    resources:
      requests: {cpu: 100m}
  nodeName: node-c2
status:
  phase: Running
  conditions:
  - {type: PodScheduled, status: 'True', lastTransitionTime: '2026-01-05T09:00:00Z'}
  - {type: Ready, status: 'True', lastTransitionTime: '2026-01-05T09:00:10Z'}
---
apiVersion: policy/v1
kind: PodDisruptionBudget
metadata: {name: cnpg-controller-manager, namespace: data}
spec:
  selector:
    matchLabels: {app: cnpg-controller-manager}
  maxUnavailable: 1
---
apiVersion: v1
kind: Pod
metadata:
  name: orders-1
  namespace: data
  labels: {cnpg.io/cluster: orders, cnpg.io/instanceRole: primary}
  ownerReferences:
  - {apiVersion: postgresql.cnpg.io/v1, kind: Cluster, name: orders, controller: true}
spec:
  containers:
  - name: postgres
    image: example.test/postgres:1
    resources:
      requests: {cpu: '1'}
  nodeName: node-a2
status:
  phase: Running
  conditions:
  - {type: PodScheduled, status: 'True', lastTransitionTime: '2026-01-05T09:00:00Z'}
  - {type: Ready, status: 'True', lastTransitionTime: '2026-01-05T09:00:30Z'}
---
apiVersion: v1
kind: Pod
metadata:
  name: orders-2
  namespace: data
  labels: {cnpg.io/cluster: orders, cnpg.io/instanceRole: replica}
  ownerReferences:
  - {apiVersion: postgresql.cnpg.io/v1, kind: Cluster, name: orders, controller: true}
spec:
  containers:
  - name: postgres
    image: example.test/postgres:1
    resources:
      requests: {cpu: '1'}
  nodeName: node-b2
status:
  phase: Running
  conditions:
  - {type: PodScheduled, status: 'True', lastTransitionTime: '2026-01-05T09:00:00Z'}
  - {type: Ready, status: 'True', lastTransitionTime: '2026-01-05T09:00:30Z'}
---
apiVersion: v1
kind: Pod
metadata:
  name: orders-3
  namespace: data
  labels: {cnpg.io/cluster: orders, cnpg.io/instanceRole: replica}
  ownerReferences:
  - {apiVersion: postgresql.cnpg.io/v1, kind: Cluster, name: orders, controller: true}
spec:
  containers:
  - name: postgres
    image: example.test/postgres:1
    resources:
      requests: {cpu: '1'}
  nodeName: node-c2
status:
  phase: Running
  conditions:
  - {type: PodScheduled, status: 'True', lastTransitionTime: '2026-01-05T09:00:00Z'}
  - {type: Ready, status: 'True', lastTransitionTime: '2026-01-05T09:00:30Z'}
---
apiVersion: v1
kind: Service
metadata: {name: orders-rw, namespace: data}
spec:
  selector: {cnpg.io/cluster: orders, cnpg.io/instanceRole: primary}
---
apiVersion: policy/v1
kind: PodDisruptionBudget
metadata:
  name: orders-primary
  namespace: data
  ownerReferences:
  - {apiVersion: postgresql.cnpg.io/v1, kind: Cluster, name: orders, controller: true}
spec:
  selector:
    matchLabels: {cnpg.io/cluster: orders, cnpg.io/instanceRole: primary}
  minAvailable: 1
---
apiVersion: policy/v1
kind: PodDisruptionBudget
metadata:
  name: orders
  namespace: data
  ownerReferences:
  - {apiVersion: postgresql.cnpg.io/v1, kind: Cluster, name: orders, controller: true}
spec:
  selector:
    matchLabels: {cnpg.io/cluster: orders, cnpg.io/instanceRole: replica}
  minAvailable: 1
---
# The shop starts slowly, and has no budget.
apiVersion: apps/v1
kind: Deployment
metadata:
  name: web
  namespace: shop
  labels: {app.kubernetes.io/instance: web}
spec:
  replicas: 2
  selector:
    matchLabels: {app: web}
  template:
    metadata:
      labels: {app: web}
    spec:
      containers:
      - name: web
        image: example.test/web:1
        resources:
          requests: {cpu: 500m}
---
apiVersion: apps/v1
kind: ReplicaSet
metadata:
  name: web-ca84d1
  namespace: shop
  ownerReferences:
  - {apiVersion: apps/v1, kind: Deployment, name: web, controller: true}
spec:
  replicas: 2
  selector:
    matchLabels: {app: web, pod-template-hash: ca84d1}
  template:
    metadata:
      labels: {app: web, pod-template-hash: ca84d1}
    spec:
      containers:
      - name: web
        image: example.test/web:1
        resources:
          requests: {cpu: 500m}
---
apiVersion: v1
kind: Pod
metadata:
  name: web-ca84d1-a
  namespace: shop
  labels: {app: web, pod-template-hash: ca84d1}
  ownerReferences:
  - {apiVersion: apps/v1, kind: ReplicaSet, name: web-ca84d1, controller: true}
spec:
  containers:
  - name: web
    image: example.test/web:1
    resources:
      requests: {cpu: 500m}
  nodeName: node-b1
status:
  phase: Running
  conditions:
  - {type: PodScheduled, status: 'True', lastTransitionTime: '2026-01-05T09:00:00Z'}
  - {type: Ready, status: 'True', lastTransitionTime: '2026-01-05T09:02:30Z'}
---
apiVersion: v1
kind: Pod
metadata:
  name: web-ca84d1-b
  namespace: shop
  labels: {app: web, pod-template-hash: ca84d1}
  ownerReferences:
  - {apiVersion: apps/v1, kind: ReplicaSet, name: web-ca84d1, controller: true}
spec:
  containers:
  - name: web
    image: example.test/web:1
    resources:
      requests: {cpu: 500m}
  nodeName: node-b2
status:
  phase: Running
  conditions:
  - {type: PodScheduled, status: 'True', lastTransitionTime: '2026-01-05T09:00:00Z'}
  - {type: Ready, status: 'True', lastTransitionTime: '2026-01-05T09:02:30Z'}
---
apiVersion: v1
kind: Service
metadata: {name: web, namespace: shop}
spec:
  selector: {app: web}
---
apiVersion: networking.k8s.io/v1
kind: Ingress
metadata: {name: web, namespace: shop}
spec:
  defaultBackend:
    service: {name: web}
---
# One replica, under a budget that allows nothing.
apiVersion: apps/v1
kind: Deployment
metadata:
  name: payments
  namespace: shop
  labels: {app.kubernetes.io/instance: payments}
spec:
  replicas: 1
  selector:
    matchLabels: {app: payments}
  template:
    metadata:
      labels: {app: payments}
    spec:
      containers:
      - name: payments
        image: example.test/payments:1
        resources:
          requests: {cpu: 250m}
---
apiVersion: apps/v1
kind: ReplicaSet
metadata:
  name: payments-40c477
  namespace: shop
  ownerReferences:
  - {apiVersion: apps/v1, kind: Deployment, name: payments, controller: true}
spec:
  replicas: 1
  selector:
    matchLabels: {app: payments, pod-template-hash: 40c477}
  template:
    metadata:
      labels: {app: payments, pod-template-hash: 40c477}
    spec:
      containers:
      - name: payments
        image: example.test/payments:1
        resources:
          requests: {cpu: 250m}
---
apiVersion: v1
kind: Pod
metadata:
  name: payments-40c477-a
  namespace: shop
  labels: {app: payments, pod-template-hash: 40c477}
  ownerReferences:
  - {apiVersion: apps/v1, kind: ReplicaSet, name: payments-40c477, controller: true}
spec:
  containers:
  - name: payments
    image: example.test/payments:1
    resources:
      requests: {cpu: 250m}
  nodeName: node-c1
status:
  phase: Running
  conditions:
  - {type: PodScheduled, status: 'True', lastTransitionTime: '2026-01-05T09:00:00Z'}
  - {type: Ready, status: 'True', lastTransitionTime: '2026-01-05T09:00:20Z'}
---
apiVersion: v1
kind: Service
metadata: {name: payments, namespace: shop}
spec:
  selector: {app: payments}
---
apiVersion: policy/v1
kind: PodDisruptionBudget
metadata: {name: payments, namespace: shop}
spec:
  selector:
    matchLabels: {app: payments}
  minAvailable: 1
---
# No Service selects it, so it may restart in peace.
apiVersion: apps/v1
kind: Deployment
metadata:
  name: mailer
  namespace: shop
  labels: {app.kubernetes.io/instance: mailer}
spec:
  replicas: 1
  selector:
    matchLabels: {app: mailer}
  template:
    metadata:
      labels: {app: mailer}
    spec:
      containers:
      - name: mailer
        image: example.test/mailer:1
        resources:
          requests: {cpu: 100m}
---
apiVersion: apps/v1
kind: ReplicaSet
metadata:
  name: mailer-a8908e
  namespace: shop
  ownerReferences:
  - {apiVersion: apps/v1, kind: Deployment, name: mailer, controller: true}
spec:
  replicas: 1
  selector:
    matchLabels: {app: mailer, pod-template-hash: a8908e}
  template:
    metadata:
      labels: {app: mailer, pod-template-hash: a8908e}
    spec:
      containers:
      - name: mailer
        image: example.test/mailer:1
        resources:
          requests: {cpu: 100m}
---
apiVersion: v1
kind: Pod
metadata:
  name: mailer-a8908e-a
  namespace: shop
  labels: {app: mailer, pod-template-hash: a8908e}
  ownerReferences:
  - {apiVersion: apps/v1, kind: ReplicaSet, name: mailer-a8908e, controller: true}
spec:
  containers:
  - name: mailer
    image: example.test/mailer:1
    resources:
      requests: {cpu: 100m}
  nodeName: node-c2
status:
  phase: Running
  conditions:
  - {type: PodScheduled, status: 'True', lastTransitionTime: '2026-01-05T09:00:00Z'}
  - {type: Ready, status: 'True', lastTransitionTime: '2026-01-05T09:00:05Z'}
---
# It cannot run twice, and its team has accepted the dip.
apiVersion: apps/v1
kind: Deployment
metadata:
  name: dashboards
  namespace: monitoring
  labels: {app.kubernetes.io/instance: dashboards}
  annotations: {affinity-extender/min-ready: '0'}
spec:
  replicas: 1
  selector:
    matchLabels: {app: dashboards}
  template:
    metadata:
      labels: {app: dashboards}
    spec:
      containers:
      - name: dashboards
        image: example.test/dashboards:1
        resources:
          requests: {cpu: 100m}
  strategy: {type: Recreate}
---
apiVersion: apps/v1
kind: ReplicaSet
metadata:
  name: dashboards-389fb6
  namespace: monitoring
  ownerReferences:
  - {apiVersion: apps/v1, kind: Deployment, name: dashboards, controller: true}
spec:
  replicas: 1
  selector:
    matchLabels: {app: dashboards, pod-template-hash: 389fb6}
  template:
    metadata:
      labels: {app: dashboards, pod-template-hash: 389fb6}
    spec:
      containers:
      - name: dashboards
        image: example.test/dashboards:1
        resources:
          requests: {cpu: 100m}
---
apiVersion: v1
kind: Pod
metadata:
  name: dashboards-389fb6-a
  namespace: monitoring
  labels: {app: dashboards, pod-template-hash: 389fb6}
  ownerReferences:
  - {apiVersion: apps/v1, kind: ReplicaSet, name: dashboards-389fb6, controller: true}
spec:
  containers:
  - name: dashboards
    image: example.test/dashboards:1
    resources:
      requests: {cpu: 100m}
  nodeName: node-c2
status:
  phase: Running
  conditions:
  - {type: PodScheduled, status: 'True', lastTransitionTime: '2026-01-05T09:00:00Z'}
  - {type: Ready, status: 'True', lastTransitionTime: '2026-01-05T09:00:20Z'}
---
apiVersion: v1
kind: Service
metadata: {name: dashboards, namespace: monitoring}
spec:
  selector: {app: dashboards}
---
# As `kubectl affinity snapshot` would record: the kinds that are absent above have no objects.
apiVersion: affinity-extender/v1
kind: Snapshot
metadata: {name: snapshot}
format: 4
listed: [poddisruptionbudgets, resourcequotas, limitranges, horizontalpodautoscalers, mutatingwebhookconfigurations]
