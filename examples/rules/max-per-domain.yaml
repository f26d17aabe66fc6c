# Image resizers saturate the local disk, so a node takes three at most.
apiVersion: apps/v1
kind: Deployment
metadata:
  name: resizer
  namespace: shop
spec:
  replicas: 12
  selector:
    matchLabels: {app: resizer}
  template:
    metadata:
      labels: {app: resizer}
      annotations:
        affinity-extender/rules: |
          podAntiAffinity:
            requiredDuringSchedulingIgnoredDuringExecution:
            - labelSelector: {matchLabels: {app: resizer}}
              topologyKey: kubernetes.io/hostname
              maxPerDomain: 3
    spec:
      schedulerName: affinity-scheduler
      containers:
      - {name: resizer, image: registry.k8s.io/pause:3.10}
