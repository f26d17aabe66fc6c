"""What the page shows besides the reports. None of this JSON is public."""

from collections import Counter
from collections.abc import Iterable
from heapq import nsmallest
from typing import Any

from extender.cache.cluster import Cache
from extender.engine.fit.resources import free
from extender.model.controllers import workload_of
from extender.model.objects import ZONE, Node, Pod
from extender.model.quantities import in_words
from extender.reports.pending import pending
from extender.reports.violations import audit

Json = dict[str, Any]
_LISTED = 50
_MAX_PODS = 500
_MAX_JUDGED = 300  # Different pending pods.
_FOUND = 10


class NotFound(Exception):
    pass


def _pod(pod: Pod) -> Json:
    return {
        "namespace": pod.namespace,
        "name": pod.name,
        "node": pod.node,
        "ready": pod.ready,
        "terminating": bool(pod.deletion_timestamp),
        "workload": workload_of(pod),
    }


def summary(cache: Cache) -> Json:
    causes, found = pending(cache, cache.on_node(""), _MAX_JUDGED).causes, audit(cache)
    rules: dict[str, Json] = {}
    for each in found.violations:
        rule = rules.setdefault(
            each.term.text, {"rule": each.term.text, "enforced": each.enforced, "count": 0, "pods": []}
        )
        rule["count"] += 1
        rule["pods"] += [each.pod] * (rule["count"] <= _LISTED)
    for cause in causes:
        del cause.pods[_LISTED:]
    return {
        "pendingCount": sum(each.count for each in causes),
        "pending": causes[:_LISTED],
        "violationCount": len(found.violations),
        "violations": sorted(rules.values(), key=lambda each: -each["count"])[:_LISTED],
        "unreadableCount": len(found.unreadable),
        "unreadable": found.unreadable[:_LISTED],
    }


def nodes(cache: Cache, key: str | None) -> Json:
    keys = sorted(cache.topology.label_keys())
    key = key or (ZONE if ZONE in keys else "")
    domain_of = cache.topology.domain_of(key)
    listed = [
        {"name": name, "domain": domain_of.get(name), "pods": len(cache.by_node.get(name, ()))}
        for name in sorted(cache.topology.nodes)
    ]
    return {"keys": keys, "key": key, "nodes": listed}


def search(cache: Cache, text: str) -> Json:
    text = text.strip().lower()

    def best(names: Iterable[str]) -> Json:
        found = [name for name in names if text in name.lower()]
        return {
            "count": len(found),
            "names": nsmallest(
                _FOUND, found, key=lambda name: (not name.lower().endswith(text), len(name), name)
            ),
        }

    owners = {(pod.namespace, pod.controller): pod for pod in cache.pods.values() if pod.controller}
    return {
        "pods": best(f"{pod.namespace}/{pod.name}" for pod in cache.pods.values()),
        "workloads": best({f"{pod.namespace}/{workload_of(pod)}" for pod in owners.values()}),
        "nodes": best(cache.topology.nodes),
    }


def _room(cache: Cache, node: Node) -> list[Json]:
    return [
        {
            "name": name,
            "free": in_words(name, max(0, left := free(cache, node, name))),
            "size": in_words(name, size),
            "used": 1 - left / size,
        }
        for name, size in (node.allocatable or {}).items()
        if size
    ]


def node(cache: Cache, name: str) -> Json:
    if (found := cache.topology.nodes.get(name)) is None:
        raise NotFound(f"there is no node {name}")
    pods = sorted(cache.on_node(name), key=str)
    return {
        "labels": found.labels,
        "taints": list(map(str, found.taints)),
        "cordoned": found.cordoned,
        "resources": _room(cache, found),
        "podCount": len(pods),
        "pods": list(map(_pod, pods[:_MAX_PODS])),
    }


def workload(cache: Cache, name: str, key: str | None) -> Json:
    """`name` is namespace/Kind/name."""
    namespace, _, wanted = name.partition("/")
    pods = sorted(
        (
            pod
            for pod in cache.known(cache.labels.by_namespace.get(namespace, ()))
            if workload_of(pod) == wanted
        ),
        key=lambda pod: (pod.node, pod.name),
    )
    if not pods:
        raise NotFound(f"{name} has no unfinished pod")
    domain_of = cache.topology.domain_of(key := key or ZONE)
    counts = Counter(domain_of.get(pod.node) for pod in pods if pod.node)
    empty = sorted(cache.topology.domains(key).keys() - counts.keys())
    return {
        "key": key,
        "count": len(pods),
        "ready": sum(pod.healthy for pod in pods),
        "domains": [
            {"domain": domain, "count": counts[domain]} for domain in [*counts, *empty[:_FOUND]][:_MAX_PODS]
        ],
        "pods": [_pod(pod) | {"domain": domain_of.get(pod.node)} for pod in pods[:_MAX_PODS]],
    }
