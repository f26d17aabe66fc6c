# Resolvers share a node only when no other is free, whatever the resource scores say.
apiVersion: apps/v1
kind: Deployment
metadata:
  name: resolver
  namespace: shop
spec:
  replicas: 7
  selector:
    matchLabels: {app: resolver}
  template:
    metadata:
      labels: {app: resolver}
      annotations:
        affinity-extender/rules: |
          podAntiAffinity:
            preferredDuringSchedulingIgnoredDuringExecution:
            - weight: 100
              strict: true
              podAffinityTerm:
                labelSelector: {matchLabels: {app: resolver}}
                topologyKey: kubernetes.io/hostname
    spec:
      schedulerName: affinity-scheduler
      containers:
      - {name: resolver, image: registry.k8s.io/pause:3.10}
