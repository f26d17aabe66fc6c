# Chat servers drain their sockets for ten minutes. A replacement need not wait for that.
apiVersion: apps/v1
kind: Deployment
metadata:
  name: chat
  namespace: shop
spec:
  replicas: 5
  strategy:
    rollingUpdate: {maxSurge: 0, maxUnavailable: 1}
  selector:
    matchLabels: {app: chat}
  template:
    metadata:
      labels: {app: chat}
      annotations:
        affinity-extender/rules: |
          podAntiAffinity:
            requiredDuringSchedulingIgnoredDuringExecution:
            - labelSelector: {matchLabels: {app: chat}}
              topologyKey: kubernetes.io/hostname
              ignoreTerminating: true
    spec:
      schedulerName: affinity-scheduler
      terminationGracePeriodSeconds: 600
      containers:
      - {name: chat, image: registry.k8s.io/pause:3.10}
