"""Where running pods differ from their template, a webhook has changed them, and will change new ones."""

from collections import Counter
from collections.abc import Callable, Hashable, Sequence
from typing import TypeVar

from msgspec.structs import replace

from extender.engine.fit.spread import selection_of
from extender.model.needs import Needs, NodeConstraints
from extender.model.objects import Pod
from extender.model.quantities import Amounts
from extender.model.selectors import Selector
from extender.model.terms import Term

T = TypeVar("T")


def _itself(value: Hashable) -> Hashable:
    return value


def _added(
    new: tuple[T, ...], made: Sequence[T], seen: Sequence[T], key: Callable[[T], Hashable]
) -> tuple[T, ...]:
    """`new`, with what is in `seen` and not in `made`."""
    if not seen or seen == made:
        return new
    known = set(map(key, (*new, *made)))
    return new + tuple(each for each in seen if key(each) not in known)


def _grown(new: Amounts, made: Amounts, seen: Amounts) -> Amounts:
    if seen == made:
        return new
    total = Counter(dict(new))
    total.update(Counter(dict(seen)) - Counter(dict(made)))
    return tuple(sorted(total.items()))


def _term_key(term: Term) -> Hashable:
    return term.selection, term.topology_key, term.anti, term.required, term.source


def _constraints(new: NodeConstraints, made: NodeConstraints, seen: NodeConstraints) -> NodeConstraints:
    selectors = (
        new.node_selector.requirements,
        made.node_selector.requirements,
        seen.node_selector.requirements,
    )
    node_affinity = new.node_affinity
    pinned = any(term.fields.requirements for term in seen.node_affinity or ())  # As a DaemonSet does.
    if new.node_affinity is None and made.node_affinity is None and not pinned:
        node_affinity = seen.node_affinity
    return NodeConstraints(
        Selector.of(_added(*selectors, _itself)),
        node_affinity,
        _added(new.tolerations, made.tolerations, seen.tolerations, _itself),
        _added(new.preferences, made.preferences, seen.preferences, _itself),
    )


def _needs(new: Needs, made: Pod, seen: Pod) -> Needs:
    if seen.needs == made.needs:
        return new
    sidecars = seen.needs.containers[len(made.needs.containers) :]
    return replace(
        new,
        requests=_grown(new.requests, made.needs.requests, seen.needs.requests),
        limits=_grown(new.limits, made.needs.limits, seen.needs.limits),
        padding=_grown(new.padding, made.needs.padding, seen.needs.padding),
        containers=new.containers + sidecars,
        ports=_added(new.ports, made.needs.ports, seen.needs.ports, _itself),
        spread=_added(
            new.spread,
            made.needs.spread,
            seen.needs.spread,
            lambda each: (each.topology_key, each.required, selection_of(each, seen)),
        ),
    )


def mutated(new: Pod, made: Pod, siblings: Sequence[Pod]) -> Pod:
    """`made` is what the first of the running siblings would be if nothing had changed it."""
    seen = siblings[0]
    labels = new.labels
    if seen.labels != made.labels:
        shared = [each for each in seen.labels.items() if all(each in pod.labels.items() for pod in siblings)]
        labels = {key: value for key, value in shared if key not in made.labels} | dict(new.labels)
    own_terms = [term for term in seen.terms if not term.from_policy]
    pod = replace(
        new,
        labels=labels,
        terms=_added(new.terms, made.terms, own_terms, _term_key),
        constraints=_constraints(new.constraints, made.constraints, seen.constraints),
        needs=_needs(new.needs, made, seen),
    )
    if new.scheduler == made.scheduler:
        pod = replace(pod, scheduler=seen.scheduler)
    if new.priority_class == made.priority_class and not made.priority:
        pod = replace(pod, priority=seen.priority, may_preempt=seen.may_preempt)
    return pod
