"""The usual mistakes, which make a rule do something other than what its author meant."""

import difflib
from collections.abc import Iterable, Iterator

from msgspec.structs import replace

from extender.cache.cluster import Cache
from extender.engine.affinity.checks import affinity_groups
from extender.engine.affinity.parties import missing_namespaces
from extender.model.objects import DEFAULT_SCHEDULER, Pod
from extender.model.selectors import EVERYTHING
from extender.model.terms import SPEC, Selection, Term
from extender.telemetry.timestamps import timestamp


def some(names: Iterable[object], most: int = 3) -> str:
    listed = [str(name) for name in names]
    return ", ".join(listed[:most]) + (f" and {len(listed) - most} more" if len(listed) > most else "")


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
    if selection.selector is None:
        yield f"A term by {key} has no labelSelector, so it selects no pods. An empty one, {{}}, selects all."
    elif not term.anti and not any(_partners(cache, pod, selection)):
        anywhere = replace(selection, namespace_selector=EVERYTHING)
        if elsewhere := sorted({each.namespace for each in _partners(cache, pod, anywhere)}):
            yield (
                f"Pods with {selection.selector} run only in another namespace: {some(elsewhere)}. "
                "Name it in the term's namespaces or namespaceSelector."
            )


def about_rules(cache: Cache, pod: Pod) -> list[str]:
    hints = [f"Cannot be read: {problem}" for problem in pod.problems]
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
