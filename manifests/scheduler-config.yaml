# Generated from the chart by `make manifests`.
apiVersion: kubescheduler.config.k8s.io/v1
kind: KubeSchedulerConfiguration
leaderElection:
  leaderElect: true
  resourceName: affinity-scheduler
  resourceNamespace: "affinity-system"
  retryPeriod: 1s
profiles:
- schedulerName: affinity-scheduler
  plugins:
    multiPoint:
      disabled:
      - name: InterPodAffinity
extenders:
# Never set `ignorable`: it places pods unchecked during an outage, and overrides a refused bind.
- urlPrefix: http://127.0.0.1:8888
  filterVerb: filter
  prioritizeVerb: prioritize
  preemptVerb: preempt
  bindVerb: bind
  weight: 2 # The span that the built-in plugin's score has.
  nodeCacheCapable: true
  httpTimeout: 30s # Longer than the extender waits for a Binding.
