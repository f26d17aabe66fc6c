"""Where running pods differ from their template, a webhook has changed them, and will change new ones."""

from collections import Counter
from collections.abc import Callable, Hashable, Iterator, Sequence
from typing import TypeVar

from msgspec.structs import replace

from extender.engine.fit.spread import selection_of
from extender.model.needs import Needs, NodeConstraints
from extender.model.objects import Pod
from extender.model.quantities import Amounts
from extender.model.selectors import Selector
from extender.model.terms import Term
from extender.model.workloads import TOPOLOGY_LABELS

T = TypeVar("T")


def _added(
    new: tuple[T, ...], made: Sequence[T], seen: Sequence[T], key: Callable[[T], Hashable] = lambda item: item
) -> tuple[T, ...]:
    """`new`, with what is in `seen` and not in `made`."""
    if not seen or seen == made:
        return new
    known = set(map(key, (*new, *made)))
    return new + tuple(item for item in seen if key(item) not in known)


def _grown(new: Amounts, made: Amounts, seen: Amounts) -> Amounts:
    if seen == made:
        return new
    total = Counter(dict(new))
    total.update(Counter(dict(seen)) - Counter(dict(made)))
    return tuple(sorted(total.items()))


def _term_key(term: Term) -> Hashable:
    return term.selection, term.topology_key, term.anti, term.required, term.source


def _constraints(new: NodeConstraints, made: NodeConstraints, seen: NodeConstraints) -> NodeConstraints:
    of_new, of_made, of_seen = (each.node_selector.requirements for each in (new, made, seen))
    node_affinity = new.node_affinity
    pinned = any(term.fields.requirements for term in seen.node_affinity or ())  # As a DaemonSet does.
    if new.node_affinity is None and made.node_affinity is None and not pinned:
        node_affinity = seen.node_affinity
    return NodeConstraints(
        Selector.of(_added(of_new, of_made, of_seen)),
        node_affinity,
        _added(new.tolerations, made.tolerations, seen.tolerations),
        _added(new.preferences, made.preferences, seen.preferences),
    )


def _security_checks(new: Needs, made: Needs, seen: Needs) -> tuple[str, ...]:
    """Pod Security judges a pod after webhooks have changed it, which can mend it or break it."""
    mended = set(made.failed_security_checks) - set(seen.failed_security_checks)
    kept = tuple(check for check in new.failed_security_checks if check not in mended)
    return _added(kept, made.failed_security_checks, seen.failed_security_checks)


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
        ports=_added(new.ports, made.needs.ports, seen.needs.ports),
        spread=_added(
            new.spread,
            made.needs.spread,
            seen.needs.spread,
            lambda spread: (spread.topology_key, spread.required, selection_of(spread, seen)),
        ),
        failed_security_checks=_security_checks(new, made.needs, seen.needs),
    )


def mutated(new: Pod, made: Pod, siblings: Sequence[Pod]) -> Pod:
    """`made` is what the first of the running siblings would be if nothing had changed it."""
    seen = siblings[0]
    labels = new.labels
    if seen.labels != made.labels:
        shared = [
            label for label in seen.labels.items() if all(label in pod.labels.items() for pod in siblings)
        ]
        not_added = (*made.labels, *TOPOLOGY_LABELS)
        labels = {key: value for key, value in shared if key not in not_added} | dict(new.labels)
    own_terms = [term for term in seen.terms if not term.from_policy]
    pod = replace(
        new,
        labels=labels,
        finalizers=seen.finalizers,
        terms=_added(new.terms, made.terms, own_terms, _term_key),
        constraints=_constraints(new.constraints, made.constraints, seen.constraints),
        needs=_needs(new.needs, made, seen),
    )
    if new.scheduler == made.scheduler:
        pod = replace(pod, scheduler=seen.scheduler)
    if new.priority_class == made.priority_class and not made.priority:
        pod = replace(pod, priority=seen.priority, may_preempt=seen.may_preempt)
    return pod


def injected(made: Pod, seen: Pod) -> Iterator[str]:
    """What a running pod has beyond its template, in words."""
    if len(seen.needs.containers) > len(made.needs.containers):
        own_images = {container.image for container in made.needs.containers}
        images = [container.image for container in seen.needs.containers if container.image not in own_images]
        yield from [f"its sidecar {image}" for image in images] or ["a sidecar"]
    if seen.scheduler != made.scheduler:
        yield f"the scheduler {seen.scheduler}"
    if len([term for term in seen.terms if not term.from_policy]) > len(made.terms):
        yield "its affinity terms"
    if len(seen.needs.spread) > len(made.needs.spread):
        yield "its topology spread"
    if seen.constraints.node_selector.keys - made.constraints.node_selector.keys:
        yield "its nodeSelector"
