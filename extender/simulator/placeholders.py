"""A pod that tells an autoscaler, in stock terms, which new node a waiting pod needs.

The server and the forecasts both ask `placeholder_spec`, so they agree on whether one is made.
"""

import hashlib
from collections.abc import Iterable, Iterator

import msgspec
from msgspec.structs import replace

from extender.cache.cluster import Cache
from extender.engine.affinity.filtering import judge
from extender.engine.affinity.parties import Parties
from extender.engine.fit.spread import selection_of
from extender.engine.stock import only_our_rules_refuse
from extender.model.kinds import Json
from extender.model.objects import HOSTNAME, PLACEHOLDER_FOR, SAFE_TO_EVICT, ZONE, Pod
from extender.model.quantities import Amounts, as_quantity
from extender.model.selectors import EVERYTHING, NodeSelectorTerm, Requirement, Selector
from extender.model.terms import Selection, Term
from extender.model.workloads import shared_labels
from extender.simulator.core.node_templates import NodeEdit, NodeTemplate
from extender.simulator.simulator import Simulator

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
_NEW_ZONE = "a zone with no node"


def _digest(text: str) -> str:
    return hashlib.sha256(text.encode()).hexdigest()[:12]


def placeholder_name(uid: str) -> str:
    """The same in every replica of the extender, so a pod never gets two."""
    return f"node-request-{_digest(uid)}"


def _expressions(selector: Selector) -> list[Json]:
    return [requirement.as_json() for requirement in selector.requirements]


def _anti_term(selection: Selection, key: str) -> Json:
    term: Json = {"topologyKey": key, "namespaces": sorted(selection.namespaces)}
    term["labelSelector"] = {"matchExpressions": _expressions(selection.selector or EVERYTHING)}
    if selection.namespace_selector is not None:
        term["namespaceSelector"] = {"matchExpressions": _expressions(selection.namespace_selector)}
    return term


def _keeps_apart(term: Term) -> bool:
    """Whether the term lets no two of its pods into one domain."""
    return term.required and term.anti and term.max_per_domain in (None, 0, 1) and not term.out_of


def _stand_in_label(selection: Selection) -> str:
    """Carried by the placeholder of each pod that the selection selects."""
    return f"affinity-extender/stands-in-{_digest(str(selection))}"


def _apart_from_placeholders(pod: Pod) -> Iterator[Json]:
    """An autoscaler packs placeholders that do not repel each other onto one node."""
    for term in filter(_keeps_apart, pod.terms):
        stand_ins = Selector.equal_to({_stand_in_label(term.selection): "true"})
        yield _anti_term(replace(term.selection, selector=stand_ins), term.topology_key)


def _labels(cache: Cache, pod: Pod) -> dict[str, str]:
    terms = {term for waiting in (pod, *cache.on_node("")) for term in waiting.terms if _keeps_apart(term)}
    keys = {_stand_in_label(term.selection) for term in terms if cache.selects(term.selection, pod)}
    return dict.fromkeys([LABEL, *sorted(keys)], "true")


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
    ports = [
        {"containerPort": port.port, "hostPort": port.port, "protocol": port.protocol, "hostIP": port.ip}
        for port in pod.needs.ports
    ]
    return {
        "name": "pause",
        "image": image,
        "ports": ports,
        "resources": {"requests": requests, "limits": _quantities(tuple(limits.items())) | exact},
        "securityContext": {"allowPrivilegeEscalation": False, "capabilities": {"drop": ["ALL"]}},
    }


def _tolerations(pod: Pod) -> list[Json]:
    given = msgspec.to_builtins(pod.constraints.tolerations)
    return [{key: value for key, value in fields.items() if value is not None} for fields in given]


def _spec(pod: Pod, image: str, domains: list[Requirement], avoided: Iterable[Selection]) -> Json:
    affinity: Json = {}
    if node_terms := list(_node_terms(pod, domains)):
        affinity["nodeAffinity"] = {_REQUIRED: {"nodeSelectorTerms": node_terms}}
    anti_terms = [_anti_term(selection, HOSTNAME) for selection in avoided]
    anti_terms += _apart_from_placeholders(pod)
    if anti_terms:
        affinity["podAntiAffinity"] = {_REQUIRED: anti_terms}
    return {
        "containers": [_container(pod, image)],
        "affinity": affinity,
        "nodeSelector": pod.constraints.node_selector.as_json().get("matchLabels", {}),
        "tolerations": _tolerations(pod),
        "priorityClassName": PRIORITY_CLASS["metadata"]["name"],
        "preemptionPolicy": "Never",
        "securityContext": {"runAsNonRoot": True, "seccompProfile": {"type": "RuntimeDefault"}},
        "automountServiceAccountToken": False,
        "enableServiceLinks": False,
        "restartPolicy": "Never",
        "activeDeadlineSeconds": _LIFETIME,
        "terminationGracePeriodSeconds": 0,
    }


def placeholder_manifest(cache: Cache, pod: Pod, spec: Json) -> Json:
    metadata = {
        "name": placeholder_name(pod.uid),
        "namespace": pod.namespace,
        "labels": _labels(cache, pod),
        "annotations": {PLACEHOLDER_FOR: pod.uid, SAFE_TO_EVICT: "true"},
        # The garbage collector removes it with the pod, even if no extender runs.
        "ownerReferences": [{"apiVersion": "v1", "kind": "Pod", "name": pod.name, "uid": pod.uid}],
    }
    return {"apiVersion": "v1", "kind": "Pod", "metadata": metadata, "spec": spec}


def as_made(simulator: Simulator, pod: Pod, spec: Json) -> Pod:
    """With no labels, so that the placeholders which exist do not decide whether another is made."""
    manifest = {"metadata": {"name": "placeholder", "namespace": pod.namespace}, "spec": spec}
    made = simulator.options.reader.read(msgspec.json.encode(manifest))
    return replace(made, uid="placeholder", priority=PRIORITY)


def _rules(cache: Cache, pod: Pod) -> tuple[set[str], list[Selection]]:
    """The keys of the wider domains that matter to the pod, and the pods whose hosts are closed to it."""
    parties = Parties(cache)
    keys = {ZONE} if pod.claims else set()
    avoided: set[Selection] = set()
    for name, check in sorted(judge(cache, pod, cache.topology.nodes).refused.items()):
        keys.add(check.term.topology_key)
        if check.term.topology_key != HOSTNAME or not check.term.anti:
            continue
        if not check.existing or check.term.max_per_domain is not None:
            avoided.add(replace(check.term.selection, ignore_terminating=False))
            continue
        for owner in parties.blockers(check, cache.topology.domain_of(HOSTNAME).get(name))[:1]:
            avoided.add(Selection(Selector.equal_to(shared_labels(owner)), frozenset({owner.namespace})))
    for constraint in pod.needs.required_spread:
        keys.add(constraint.topology_key)
        if constraint.topology_key == HOSTNAME:
            avoided.add(replace(selection_of(constraint, pod), ignore_terminating=False))
    return keys - {HOSTNAME}, sorted(avoided, key=str)


def _helpful_templates(simulator: Simulator, pod: Pod) -> list[NodeTemplate]:
    """Those of today's zones on which the pod fits, or else those of a zone that has no node yet."""
    templates = simulator.node_templates.distinct(EVERYTHING)
    helpful = [template for template in templates if simulator.fits_on_new_node(template, pod)]
    if helpful:
        return helpful
    moved = [template.edited(NodeEdit(labels={ZONE: _NEW_ZONE})) for template in templates if template.zone]
    return [template for template in moved if simulator.fits_on_new_node(template, pod)]


def _domains(cache: Cache, keys: set[str], helpful: list[NodeTemplate]) -> Iterator[Requirement]:
    for key in sorted(keys):
        values = {template.like.labels[key] for template in helpful if key in template.like.labels}
        if values == {_NEW_ZONE}:
            yield Requirement(key, "Exists")
            yield Requirement(key, "NotIn", tuple(sorted(cache.topology.domains(key))))
        elif values:
            yield Requirement(key, "In", tuple(sorted(values)))


def placeholder_spec(simulator: Simulator, pod: Pod, image: str = "pause") -> Json | None:
    """Only if the stock filters refuse it every node, and allow it a new node that the pod can use."""
    cache = simulator.cache
    if simulator.fits_somewhere(pod) or not only_our_rules_refuse(cache, pod):
        return None
    helpful = _helpful_templates(simulator, pod)
    if not helpful:
        return None
    keys, avoided = _rules(cache, pod)
    spec = _spec(pod, image, list(_domains(cache, keys, helpful)), avoided)
    made = as_made(simulator, pod, spec)
    if simulator.fits_somewhere(made):
        return None
    if not any(simulator.fits_on_new_node(template, made) for template in helpful):
        return None
    return spec
