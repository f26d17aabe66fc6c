"""The pods that are timed, after upstream's scheduler_perf. They come in groups of 20."""

from benchmarks.population import NAMESPACES, Json, realistic, unique_labels
from tests.harness.build import ZONE, owned_by, pod, rules, term, weighted

GROUP_SIZE = 20
TITLES = {
    "anti-host": "required anti-affinity by host",
    "statefulset": "the same, with unique labels",
    "affinity-zone": "required affinity by zone",
    "preferred": "preferred affinity and anti-affinity",
    "namespaces": "namespaceSelector over 100 namespaces",
    "broad": "a selector that matches nearly every pod",
    "capped": "maxPerDomain: 3 by host",
    "plain": "plain pods among affine ones",
}
_EVERYWHERE = {"matchLabels": {"team": "bench"}}
_NEARLY_ALL = {"matchExpressions": [{"key": "app", "operator": "NotIn", "values": ["app-0"]}]}


def measured(workload: str, number: int, side: str) -> Json:
    app, name = f"{workload}-{number // GROUP_SIZE}", f"{workload}-{number}"
    if workload == "capped" and side == "plugin":
        workload = "anti-host"  # The plugin has no cap. This is its nearest rule that keeps one.
    options: dict[str, Json] = {
        "anti-host": {"apart": [term(app)]},
        "statefulset": {"apart": [term(app)], "labels": unique_labels(name, number % GROUP_SIZE)},
        "affinity-zone": {"near": [term(app, ZONE)]},
        "preferred": {"apart": [weighted(100, term(app))], "near": [weighted(20, term(app, ZONE))]},
        "namespaces": {
            "apart": [term(app, namespaceSelector=_EVERYWHERE)],
            "ns": f"ns-{number % NAMESPACES}",
        },
        "broad": {"apart": [weighted(10, term(_NEARLY_ALL, namespaceSelector=_EVERYWHERE))]},
        "capped": {"extra": rules(apart=[term(app, maxPerDomain=3)])},
        "plain": {},
    }
    common = {"ns": "ns-0", "schedulerName": side, "meta": owned_by("ReplicaSet", app)}
    if workload == "statefulset":
        common["meta"] = owned_by("StatefulSet", app)
    return realistic(pod(name, app, **common | options[workload]))
