# watch: only the page, the reports and the metrics. Nothing is written, unless the guard is on.
# rules: a second scheduler with the built-in plugin on, for the extra rules.
# replace: the same with the plugin off, which is also the speed.
mode: replace

image:
  repository: affinity-extender # Where you pushed the image.
  tag: "" # Default: the chart's appVersion.
  digest: "" # sha256:..., in place of the tag.
  pullPolicy: IfNotPresent
imagePullSecrets: []

replicas: 2 # One in watch mode.
resources: # The limits on requests in docs/http.md assume 1Gi.
  requests: {cpu: 250m, memory: 256Mi}
  limits: {cpu: "2", memory: 1Gi}

scheduler:
  image:
    repository: registry.k8s.io/kube-scheduler
    tag: "" # Default: the cluster's version, as Helm knows it. A plain `helm template` knows only its own.
  resources:
    requests: {cpu: 250m, memory: 256Mi}
    limits: {cpu: "4", memory: 4Gi}

policy: [] # Cluster-wide rules, or the sections rules and minReady: see docs/rules.md.
allowCrossNamespaceRules: false
preemption: node # "off", node or domain.

# Sets deletion costs, so that ReplicaSets stay spread as they shrink. It grants patch on pods.
keepSpread:
  enabled: false

# Makes placeholders, so that autoscalers add nodes for our rules. It grants create, delete and patch on pods.
askForNodes:
  enabled: false
  maxPlaceholders: 20
  image: registry.k8s.io/pause:3.10

# A webhook on evictions, which makes every tool's drain start replacements first: see docs/guard.md.
guard:
  enabled: false
  audit: false # Only record what it would have done.
  patienceSeconds: 600
  replicas: 2
  resources:
    requests: {cpu: 100m, memory: 192Mi}
    limits: {memory: 1Gi}

podLabels: {}
podAnnotations: {}
podSecurityContext: # On OpenShift, runAsUser and runAsGroup are left out.
  runAsNonRoot: true
  runAsUser: 65532
  runAsGroup: 65532
  seccompProfile: {type: RuntimeDefault}

# Where our own pods run.
nodeSelector: {}
tolerations: []
affinity: {}

# New pods of a namespace labelled affinity-extender/scheduling=enabled get our scheduler.
routing:
  enabled: false

# Lets nothing in but the status port, from these peers. With none, from anywhere.
networkPolicy:
  enabled: false
  from: []

monitoring:
  serviceMonitor: # For the Prometheus Operator, with the alerts.
    enabled: false
    labels: {}
  dashboard: # A ConfigMap for Grafana's sidecar.
    enabled: false
    labels: {grafana_dashboard: "1"}

# The ClusterRole affinity-extender-reports, for people who run the reports, and who is given it.
reports:
  clusterRole: true
  subjects: []

# The ClusterRole affinity-extender-drain, for people who run `kubectl affinity drain --apply`, and who is given it.
drain:
  clusterRole: true
  subjects: []

# What the page's forecasts and the gauge are told. Each is the flag of that name: see docs/forecasts.md.
forecasts:
  owner: []
  trust: []
  canGrow: []
  newNode: []
  provider: ""
  surge: ""
  parallel: ""
  pause: ""
  nodeStartup: ""
  drainTimeout: ""

repair:
  enabled: false
  schedule: "17 * * * *"
  preferred: false
  maxEvictions: 5
