# Generated from the chart by `make manifests`.
apiVersion: policy/v1
kind: PodDisruptionBudget
metadata: {name: affinity-scheduler, namespace: affinity-system}
spec:
  maxUnavailable: 1
  unhealthyPodEvictionPolicy: AlwaysAllow
  selector:
    matchLabels: {app.kubernetes.io/name: affinity-scheduler}
