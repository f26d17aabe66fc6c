# Session servers go only to a zone with two caches, so that one may restart without cross-zone reads.
apiVersion: apps/v1
kind: Deployment
metadata:
  name: sessions
  namespace: shop
spec:
  replicas: 2
  selector:
    matchLabels: {app: sessions}
  template:
    metadata:
      labels: {app: sessions}
      annotations:
        affinity-extender/rules: |
          podAffinity:
            requiredDuringSchedulingIgnoredDuringExecution:
            - labelSelector: {matchLabels: {app: cache}}
              topologyKey: topology.kubernetes.io/zone
              minPerDomain: 2
    spec:
      schedulerName: affinity-scheduler
      containers:
      - {name: sessions, image: registry.k8s.io/pause:3.10}
