# Losing a zone may cost a third of checkout, rounded up, whatever the autoscaler has made of its size.
apiVersion: apps/v1
kind: Deployment
metadata:
  name: checkout
  namespace: shop
spec:
  replicas: 6
  selector:
    matchLabels: {app: checkout}
  template:
    metadata:
      labels: {app: checkout}
      annotations:
        affinity-extender/rules: |
          podAntiAffinity:
            requiredDuringSchedulingIgnoredDuringExecution:
            - labelSelector: {matchLabels: {app: checkout}}
              topologyKey: topology.kubernetes.io/zone
              maxPerDomain: "1/3"
    spec:
      schedulerName: affinity-scheduler
      containers:
      - {name: checkout, image: registry.k8s.io/pause:3.10}
