# For the --config of a kube-scheduler that you run. Extenders apply to every profile of a scheduler.
apiVersion: kubescheduler.config.k8s.io/v1
kind: KubeSchedulerConfiguration
leaderElection:
  resourceName: affinity-scheduler
profiles:
- schedulerName: affinity-scheduler
  plugins: # Without this block the built-in plugin stays on. That works too, at the plugin's speed.
    multiPoint:
      disabled:
      - name: InterPodAffinity
extenders:
# Never set `ignorable`: it places pods unchecked during an outage, and overrides a refused bind.
# A scheduler on the host network has no cluster DNS: give it the Service's address, and keep serverName.
- urlPrefix: https://affinity-extender.affinity-system.svc:8888
  filterVerb: filter
  prioritizeVerb: prioritize
  preemptVerb: preempt
  bindVerb: bind
  weight: 2
  nodeCacheCapable: true
  httpTimeout: 30s
  enableHTTPS: true
  tlsConfig:
    serverName: affinity-extender.affinity-system.svc
    caFile: /etc/kubernetes/affinity-extender/ca.crt # Without it the scheduler does not verify the server.
    certFile: /etc/kubernetes/affinity-extender/client.crt
    keyFile: /etc/kubernetes/affinity-extender/client.key
