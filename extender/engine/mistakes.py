"""The usual mistakes, which make a rule do something other than what its author meant."""

import difflib
from collections.abc import Iterator

from msgspec.structs import replace

from extender.cache.cluster import Cache
from extender.engine.affinity.checks import affinity_groups
from extender.engine.affinity.parties import missing_namespaces
from extender.model.objects import DEFAULT_SCHEDULER, Pod
from extender.model.selectors import EVERYTHING
from extender.model.terms import MAX_POD_SELECTOR_SIZE, MAX_POD_TERMS, SPEC, Selection, Term
from extender.model.words import some


def _partners(cache: Cache, pod: Pod, *selections: Selection) -> Iterator[Pod]:
    return (
        partner for partner in cache.selected(*selections) if cache.counts(partner) and partner.uid != pod.uid
    )


def _about_unknown_key(cache: Cache, term: Term) -> str:
    key = term.topology_key
    effect = "no node can pass" if term.required and not term.anti else "the term has no effect"
    hint = f"No node has the topologyKey {key}, so {effect}."
    keys = cache.topology.label_keys()
    with_a_prefix = [label for label in keys if label.endswith(f"/{key}")]
    close = with_a_prefix or difflib.get_close_matches(key, keys, n=1)
    if close:
        hint += f" Did you mean {close[0]}?"
    return hint


def _about_term(cache: Cache, pod: Pod, term: Term) -> Iterator[str]:
    key = term.topology_key
    selection = term.selection
    if not cache.topology.domains(key):
        yield _about_unknown_key(cache, term)
    if term.absent_keys and selection.selector is not None:
        yield (
            f"The pod has no label {some(term.absent_keys)}, so matchLabelKeys adds nothing, and a term "
            f"selects pods with {selection}."
        )
    namespaces = selection.namespace_selector.requirements if selection.namespace_selector else ()
    only_excludes = all(requirement.operator in ("NotIn", "DoesNotExist") for requirement in namespaces)
    if term.source == SPEC and namespaces and only_excludes:
        yield (
            "The stock plugin of kube-scheduler 1.34.3 reads a namespaceSelector that has only NotIn "
            "or DoesNotExist as all namespaces, "
            "so it may refuse a node that is allowed here (kubernetes/kubernetes#141526)."
        )
    if selection.selector is None:
        yield f"A term by {key} has no labelSelector, so it selects no pods. An empty one, {{}}, selects all."
    elif term.anti:
        named = (each.key for each in selection.selector.requirements if each.operator == "In")
        keys_of_own = [key for key in named if key in pod.labels]
        anywhere = replace(selection, namespace_selector=EVERYTHING, ignore_terminating=False)
        if keys_of_own and not selection.selector.matches(pod.labels) and not any(cache.selected(anywhere)):
            own = ",".join(f"{label}={pod.labels[label]}" for label in keys_of_own)
            yield (
                f"The anti-affinity selector {selection.selector} matches neither this pod ({own}) nor "
                "any other, so it has no effect."
            )
    elif not any(_partners(cache, pod, selection)):
        anywhere = replace(selection, namespace_selector=EVERYTHING)
        if elsewhere := sorted({partner.namespace for partner in _partners(cache, pod, anywhere)}):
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
        are_met_apart = all(any(_partners(cache, pod, selection)) for selection in selections)
        if are_met_apart and not any(_partners(cache, pod, *selections)):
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
