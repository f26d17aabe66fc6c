# The cache warmer writes to every cache, and traffic between zones is billed.
# If the caches ever span zones, it waits.
apiVersion: apps/v1
kind: Deployment
metadata:
  name: warmer
  namespace: shop
spec:
  replicas: 1
  selector:
    matchLabels: {app: warmer}
  template:
    metadata:
      labels: {app: warmer}
      annotations:
        affinity-extender/rules: |
          podAffinity:
            requiredDuringSchedulingIgnoredDuringExecution:
            - labelSelector: {matchLabels: {app: cache}}
              topologyKey: topology.kubernetes.io/zone
              match: all
    spec:
      schedulerName: affinity-scheduler
      containers:
      - {name: warmer, image: registry.k8s.io/pause:3.10}
