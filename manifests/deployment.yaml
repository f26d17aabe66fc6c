apiVersion: apps/v1
kind: Deployment
metadata:
  name: affinity-scheduler
  namespace: affinity-system
spec:
  replicas: 2
  selector:
    matchLabels:
      app.kubernetes.io/name: affinity-scheduler
  template:
    metadata:
      labels:
        app.kubernetes.io/name: affinity-scheduler
      annotations:
        prometheus.io/scrape: "true"
        prometheus.io/port: "8889"
    spec:
      serviceAccountName: affinity-extender
      priorityClassName: affinity-extender
      terminationGracePeriodSeconds: 40
      securityContext:
        runAsNonRoot: true
        runAsUser: 65532
        runAsGroup: 65532
        seccompProfile: {type: RuntimeDefault}
      # On nodes that have no zone, the spread constraints give no score.
      affinity:
        podAntiAffinity:
          preferredDuringSchedulingIgnoredDuringExecution:
          - weight: 100
            podAffinityTerm:
              topologyKey: kubernetes.io/hostname
              labelSelector:
                matchLabels:
                  app.kubernetes.io/name: affinity-scheduler
      topologySpreadConstraints:
      - maxSkew: 1
        topologyKey: topology.kubernetes.io/zone
        whenUnsatisfiable: ScheduleAnyway
        matchLabelKeys: [pod-template-hash]
        labelSelector:
          matchLabels:
            app.kubernetes.io/name: affinity-scheduler
      - maxSkew: 1
        topologyKey: kubernetes.io/hostname
        whenUnsatisfiable: ScheduleAnyway
        matchLabelKeys: [pod-template-hash]
        labelSelector:
          matchLabels:
            app.kubernetes.io/name: affinity-scheduler
      initContainers:
      # A sidecar: the scheduler starts only once the cache is synced, and stops before the extender does.
      - name: extender
        restartPolicy: Always
        image: affinity-extender
        command: [affinity-extender]
        args:
        - serve
        - --host=127.0.0.1
        - --port=8888
        - --status-host=0.0.0.0
        - --status-port=8889
        - --page-host=127.0.0.1
        - --page-port=8890
        - --scheduler-name=affinity-scheduler
        - --preemption=node
        - --policy=/etc/affinity-extender/policy/policy.yaml
        - --log-format=json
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
        resources:
          requests: {cpu: 250m, memory: 256Mi}
          limits: {cpu: "2", memory: 1Gi}
        securityContext:
          allowPrivilegeEscalation: false
          readOnlyRootFilesystem: true
          capabilities: {drop: [ALL]}
        volumeMounts:
        - {name: policy, mountPath: /etc/affinity-extender/policy, readOnly: true}
      containers:
      - name: scheduler
        image: registry.k8s.io/kube-scheduler
        command: [kube-scheduler]
        args:
        - --config=/etc/affinity-scheduler/scheduler-config.yaml
        - --bind-address=0.0.0.0
        - --secure-port=10259
        readinessProbe:
          httpGet: {path: /readyz, port: 10259, scheme: HTTPS}
          periodSeconds: 5
          timeoutSeconds: 3
        # The extender's port, on purpose. When the extender is dead, or cut off from an API server that
        # this scheduler still reaches, the kubelet stops the scheduler, which hands the Lease over.
        livenessProbe:
          httpGet: {path: /leasez, port: 8889}
          initialDelaySeconds: 10
          periodSeconds: 2
          timeoutSeconds: 2
          failureThreshold: 3
        resources:
          requests: {cpu: 250m, memory: 256Mi}
          limits: {cpu: "4", memory: 4Gi}
        securityContext:
          allowPrivilegeEscalation: false
          readOnlyRootFilesystem: true
          capabilities: {drop: [ALL]}
        volumeMounts:
        - {name: config, mountPath: /etc/affinity-scheduler, readOnly: true}
      volumes:
      - name: config
        configMap: {name: affinity-scheduler-config}
      - name: policy
        configMap: {name: affinity-extender-policy}
