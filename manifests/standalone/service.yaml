apiVersion: v1
kind: Service
metadata:
  name: affinity-extender
  namespace: affinity-system
spec:
  # An extender that is not ready says why, and that reaches the pod's condition.
  publishNotReadyAddresses: true
  selector:
    app.kubernetes.io/name: affinity-extender
  ports:
  - {name: https, port: 8888, targetPort: https}
