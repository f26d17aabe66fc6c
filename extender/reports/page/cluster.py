"""What the page shows of pods, nodes and workloads. None of this JSON is public."""

from collections.abc import Collection, Iterable, Iterator, Sequence
from heapq import nsmallest
from itertools import islice
from typing import Any

from extender.cache.cluster import Cache
from extender.model.guard import is_being_drained
from extender.model.kinds import Json
from extender.model.moves import GUARD
from extender.model.objects import HOSTNAME, UNREACHABLE, ZONE, Node, Pod
from extender.model.quantities import in_words
from extender.model.workloads import WorkloadKey, key_of_workload, workload_of
from extender.reports.pods.hints import WAITED
from extender.reports.pods.pending import pending
from extender.reports.pods.unmade import Shortfall, shortfalls
from extender.reports.pods.violations import audit
from extender.reports.shapes import PodRef
from extender.simulator.simulator import Simulator

LISTED = 50
ALL_LISTED = 5000  # For a reader who has asked for the rest.
_MAX_JUDGED = 300  # Different pending pods, or controllers that are short of pods.
_FOUND = 10
_PODS_OF_A_WORKLOAD = 5


class NotFound(Exception):
    def __init__(self, message: str, **more: object) -> None:
        super().__init__(message)
        self.body = {"Error": message, **more}


def _listing(items: Sequence[Any], most: int) -> Json:
    return {"count": len(items), "items": items[:most]}


def _node_state(node: Node) -> str:
    if any(taint.key == UNREACHABLE for taint in node.taints):
        return "unreachable"
    if node.is_down:
        return "not ready"
    if node.cordoned:
        return "cordoned"
    return "being removed" if is_being_drained(node) else ""


def pod_state(cache: Cache, pod: Pod) -> str:
    if pod.deletion_timestamp:
        return "terminating"
    if not pod.node:
        return "pending"
    node = cache.topology.nodes.get(pod.node)
    if node is None:
        return "on a node that no longer exists"
    if pod.ready and node.is_down:
        return f"ready when last heard from, but its node is {_node_state(node)}"
    return "ready" if pod.ready else "not ready"


def _pods(cache: Cache, pods: Sequence[Pod], most: int) -> Json:
    items = [
        {
            "namespace": pod.namespace,
            "name": pod.name,
            "node": pod.node,
            "state": pod_state(cache, pod),
            "workload": workload_of(pod),
        }
        for pod in pods[:most]
    ]
    return {"count": len(pods), "items": items}


def _group(cache: Cache, title: str, pods: list[PodRef], most: int) -> Json:
    """Every workload gets its line before any gets a second pod. The id lasts while the pods' age ticks."""
    groups: dict[WorkloadKey, list[PodRef]] = {}
    for pod in pods:
        groups.setdefault(key_of_workload(cache.pods[pod.uid]), []).append(pod)
    workloads = [
        {"namespace": namespace, "workload": name, "count": len(own), "pods": own[:_PODS_OF_A_WORKLOAD]}
        for (namespace, name), own in sorted(groups.items(), key=lambda group: (-len(group[1]), group[0]))
    ]
    stable = title.partition(WAITED)[0]
    return {"id": stable, "title": title, "count": len(pods), "workloads": _listing(workloads, most)}


def _never_made(simulator: Simulator, namespaces: Iterable[str | None]) -> list[Shortfall]:
    found = (shortfall for namespace in namespaces for shortfall, _ in shortfalls(simulator, namespace))
    return list(islice(found, _MAX_JUDGED))


def _held(cache: Cache, released: Iterable[PodRef]) -> list[Json]:
    by_node: dict[str, list[PodRef]] = {}
    for pod in released:
        release = cache.pods[pod.uid].annotations.release
        if release and release.by == GUARD:
            by_node.setdefault(pod.node, []).append(pod)
    return [{"node": node, "pods": pods} for node, pods in sorted(by_node.items())]


def _at_risk(risks: Collection[tuple[str, str, str]]) -> list[Json]:
    keys: dict[WorkloadKey, list[str]] = {}
    for namespace, name, key in sorted(risks):
        keys.setdefault((namespace, name), []).append("node" if key == HOSTNAME else key.rpartition("/")[2])
    return [
        {"namespace": namespace, "workload": name, "keys": own} for (namespace, name), own in keys.items()
    ]


def summary(simulator: Simulator, risks: Collection[tuple[str, str, str]] | None, most: int) -> Json:
    cache = simulator.cache
    causes = pending(cache, cache.on_node(""), _MAX_JUDGED).causes
    found = audit(cache)
    rules: dict[str, list[PodRef]] = {}
    for violation in found.violations:
        title = f"{violation.pod.namespace}: {violation.term.text}"
        rules.setdefault(title if violation.enforced else f"on trial in {title}", []).append(violation.pod)
    commonest = sorted(rules.items(), key=lambda rule: -len(rule[1]))
    never_made = [
        {"namespace": each.namespace, "workload": each.workload, "text": str(each)}
        for each in _never_made(simulator, [None])
    ]
    return {
        "pendingCount": sum(cause.count for cause in causes),
        "pending": _listing([_group(cache, cause.cause, cause.pods, most) for cause in causes], most),
        "neverMade": _listing(never_made, most),
        "atRisk": None if risks is None else _listing(_at_risk(risks), most),
        "held": _listing(_held(cache, found.released), most),
        "brokenRuleCount": len(
            {(each.pod.namespace, each.term.text) for each in found.violations if each.enforced}
        ),
        "violations": _listing([_group(cache, rule, pods, most) for rule, pods in commonest], most),
        "unreadable": _listing(found.unreadable, most),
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


def search(simulator: Simulator, text: str, most: int) -> Json:
    cache = simulator.cache
    text = text.strip().lower()
    most = _FOUND if most == LISTED else most

    def rank(name: str) -> tuple[bool, int, str]:
        return not name.lower().endswith(text), len(name), name

    def best(names: Iterable[str]) -> Json:
        found = [name for name in names if text in name.lower()]
        return {"count": len(found), "items": nsmallest(most, found, key=rank)}

    owners = {(pod.namespace, pod.controller): pod for pod in cache.pods.values() if pod.controller}
    keys = set(map(key_of_workload, owners.values()))
    keys.update(each.key for each in cache.objects.workloads("Deployment", "StatefulSet"))
    workloads = best(map("/".join, keys))
    never_made = _never_made(simulator, {name.partition("/")[0] for name in workloads["items"]})
    pods = [pod for pod in cache.pods.values() if text in str(pod).lower()]
    first_pods = nsmallest(most, pods, key=lambda pod: (text != pod.name, bool(pod.node), rank(str(pod))))
    labels = {
        f"{key}={value}" for node in cache.topology.nodes.values() for key, value in node.labels.items()
    }
    return {
        "pods": _pods(cache, first_pods, most) | {"count": len(pods)},
        "workloads": workloads,
        "neverMade": {each.full_name: str(each) for each in never_made},
        "nodes": best(cache.topology.nodes),
        "labels": best(label for label in labels if not label.startswith(f"{HOSTNAME}=")),
    }


def _room(cache: Cache, node: Node) -> Iterator[Json]:
    for name, size in (node.allocatable or {}).items():
        if size:
            left = size - cache.requested.get(node.name, {}).get(name, 0)
            shown = {"free": in_words(name, max(0, left)), "size": in_words(name, size)}
            yield {"name": name, **shown, "used": 1 - left / size}


def node(cache: Cache, name: str) -> Json:
    found = cache.topology.nodes.get(name)
    if found is None:
        raise NotFound(f"there is no node {name}")
    return {
        "labels": found.labels,
        "taints": list(map(str, found.taints)),
        "state": _node_state(found),
        "nominated": _pods(cache, cache.known(cache.nominated.get(name, ())), ALL_LISTED),
        "resources": list(_room(cache, found)),
        "pods": _pods(cache, sorted(cache.on_node(name), key=str), ALL_LISTED),
    }


def workload(simulator: Simulator, name: str, key: str | None, most: int) -> Json:
    """`name` is namespace/Kind/name."""
    cache = simulator.cache
    namespace, _, wanted = name.partition("/")
    neighbours = cache.in_namespace(namespace)
    pods = [pod for pod in neighbours if workload_of(pod) == wanted]
    pods.sort(key=lambda pod: (pod.node, pod.name))
    if not (pods or cache.objects.workload((namespace, wanted))):
        raise NotFound(f"{name} has no unfinished pod")
    never_made = [each for each in _never_made(simulator, [namespace]) if each.workload == wanted]
    key = key or ZONE
    members = cache.by_domain((pod for pod in pods if pod.node), key)
    domains = [*members, *sorted(cache.topology.domains(key).keys() - members.keys())]
    return {
        "key": key,
        "keys": sorted(cache.topology.label_keys()),
        "count": len(pods) + sum(each.missing for each in never_made),
        "ready": sum(pod.healthy and pod.node in cache.topology.nodes for pod in pods),
        "neverMade": list(map(str, never_made)),
        "pending": _pods(cache, [pod for pod in pods if not pod.node], most),
        "domains": _listing(
            [{"domain": each} | _pods(cache, members.get(each, []), most) for each in domains], most
        ),
    }
