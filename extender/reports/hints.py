"""The usual mistakes, which make a rule do something other than what its author meant."""

import difflib
import time
from collections.abc import Iterable, Iterator
from functools import cached_property

from msgspec.structs import replace

from extender.cache.cluster import Cache
from extender.engine.affinity.checks import affinity_groups
from extender.engine.affinity.parties import missing_namespaces
from extender.engine.affinity.reasons import Reason, reasons_in
from extender.engine.stock import only_our_rules_refuse
from extender.model.limits import MAX_POD_SELECTOR_SIZE, MAX_POD_TERMS
from extender.model.objects import DEFAULT_SCHEDULER, Pod
from extender.model.selectors import EVERYTHING
from extender.model.terms import SPEC, Selection, Term
from extender.model.words import some
from extender.simulator.simulator import Simulator
from extender.telemetry.timestamps import timestamp

_PROMPT = 5  # Seconds in which a scheduler that runs answers for a new pod.


def _partners(cache: Cache, pod: Pod, *selections: Selection) -> Iterator[Pod]:
    return (each for each in cache.selected(*selections) if cache.counts(each) and each.uid != pod.uid)


def _about_term(cache: Cache, pod: Pod, term: Term) -> Iterator[str]:
    key, selection = term.topology_key, term.selection
    if not cache.topology.domains(key):
        keys = cache.topology.label_keys()
        close = [each for each in keys if each.endswith(f"/{key}")] or difflib.get_close_matches(
            key, keys, n=1
        )
        effect = "no node can pass" if term.required and not term.anti else "the term has no effect"
        yield f"No node has the topologyKey {key}, so {effect}." + (
            f" Did you mean {close[0]}?" if close else ""
        )
    if term.absent_keys and selection.selector is not None:
        yield (
            f"The pod has no label {some(term.absent_keys)}, so matchLabelKeys adds nothing, and a term "
            f"selects pods with {selection}."
        )
    namespaces = selection.namespace_selector.requirements if selection.namespace_selector else ()
    if (
        term.source == SPEC
        and namespaces
        and all(each.operator in ("NotIn", "DoesNotExist") for each in namespaces)
    ):
        yield (
            "The stock plugin of kube-scheduler 1.34.3 reads a namespaceSelector that has only NotIn "
            "or DoesNotExist as all namespaces, "
            "so it may refuse a node that is allowed here (kubernetes/kubernetes#141526)."
        )
    if selection.selector is None:
        yield f"A term by {key} has no labelSelector, so it selects no pods. An empty one, {{}}, selects all."
    elif term.anti:
        keys_of_own = [
            each.key
            for each in selection.selector.requirements
            if each.operator == "In" and each.key in pod.labels
        ]
        anywhere = replace(selection, namespace_selector=EVERYTHING, ignore_terminating=False)
        if keys_of_own and not selection.selector.matches(pod.labels) and not any(cache.selected(anywhere)):
            own = ",".join(f"{each}={pod.labels[each]}" for each in keys_of_own)
            yield (
                f"The anti-affinity selector {selection.selector} matches neither this pod ({own}) nor "
                "any other, so it has no effect."
            )
    elif not any(_partners(cache, pod, selection)):
        anywhere = replace(selection, namespace_selector=EVERYTHING)
        if elsewhere := sorted({each.namespace for each in _partners(cache, pod, anywhere)}):
            yield (
                f"Pods with {selection.selector} run only in another namespace: {some(elsewhere)}. "
                "Name it in the term's namespaces or namespaceSelector."
            )


def about_rules(cache: Cache, pod: Pod) -> list[str]:
    hints = [f"Cannot be read: {problem}" for problem in pod.problems[:10]]
    if pod.oversized:
        return [
            *hints,
            f"spec.affinity may have {MAX_POD_TERMS} terms, with {MAX_POD_SELECTOR_SIZE:,} keys, "
            "values and namespaces in all.",
        ]
    hints += [hint for term in pod.terms for hint in _about_term(cache, pod, term)]
    for group in affinity_groups(pod):
        selections = [term.selection for term in group]
        if all(any(_partners(cache, pod, each)) for each in selections) and not any(
            _partners(cache, pod, *selections)
        ):
            hints.append(
                "Each required affinity term is met by some pod, but no single pod meets them all, as "
                "spec.affinity demands. In the affinity-extender/rules annotation each term stands alone."
            )
    if pod.scheduler == DEFAULT_SCHEDULER and any(term.source != SPEC for term in pod.terms):
        hints.append(
            "The pod has annotation or policy rules but names the default scheduler (default-scheduler), "
            "which ignores them unless it calls this extender. Set spec.schedulerName."
        )
    if missing := missing_namespaces(cache, pod, of_others=True):
        hints.append(
            f"A namespaceSelector needs the labels of Namespaces that are missing: {some(missing)}. "
            "They are taken to have none, so this answer may be wrong."
        )
    return list(dict.fromkeys(hints))


def about_blockers(blockers: Iterable[Pod]) -> list[str]:
    now = timestamp()
    leaving = {str(pod): pod.deletion_timestamp for pod in blockers if pod.deletion_timestamp}
    hints = []
    if stuck := sorted(name for name, deadline in leaving.items() if deadline < now):
        hints.append(
            f"Stuck terminating, past the grace period, and still blocking: {some(stuck)}. "
            "Look at the finalizers and the kubelet."
        )
    if going := sorted(leaving.keys() - set(stuck)):
        hints.append(f"Terminating, and blocking until gone: {some(going)}.")
    return hints


def about_autoscalers(simulator: Simulator, pod: Pod) -> list[str]:
    """For a pod that fits nowhere."""
    cache = simulator.cache
    if not only_our_rules_refuse(cache, pod):
        return []
    pending = cache.on_node("")
    if placeholder := next((each for each in pending if each.annotations.placeholder_for == pod.uid), None):
        return [f"The placeholder {placeholder.name} asks an autoscaler for a node for it."]
    if simulator.asks_for_nodes:
        return ["--ask-for-nodes is on, and it has no placeholder: a new node may not help. See its Events."]
    return [
        "Only annotation or policy rules refuse it, "
        "so no autoscaler adds a node unless --ask-for-nodes is on."
    ]


def _duration(seconds: float) -> str:
    for unit, size in (("days", 86400), ("h", 3600), ("min", 60)):
        if seconds >= 2 * size:
            return f"{int(seconds // size)} {unit}"
    return f"{int(seconds)} s"


class Holdups:
    """What keeps a pod pending besides its nodes."""

    def __init__(self, cache: Cache) -> None:
        self._cache = cache
        self._now = cache.objects.taken_at or time.time()

    @cached_property
    def _answering(self) -> set[str]:
        pods = self._cache.pods.values()
        return {
            DEFAULT_SCHEDULER,
            *(pod.scheduler for pod in pods if pod.node or (pod.message and not pod.gates)),
        }

    def _not_given(self, pod: Pod) -> list[Reason]:
        """Reasons of ours in the pod's condition that no rule known here could give."""
        own, theirs = pod.terms, self._cache.terms_selecting(pod)
        possible = {
            Reason.MAX_PER_DOMAIN: any(term.max_per_domain is not None for term in own),
            Reason.EXISTING_MAX_PER_DOMAIN: any(term.max_per_domain is not None for term in theirs),
            Reason.MIN_PER_DOMAIN: any(term.min_per_domain for term in own),
            Reason.MATCH_ALL: any(term.match_all for term in own),
            Reason.AFFINITY: any(term.required and not term.anti for term in own),
            Reason.ANTI_AFFINITY: any(term.required and term.anti for term in own),
        }
        return [reason for reason in reasons_in(pod.message) if not possible.get(reason, True)]

    def is_unseen(self, pod: Pod) -> bool:
        """Whether its scheduler should have said something by now."""
        return not (pod.node or pod.message or pod.gates) and 0 < pod.created < self._now - _PROMPT

    def waited(self, pods: Iterable[Pod]) -> str:
        """How long the oldest of them has been unseen, as a sentence to add."""
        if oldest := min((pod.created for pod in pods if self.is_unseen(pod)), default=0):
            return f" It has waited unseen for {_duration(self._now - oldest)}."
        return ""

    def of(self, pod: Pod) -> str:
        if pod.node:
            return ""
        if pod.gates:
            return f"No scheduler will try it until its scheduling gates are removed: {some(pod.gates)}."
        if not pod.problems and (unknown := self._not_given(pod)):
            return (
                f'Its condition says "{unknown[0]}", but no such rule is known here. '
                "The server probably has a policy file: give the same --policy."
            )
        if pod.uid in self._cache.pods and not pod.message and pod.scheduler not in self._answering:
            return (
                f"No scheduler named {pod.scheduler} has answered for any pod. Check spec.schedulerName, "
                "and that it runs."
            )
        if self.is_unseen(pod):
            return f"Its scheduler, {pod.scheduler}, has not looked at it. Check that this scheduler runs."
        return ""
