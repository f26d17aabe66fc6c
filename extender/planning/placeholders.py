"""`--ask-for-nodes`: pods that tell an autoscaler, in stock terms, which new node a pod needs."""

import hashlib
from collections.abc import Container, Iterable, Iterator
from dataclasses import dataclass, field
from typing import Any

import msgspec
from msgspec.structs import replace

from extender.cache.cluster import Cache
from extender.engine.affinity.filtering import judge
from extender.engine.affinity.parties import Parties
from extender.engine.fit.chain import Fit
from extender.engine.fit.spread import selection_of
from extender.engine.stock import only_our_rules_refuse
from extender.model.objects import HOSTNAME, PLACEHOLDER_FOR, SAFE_TO_EVICT, ZONE, Pod
from extender.model.quantities import Amounts, as_quantity
from extender.model.selectors import EVERYTHING, NodeSelectorTerm, Requirement, Selector
from extender.model.terms import Selection
from extender.model.workloads import shared_labels
from extender.simulator.autoscaler import Model, fits_on_copy
from extender.simulator.simulator import Simulator
from extender.simulator.waitlist import likeness

Json = dict[str, Any]
LABEL = "affinity-extender/placeholder"
PRIORITY = -5  # Below ordinary pods, and above the -10 under which Cluster Autoscaler ignores a pod.
PRIORITY_CLASS: Json = {
    "apiVersion": "scheduling.k8s.io/v1",
    "kind": "PriorityClass",
    "metadata": {"name": "affinity-extender-placeholder"},
    "value": PRIORITY,
    "preemptionPolicy": "Never",
    "description": "For pods that only ask an autoscaler for a node.",
}
_REQUIRED = "requiredDuringSchedulingIgnoredDuringExecution"
_LIFETIME = 30  # Seconds on a node, should no extender be there to delete it.
_MOST_JUDGED = 200  # Different pending pods, in one plan.


@dataclass
class Plan:
    create: list[tuple[Pod, Json]] = field(default_factory=list)  # Each after the pod that it is for.
    delete: list[Pod] = field(default_factory=list)


def placeholder_name(uid: str) -> str:
    """The same in every replica of the extender, so a pod never gets two."""
    return f"node-request-{hashlib.sha256(uid.encode()).hexdigest()[:12]}"


def is_placeholder(pod: Pod) -> bool:
    return LABEL in pod.labels and pod.name == placeholder_name(pod.annotations.placeholder_for)


def _expressions(selector: Selector) -> list[Json]:
    found = []
    for each in selector.requirements:
        values = {"values": list(each.values)} if each.values else {}
        found.append({"key": each.key, "operator": each.operator} | values)
    return found


def _host_term(selection: Selection) -> Json:
    term: Json = {"topologyKey": HOSTNAME, "namespaces": sorted(selection.namespaces)}
    term["labelSelector"] = {"matchExpressions": _expressions(selection.selector or EVERYTHING)}
    if selection.namespace_selector is not None:
        term["namespaceSelector"] = {"matchExpressions": _expressions(selection.namespace_selector)}
    return term


def _node_terms(pod: Pod, domains: list[Requirement]) -> Iterator[Json]:
    for term in pod.constraints.node_affinity or (NodeSelectorTerm(EVERYTHING, EVERYTHING),):
        labels = _expressions(Selector.of([*term.labels.requirements, *domains]))
        if labels or term.fields.requirements:
            yield {"matchExpressions": labels, "matchFields": _expressions(term.fields)}


def _quantities(amounts: Amounts) -> dict[str, str]:
    return {name: as_quantity(name, value) for name, value in amounts if name != "pods"}


def _container(pod: Pod, image: str) -> Json:
    requests = _quantities(pod.needs.requests)
    limits = {name: max(value, dict(pod.needs.requests).get(name, 0)) for name, value in pod.needs.limits}
    exact = {name: value for name, value in requests.items() if "/" in name or name.startswith("hugepages-")}
    return {
        "name": "pause",
        "image": image,
        "resources": {"requests": requests, "limits": _quantities(tuple(limits.items())) | exact},
        "securityContext": {"allowPrivilegeEscalation": False, "capabilities": {"drop": ["ALL"]}},
    }


def _spec(pod: Pod, image: str, domains: list[Requirement], avoided: Iterable[Selection]) -> Json:
    affinity: Json = {}
    if terms := list(_node_terms(pod, domains)):
        affinity["nodeAffinity"] = {_REQUIRED: {"nodeSelectorTerms": terms}}
    if apart := [_host_term(each) for each in avoided]:
        affinity["podAntiAffinity"] = {_REQUIRED: apart}
    tolerations = msgspec.to_builtins(pod.constraints.tolerations)
    return {
        "containers": [_container(pod, image)],
        "affinity": affinity,
        "nodeSelector": {each.key: each.values[0] for each in pod.constraints.node_selector.requirements},
        "tolerations": [
            {key: value for key, value in each.items() if value is not None} for each in tolerations
        ],
        "priorityClassName": PRIORITY_CLASS["metadata"]["name"],
        "preemptionPolicy": "Never",
        "securityContext": {"runAsNonRoot": True, "seccompProfile": {"type": "RuntimeDefault"}},
        "automountServiceAccountToken": False,
        "enableServiceLinks": False,
        "restartPolicy": "Never",
        "activeDeadlineSeconds": _LIFETIME,
        "terminationGracePeriodSeconds": 0,
    }


def _manifest(pod: Pod, spec: Json) -> Json:
    metadata = {
        "name": placeholder_name(pod.uid),
        "namespace": pod.namespace,
        "labels": {LABEL: "true"},
        "annotations": {PLACEHOLDER_FOR: pod.uid, SAFE_TO_EVICT: "true"},
        # The garbage collector removes it with the pod, even if no extender runs.
        "ownerReferences": [{"apiVersion": "v1", "kind": "Pod", "name": pod.name, "uid": pod.uid}],
    }
    return {"apiVersion": "v1", "kind": "Pod", "metadata": metadata, "spec": spec}


class Planner:
    def __init__(self, simulator: Simulator, image: str) -> None:
        self._simulator = simulator
        self._cache = simulator.cache
        self._image = image

    def _rules(self, pod: Pod) -> tuple[set[str], list[Selection]]:
        """The keys of the wider domains that matter to the pod, and the pods whose hosts are closed to it."""
        cache, parties = self._cache, Parties(self._cache)
        keys = {ZONE} if pod.claims else set()
        avoided: dict[Selection, None] = {}
        for name, check in sorted(judge(cache, pod, cache.topology.nodes).refused.items()):
            keys.add(check.term.topology_key)
            if check.term.topology_key != HOSTNAME or not check.term.anti:
                continue
            if not check.existing or check.term.max_per_domain is not None:
                avoided[replace(check.term.selection, ignore_terminating=False)] = None
                continue
            for owner in parties.blockers(check, cache.topology.domain_of(HOSTNAME).get(name))[:1]:
                avoided[Selection(Selector.equal_to(shared_labels(owner)), frozenset({owner.namespace}))] = (
                    None
                )
        for each in pod.needs.spread:
            if each.required:
                keys.add(each.topology_key)
            if each.required and each.topology_key == HOSTNAME:
                avoided[replace(selection_of(each, pod), ignore_terminating=False)] = None
        return keys - {HOSTNAME}, sorted(avoided, key=str)

    def _as_made(self, pod: Pod, spec: Json) -> Pod:
        made = self._simulator.options.reader.read(msgspec.json.encode(_manifest(pod, spec)))
        return replace(made, uid="placeholder", priority=PRIORITY)

    def _fits_somewhere(self, pod: Pod) -> bool:
        return bool(self._simulator.placer.search(pod, Fit(self._cache, pod)).names)

    def _spec_for(self, pod: Pod) -> Json | None:
        """Only if the stock filters refuse it every node, and allow it a new node that the pod can use."""
        simulator = self._simulator
        if self._fits_somewhere(pod) or not only_our_rules_refuse(self._cache, pod):
            return None
        helpful: list[Model] = [
            each for each in simulator.models(EVERYTHING) if fits_on_copy(simulator, each, pod)
        ]
        if not helpful:
            return None
        keys, avoided = self._rules(pod)
        domains = []
        for key in sorted(keys):
            if values := sorted({each.node.labels[key] for each in helpful if key in each.node.labels}):
                domains.append(Requirement(key, "In", tuple(values)))
        spec = _spec(pod, self._image, domains, avoided)
        made = self._as_made(pod, spec)
        if self._fits_somewhere(made) or not any(fits_on_copy(simulator, each, made) for each in helpful):
            return None
        return spec

    def _is_current(self, placeholder: Pod, pod: Pod, spec: Json) -> bool:
        made = self._as_made(pod, spec)
        same_domains = made.constraints.node_affinity == placeholder.constraints.node_affinity
        return not placeholder.node and same_domains and set(made.terms) <= set(placeholder.terms)

    def plan(self, most: int, resting: Container[str] = ()) -> Plan:
        """Pods that have a placeholder keep it, and then the most important come first."""
        cache, schedulers = self._cache, self._simulator.options.our_schedulers
        existing = {each.annotations.placeholder_for: each for each in placeholders(cache)}
        waiting = [pod for pod in cache.on_node("") if pod.scheduler in schedulers and pod.unschedulable]
        waiting = [pod for pod in waiting if not (pod.deletion_timestamp or is_placeholder(pod))]
        waiting.sort(key=lambda pod: (pod.uid not in existing, -pod.priority, pod.created, pod.uid))
        plan = Plan()
        specs: dict[object, Json | None] = {}
        kept = 0
        for pod in waiting:
            if kept + len(plan.create) >= most:
                break
            if likeness(pod) not in specs and len(specs) < _MOST_JUDGED:
                specs[likeness(pod)] = self._spec_for(pod)
            if (spec := specs.get(likeness(pod))) is None:
                continue
            if pod.uid not in existing and pod.uid not in resting:
                plan.create.append((pod, _manifest(pod, spec)))
            elif pod.uid in existing and self._is_current(existing[pod.uid], pod, spec):
                del existing[pod.uid]
                kept += 1
        plan.delete = list(existing.values())
        return plan


def placeholders(cache: Cache) -> list[Pod]:
    labelled = Selection(Selector.equal_to({LABEL: "true"}), namespace_selector=EVERYTHING)
    return [pod for pod in cache.selected(labelled) if is_placeholder(pod)]
