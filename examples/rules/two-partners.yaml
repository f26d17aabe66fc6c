# Near a cache and near a database. In spec.affinity one pod would have to be both.
apiVersion: apps/v1
kind: Deployment
metadata:
  name: search
  namespace: shop
spec:
  replicas: 2
  selector:
    matchLabels: {app: search}
  template:
    metadata:
      labels: {app: search}
      annotations:
        affinity-extender/rules: |
          podAffinity:
            requiredDuringSchedulingIgnoredDuringExecution:
            - labelSelector: {matchLabels: {app: cache}}
              topologyKey: kubernetes.io/hostname
            - labelSelector: {matchLabels: {app: db}}
              topologyKey: topology.kubernetes.io/zone
    spec:
      schedulerName: affinity-scheduler
      containers:
      - {name: search, image: registry.k8s.io/pause:3.10}
