"""Every metric. Only `workload_at_risk` has label values from the cluster, and its series have a cap."""

from prometheus_client import CollectorRegistry, Counter, Gauge, Histogram, ProcessCollector

_SECONDS = (0.0005, 0.001, 0.0025, 0.005, 0.01, 0.025, 0.05, 0.1, 0.25, 0.5, 1, 2.5, 5, 10)
_PREFIX = "affinity_extender_"


class _Registered:
    def __init__(self) -> None:
        self.registry = CollectorRegistry()
        ProcessCollector(registry=self.registry)

    def _counter(self, name: str, text: str, *labels: str) -> Counter:
        return Counter(_PREFIX + name, text, labels, registry=self.registry)

    def _gauge(self, name: str, text: str, *labels: str) -> Gauge:
        return Gauge(_PREFIX + name, text, labels, registry=self.registry)

    def _histogram(self, name: str, text: str, *labels: str) -> Histogram:
        return Histogram(_PREFIX + name, text, labels, registry=self.registry, buckets=_SECONDS)


class GuardMetrics(_Registered):
    def __init__(self) -> None:
        super().__init__()
        self.answers = self._counter("guard_answers", "Evictions that were asked for.", "ruling")
        self.latency = self._histogram("guard_answer_duration_seconds", "Time to answer an eviction.")
        self.steps = self._counter("guard_steps", "Pods released, and given back.", "step", "outcome")
        self.ready = self._gauge("guard_ready", "1 while /readyz answers 200.")
        self.asked_for = self._gauge("guard_pods_asked_for", "Pods that a drainer is waiting for.")
        self.released = self._gauge("guard_released_pods", "Pods that serve until their replacement does.")


class Metrics(_Registered):
    def __init__(self) -> None:
        super().__init__()
        counter = self._counter
        gauge = self._gauge
        histogram = self._histogram
        self.requests = counter("requests", "Calls of the scheduler's verbs.", "verb", "outcome")
        self.latency = histogram("request_duration_seconds", "Time to answer a verb.", "verb", "outcome")
        self.refusals = counter("refusals", "Nodes refused by filter.", "reason")
        self.barrier = histogram("barrier_wait_seconds", "Waits for an earlier pod's bind.", "outcome")
        self.resets = counter("resets", "Placements that went back to Pending.", "reason")
        self.illegal_moves = counter("illegal_moves", "Moves that the life cycle refused: a bug of ours.")
        self.events = counter("events", "Watch events, applied or skipped.", "resource", "result")
        self.relists = counter("relists", "Full lists after the first.", "resource")
        self.watch_failures = counter("watch_failures", "Lists and watches that failed.", "resource")
        self.unreadable = counter(
            "unreadable_objects", "Objects with a part that cannot be read.", "resource"
        )
        self.writes = counter("api_writes", "Writes to the API server, besides binds.", "kind", "outcome")
        self.policy_reloads = counter("policy_reloads", "Changes of the policy file.", "outcome")
        self.ready = gauge("ready", "1 while /readyz answers 200.")
        self.policy_valid = gauge(
            "policy_valid", "0 while the policy file is bad and an older one is in force."
        )
        self.cache_objects = gauge("cache_objects", "What the cache holds.", "kind")
        self.watch_silence = gauge("watch_silence_seconds", "Time since a watch was heard from.", "resource")
        self.reservations = gauge("reservations", "Binds that the informer has not shown yet.")
        self.assumed = gauge("assumed_pods", "Pods that count on a node while their bind is still to come.")
        self.watch_lag = gauge(
            "watch_lag_seconds", "Age of our oldest write that the pod watch has not shown."
        )
        self.trial_violations = gauge(
            "trial_violations", "Broken rules of entries with enforce: false.", "policy"
        )
        self.oldest_reservation = gauge("oldest_reservation_seconds", "Age of the oldest reservation.")
        self.waiting = gauge("waiting_pods", "Pods that were refused every node, and are remembered.")
        self.holds = gauge("preemption_holds", "Places held for a pod whose victims are leaving.")
        self.violations = gauge("violations", "Required rules of running pods that no longer hold.")
        self.workload_at_risk = gauge(
            "workload_at_risk",
            "1 if the loss of one domain of the key takes it down.",
            "namespace",
            "workload",
            "key",
        )
        self.placeholders = gauge("placeholders", "Pods that ask an autoscaler for a node.")
        self.risks_omitted = gauge("risks_omitted", "Series of workload_at_risk that its cap left out.")
        self.resilience_age = gauge(
            "resilience_age_seconds", "Age of the state that workload_at_risk is about."
        )
        self.policy_valid.set(1)
