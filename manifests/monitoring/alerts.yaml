# Generated from the chart by `make manifests`.
# A Prometheus rule file. For the Prometheus Operator, use it as the `spec` of a PrometheusRule.
groups:
- name: affinity-extender
  rules:
  - alert: AffinityExtenderDown
    expr: absent(affinity_extender_ready == 1)
    for: 3m
    labels: {severity: critical}
    annotations:
      summary: No extender is ready, so no pod of its scheduler is being placed.
  - alert: AffinityExtenderWatchSilent
    expr: affinity_extender_watch_silence_seconds > 60
    for: 3m
    labels: {severity: warning}
    annotations:
      summary: The {{ $labels.resource }} watch is down. The extender's log names the cause.
  - alert: AffinityExtenderWatchBehind
    expr: affinity_extender_watch_lag_seconds > 10
    for: 3m
    labels: {severity: warning}
    annotations:
      summary: The pod watch is behind our own writes. At --max-staleness, scheduling stops.
  - alert: AffinityExtenderErrors
    expr: |
      sum without (outcome) (rate(affinity_extender_requests_total{outcome=~"error|invalid"}[5m]))
        / sum without (outcome) (rate(affinity_extender_requests_total[5m])) > 0.1
    for: 10m
    labels: {severity: warning}
    annotations:
      summary: Over a tenth of {{ $labels.verb }} calls fail.
  - alert: AffinityExtenderSlowFilter
    expr: |
      histogram_quantile(0.99, sum without (outcome)
        (rate(affinity_extender_request_duration_seconds_bucket{verb="filter"}[5m]))) > 0.5
    for: 10m
    labels: {severity: warning}
    annotations:
      summary: Filter is slow, and the scheduler places one pod at a time. Look for CPU throttling.
  - alert: AffinityExtenderBindUnsettled
    expr: affinity_extender_oldest_reservation_seconds > 120
    for: 1m
    labels: {severity: warning}
    annotations:
      summary: A bind's outcome is still unknown, and its reservation may be blocking other pods.
  - alert: AffinityExtenderRelisting
    expr: increase(affinity_extender_relists_total[30m]) > 5
    labels: {severity: warning}
    annotations:
      summary: The list of {{ $labels.resource }} is being fetched again and again.
  - alert: AffinityExtenderWritesFailing
    expr: increase(affinity_extender_api_writes_total{outcome="error"}[15m]) > 20
    labels: {severity: warning}
    annotations:
      summary: Writes of kind {{ $labels.kind }} fail, so pods may wait longer than they must. Check RBAC.
  - alert: AffinityExtenderPolicyInvalid
    expr: affinity_extender_policy_valid == 0
    for: 1m
    labels: {severity: warning}
    annotations:
      summary: The policy file is bad. The last good one is in force, but a restart would fail.
  - alert: AffinityExtenderUnreadableObjects
    expr: increase(affinity_extender_unreadable_objects_total[15m]) > 0
    labels: {severity: info}
    annotations:
      summary: Some {{ $labels.resource }} have fields that cannot be read. The log names them.
  - alert: AffinityRulesViolated
    expr: max(affinity_extender_violations) > 0
    for: 30m
    labels: {severity: info}
    annotations:
      summary: Running pods break their required rules. Run `kubectl affinity violations -A`.
  - alert: AffinityWorkloadAtRisk
    expr: max by (namespace, workload, key) (affinity_extender_workload_at_risk) > 0
    for: 15m
    labels: {severity: warning}
    annotations:
      summary: The loss of one {{ $labels.key }} would take {{ $labels.namespace }}/{{ $labels.workload }} down. Run `kubectl affinity resilience -A`.
  - alert: AffinityResilienceStale
    expr: min(affinity_extender_resilience_age_seconds) > 7200
    labels: {severity: info}
    annotations:
      summary: The gauge of workloads at risk is over two hours old.
  - alert: AffinityExtenderIllegalMove
    expr: increase(affinity_extender_illegal_moves_total[1h]) > 0
    labels: {severity: warning}
    annotations:
      summary: The life cycle refused a move of its own, which is a bug. Please report it with the log.
  - alert: AffinityGuardFailsOpen
    expr: sum(increase(affinity_extender_guard_answers_total{ruling=~"stale|error"}[10m])) > 0
    labels: {severity: warning}
    annotations:
      summary: Evictions have passed unguarded, as the guard was out of touch with the API server.
  - alert: AffinityGuardNotReady
    expr: max(affinity_extender_guard_ready) == 0 or max(up{job="affinity-guard"}) == 0
    for: 5m
    labels: {severity: warning}
    annotations:
      summary: No replica of the guard is ready, so every drain is unguarded.
  - alert: AffinityGuardSteppedAside
    expr: sum(increase(affinity_extender_guard_answers_total{ruling="stepped_aside"}[30m])) > 0
    labels: {severity: info}
    annotations:
      summary: A pod was evicted before its replacement started. Its Event GuardSteppedAside says why.
