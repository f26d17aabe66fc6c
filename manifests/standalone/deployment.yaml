apiVersion: apps/v1
kind: Deployment
metadata:
  name: affinity-extender
  namespace: affinity-system
spec:
  # Never two, not even during a rollout: neither would know of the other's reservations.
  replicas: 1
  strategy: {type: Recreate}
  selector:
    matchLabels:
      app.kubernetes.io/name: affinity-extender
  template:
    metadata:
      labels:
        app.kubernetes.io/name: affinity-extender
      annotations:
        prometheus.io/scrape: "true"
        prometheus.io/port: "8889"
    spec:
      # A scheduler that calls the extender cannot place this pod while it is down.
      # If that is your default scheduler, name a node here.
      # nodeName: control-plane-1
      serviceAccountName: affinity-extender
      priorityClassName: affinity-extender
      terminationGracePeriodSeconds: 40
      securityContext:
        runAsNonRoot: true
        runAsUser: 65532
        runAsGroup: 65532
        seccompProfile: {type: RuntimeDefault}
      containers:
      - name: extender
        image: affinity-extender
        command: [affinity-extender]
        args:
        - serve
        - --host=0.0.0.0
        - --port=8888
        - --tls-cert=/etc/affinity-extender/tls/tls.crt
        - --tls-key=/etc/affinity-extender/tls/tls.key
        - --client-ca=/etc/affinity-extender/tls/ca.crt
        - --status-host=0.0.0.0
        - --status-port=8889
        - --page-host=127.0.0.1
        - --page-port=8890
        - --scheduler-name=affinity-scheduler
        - --policy=/etc/affinity-extender/policy/policy.yaml
        - --log-format=json
        ports:
        - {name: https, containerPort: 8888}
        - {name: status, containerPort: 8889}
        readinessProbe:
          httpGet: {path: /readyz, port: status}
          periodSeconds: 2
          timeoutSeconds: 2
        livenessProbe:
          httpGet: {path: /healthz, port: status}
          periodSeconds: 10
          timeoutSeconds: 5
        resources:
          requests: {cpu: 250m, memory: 256Mi}
          limits: {cpu: "2", memory: 1Gi}
        securityContext:
          allowPrivilegeEscalation: false
          readOnlyRootFilesystem: true
          capabilities: {drop: [ALL]}
        volumeMounts:
        - {name: tls, mountPath: /etc/affinity-extender/tls, readOnly: true}
        - {name: policy, mountPath: /etc/affinity-extender/policy, readOnly: true}
      volumes:
      - name: tls
        secret: {secretName: affinity-extender-tls}
      - name: policy
        configMap: {name: affinity-extender-policy}
