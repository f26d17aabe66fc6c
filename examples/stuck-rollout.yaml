# Five replicas, one to a node, on five nodes. They fit, but no update can ever start:
# the new pod has nowhere to go, and no old pod may leave first.
apiVersion: apps/v1
kind: Deployment
metadata:
  name: gateway
  namespace: shop
spec:
  replicas: 5
  strategy:
    rollingUpdate: {maxUnavailable: 10%}
  selector:
    matchLabels: {app: gateway}
  template:
    metadata:
      labels: {app: gateway}
    spec:
      schedulerName: affinity-scheduler
      affinity:
        podAntiAffinity:
          requiredDuringSchedulingIgnoredDuringExecution:
          - labelSelector:
              matchLabels: {app: gateway}
            topologyKey: kubernetes.io/hostname
      containers:
      - {name: gateway, image: registry.k8s.io/pause:3.10}
