"""What the page shows besides the reports. None of this JSON is public."""

from collections import Counter
from collections.abc import Iterable
from heapq import nsmallest
from typing import Any

from msgspec.structs import replace

from extender.cache.cluster import Cache
from extender.model.objects import HOSTNAME, ZONE, Node, Pod
from extender.model.quantities import in_words
from extender.model.workloads import workload_of
from extender.reports.pending import pending
from extender.reports.resilience import Resilience
from extender.reports.shapes import PodRef
from extender.reports.violations import audit

Json = dict[str, Any]
_LISTED = 50
_MAX_PODS = 500
_MAX_JUDGED = 300  # Different pending pods.
_FOUND = 10
_PODS_OF_A_WORKLOAD = 5
_MAX_WORKLOADS = 200


class NotFound(Exception):
    pass


def _pod(cache: Cache, pod: Pod) -> Json:
    return {
        "namespace": pod.namespace,
        "name": pod.name,
        "node": pod.node,
        "state": pod_state(cache, pod),
        "workload": workload_of(pod),
    }


def pod_state(cache: Cache, pod: Pod) -> str:
    if pod.deletion_timestamp:
        return "terminating"
    if not pod.node:
        return "pending"
    if pod.node not in cache.topology.nodes:
        return "on a node that no longer exists"
    return "ready" if pod.ready else "not ready"


def _pods(cache: Cache, pods: Iterable[Pod]) -> list[Json]:
    return [_pod(cache, pod) for pod in pods]


def _node_state(node: Node) -> str:
    if node.is_down:
        return "unreachable"
    return "cordoned" if node.cordoned else ""


def _by_workload(cache: Cache, pods: Iterable[PodRef]) -> Json:
    """Every workload gets its line before any gets a second pod."""
    groups: dict[tuple[str, str], list[PodRef]] = {}
    for pod in pods:
        groups.setdefault((pod.namespace, workload_of(cache.pods[pod.uid])), []).append(pod)
    ordered = sorted(groups.items(), key=lambda group: (-len(group[1]), group[0]))
    listed = [
        {
            "namespace": namespace,
            "workload": name,
            "count": len(members),
            "pods": members[:_PODS_OF_A_WORKLOAD],
        }
        for (namespace, name), members in ordered[:_LISTED]
    ]
    return {"count": sum(map(len, groups.values())), "workloadCount": len(groups), "workloads": listed}


def summary(cache: Cache) -> Json:
    causes = pending(cache, cache.on_node(""), _MAX_JUDGED).causes
    found = audit(cache)
    enforced = [violation for violation in found.violations if violation.enforced]
    rules: dict[str, list[PodRef]] = {}
    for violation in found.violations:
        title = violation.term.text if violation.enforced else f"on trial: {violation.term.text}"
        rules.setdefault(title, []).append(violation.pod)
    commonest = sorted(rules.items(), key=lambda rule: -len(rule[1]))[:_LISTED]
    return {
        "pendingCount": sum(cause.count for cause in causes),
        "causeCount": len(causes),
        "pending": [{"title": cause.cause} | _by_workload(cache, cause.pods) for cause in causes[:_LISTED]],
        "brokenRuleCount": len({violation.term.text for violation in enforced}),
        "ruleCount": len(rules),
        "violations": [{"title": rule} | _by_workload(cache, pods) for rule, pods in commonest],
        "unreadableCount": len(found.unreadable),
        "unreadable": found.unreadable[:_LISTED],
    }


def resilience(report: Resilience) -> Json:
    """For each workload its worst node, and every domain of the other keys."""
    judged = [workload for workload in report.workloads if not workload.only_moves]
    failures = (failure for workload in judged for failure in workload.failures)
    columns = sorted({(failure.key, failure.domain) for failure in failures if failure.key != HOSTNAME})
    rows = []
    for workload in judged[:_MAX_WORKLOADS]:
        by_domain = {(failure.key, failure.domain): failure for failure in workload.failures}
        worst_node = next((failure for failure in workload.failures if failure.key == HOSTNAME), None)
        cells = [worst_node, *(by_domain.get(column) for column in columns[:_FOUND])]
        rows.append({"workload": replace(workload, failures=[]), "cells": cells})
    singles = [workload for workload in report.workloads if workload.only_moves]
    return {
        "verdicts": Counter(workload.verdict for workload in judged),
        "count": len(judged),
        "domainCount": len(columns),
        "domains": [domain for _, domain in columns[:_FOUND]],
        "rows": rows,
        "singleCount": len(singles),
        "singles": [replace(workload, failures=[]) for workload in singles[:_LISTED]],
        "notJudged": report.not_judged,
        "unknown": report.unknown,
    }


def nodes(cache: Cache, key: str | None) -> Json:
    keys = sorted(cache.topology.label_keys())
    key = key or (ZONE if ZONE in keys else "")
    domain_of = cache.topology.domain_of(key)
    listed = [
        {
            "name": name,
            "domain": domain_of.get(name),
            "pods": len(cache.by_node.get(name, ())),
            "state": _node_state(node),
        }
        for name, node in sorted(cache.topology.nodes.items())
    ]
    return {"keys": keys, "key": key, "nodes": listed}


def search(cache: Cache, text: str, wants_all: bool) -> Json:
    text = text.strip().lower()
    most = _MAX_PODS if wants_all else _FOUND

    def rank(name: str) -> tuple[bool, int, str]:
        return not name.lower().endswith(text), len(name), name

    def best(names: Iterable[str]) -> Json:
        found = [name for name in names if text in name.lower()]
        return {"count": len(found), "names": nsmallest(most, found, key=rank)}

    owners = {(pod.namespace, pod.controller): pod for pod in cache.pods.values() if pod.controller}
    pods = [pod for pod in cache.pods.values() if text in str(pod).lower()]
    first_pods = nsmallest(most, pods, key=lambda pod: (text != pod.name, bool(pod.node), rank(str(pod))))
    labels = {
        f"{key}={value}" for node in cache.topology.nodes.values() for key, value in node.labels.items()
    }
    return {
        "pods": {"count": len(pods), "pods": _pods(cache, first_pods)},
        "workloads": best({f"{pod.namespace}/{workload_of(pod)}" for pod in owners.values()}),
        "nodes": best(cache.topology.nodes),
        "labels": best(label for label in labels if not label.startswith(f"{HOSTNAME}=")),
    }


def _room(cache: Cache, node: Node) -> list[Json]:
    resources = []
    for name, size in (node.allocatable or {}).items():
        if not size:
            continue
        left = size - cache.requested.get(node.name, {}).get(name, 0)
        shown = {"free": in_words(name, max(0, left)), "size": in_words(name, size)}
        resources.append({"name": name, **shown, "used": 1 - left / size})
    return resources


def node(cache: Cache, name: str) -> Json:
    found = cache.topology.nodes.get(name)
    if found is None:
        raise NotFound(f"there is no node {name}")
    pods = sorted(cache.on_node(name), key=str)
    return {
        "labels": found.labels,
        "taints": list(map(str, found.taints)),
        "state": _node_state(found),
        "nominated": _pods(cache, cache.known(cache.nominated.get(name, ()))),
        "resources": _room(cache, found),
        "podCount": len(pods),
        "pods": _pods(cache, pods[:_MAX_PODS]),
    }


def workload(cache: Cache, name: str, key: str | None) -> Json:
    """`name` is namespace/Kind/name."""
    namespace, _, wanted = name.partition("/")
    neighbours = cache.known(cache.labels.by_namespace.get(namespace, ()))
    pods = [pod for pod in neighbours if workload_of(pod) == wanted]
    pods.sort(key=lambda pod: (pod.node, pod.name))
    if not pods:
        raise NotFound(f"{name} has no unfinished pod")
    key = key or ZONE
    domain_of = cache.topology.domain_of(key)
    members: dict[str | None, list[Pod]] = {}
    for pod in pods:
        if pod.node:
            members.setdefault(domain_of.get(pod.node), []).append(pod)
    empty = sorted(cache.topology.domains(key).keys() - members.keys())
    domains = [*members, *empty[:_FOUND]]

    def listing(together: list[Pod]) -> Json:
        return {"count": len(together), "pods": _pods(cache, together[:_LISTED])}

    return {
        "key": key,
        "keys": sorted(cache.topology.label_keys()),
        "count": len(pods),
        "ready": sum(pod.healthy for pod in pods),
        "pending": listing([pod for pod in pods if not pod.node]),
        "domainCount": len(members) + len(empty),
        "domains": [{"domain": domain} | listing(members.get(domain, [])) for domain in domains[:_LISTED]],
    }
