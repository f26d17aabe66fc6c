# Generated from the chart by `make manifests`.
apiVersion: apps/v1
kind: Deployment
metadata: {name: affinity-scheduler, namespace: affinity-system}
spec:
  replicas: 2
  selector:
    matchLabels: {app.kubernetes.io/name: affinity-scheduler}
  template:
    metadata:
      labels: {app.kubernetes.io/name: affinity-scheduler}
      annotations: {prometheus.io/port: '8889', prometheus.io/scrape: 'true'}
    spec:
      serviceAccountName: affinity-extender
      terminationGracePeriodSeconds: 40
      securityContext:
        runAsGroup: 65532
        runAsNonRoot: true
        runAsUser: 65532
        seccompProfile: {type: RuntimeDefault}
      priorityClassName: affinity-extender
      affinity:
        podAntiAffinity:
          preferredDuringSchedulingIgnoredDuringExecution:
          - weight: 100
            podAffinityTerm:
              topologyKey: kubernetes.io/hostname
              labelSelector:
                matchLabels: {app.kubernetes.io/name: affinity-scheduler}
      topologySpreadConstraints:
      - maxSkew: 1
        topologyKey: topology.kubernetes.io/zone
        whenUnsatisfiable: ScheduleAnyway
        matchLabelKeys: [pod-template-hash]
        labelSelector:
          matchLabels: {app.kubernetes.io/name: affinity-scheduler}
      - maxSkew: 1
        topologyKey: kubernetes.io/hostname
        whenUnsatisfiable: ScheduleAnyway
        matchLabelKeys: [pod-template-hash]
        labelSelector:
          matchLabels: {app.kubernetes.io/name: affinity-scheduler}
      initContainers:
      - name: extender
        restartPolicy: Always
        image: affinity-extender
        command: [affinity-extender]
        resources:
          limits: {cpu: '2', memory: 1Gi}
          requests: {cpu: 250m, memory: 256Mi}
        securityContext:
          allowPrivilegeEscalation: false
          readOnlyRootFilesystem: true
          capabilities:
            drop: [ALL]
        volumeMounts:
        - {name: policy, mountPath: /etc/affinity-extender/policy, readOnly: true}
        args: [serve, --host=127.0.0.1, --port=8888, --status-host=0.0.0.0, --status-port=8889, --page-host=127.0.0.1, --page-port=8890,
          --scheduler-name=affinity-scheduler, --preemption=node, --policy=/etc/affinity-extender/policy/policy.yaml, --log-format=json]
        ports:
        - {name: status, containerPort: 8889}
        startupProbe:
          httpGet: {path: /readyz, port: 8889}
          periodSeconds: 1
          failureThreshold: 600
        readinessProbe:
          httpGet: {path: /readyz, port: 8889}
          periodSeconds: 5
          timeoutSeconds: 3
        livenessProbe:
          httpGet: {path: /healthz, port: 8889}
          periodSeconds: 10
          timeoutSeconds: 5
      containers:
      - name: scheduler
        image: registry.k8s.io/kube-scheduler
        command: [kube-scheduler]
        args: [--config=/etc/affinity-scheduler/scheduler-config.yaml, --bind-address=0.0.0.0, --secure-port=10259]
        readinessProbe:
          httpGet: {path: /readyz, port: 10259, scheme: HTTPS}
          periodSeconds: 5
          timeoutSeconds: 3
        livenessProbe:
          httpGet: {path: /leasez, port: 8889}
          initialDelaySeconds: 10
          periodSeconds: 2
          timeoutSeconds: 2
          failureThreshold: 3
        resources:
          limits: {cpu: '4', memory: 4Gi}
          requests: {cpu: 250m, memory: 256Mi}
        securityContext:
          allowPrivilegeEscalation: false
          readOnlyRootFilesystem: true
          capabilities:
            drop: [ALL]
        volumeMounts:
        - {name: config, mountPath: /etc/affinity-scheduler, readOnly: true}
      volumes:
      - name: config
        configMap: {name: affinity-scheduler-config}
      - name: policy
        configMap: {name: affinity-extender-policy}
