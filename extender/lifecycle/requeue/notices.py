"""The Event that tells a refused pod's owner which rule and which pods stand in its way."""

import zlib
from collections import Counter
from itertools import islice

from extender.cache.cluster import Cache
from extender.engine.affinity.checks import Check
from extender.engine.affinity.filtering import judge
from extender.lifecycle.context import Context
from extender.lifecycle.effects import RecordEvent
from extender.lifecycle.events import Rejected
from extender.lifecycle.procedures import Procedure
from extender.lifecycle.states import Record, Search
from extender.model.objects import Pod

_POD_GAP = 60.0
_GAP = 0.2  # Between the Events of any two pods.
_FORBIDDEN_GAP = 600.0
_MAX_LENGTH = 1000
_MAX_NAMES = 3
_MAX_SEARCHED = 200


def _describe(cache: Cache, pod: Pod, check: Check, nodes: list[str]) -> str:
    """Names nothing of another namespace, neither a pod nor the text of its rule."""
    term = check.term
    key = check.term.topology_key
    owners = (
        cache.known(islice(cache.owners[term].uids, _MAX_SEARCHED))
        if check.existing and term in cache.owners
        else []
    )
    if (
        check.existing
        and not term.from_policy
        and not any(owner.namespace == pod.namespace for owner in owners)
    ):
        return (
            f"{len(nodes)} node(s): an anti-affinity rule of a pod in another namespace, or of a "
            "nominated pod"
        )
    rule = f"a rule of {term.source}" if check.existing and term.from_policy else term
    text = f"{len(nodes)} node(s): {'other pods have ' * check.existing}{rule}"
    if not term.anti:
        return f"{text}, which no pod there meets"
    domain_of = cache.topology.domain_of(key)
    domains = {domain_of.get(name) for name in nodes}
    parties = owners if check.existing else islice(cache.selected(term.selection), _MAX_SEARCHED)
    blockers = [party for party in parties if party.node and domain_of.get(party.node) in domains]
    own = sorted(blocker.name for blocker in blockers if blocker.namespace == pod.namespace)
    names = own[:_MAX_NAMES]
    if len(own) > _MAX_NAMES:
        names.append("others")
    if len(own) < len(blockers):
        names.append("pods of other namespaces")
    return f"{text}, blocked by {', '.join(names)}" if names else text


def report_refusal(context: Context, record: Record, search: Search) -> None:
    """At most once a minute for a pod, and only after a new refusal."""
    last, count, at = search.reported
    if at >= search.refused_at or not (search.terms and search.offered):
        return
    if (due := max(at + _POD_GAP, context.next_event_at)) > context.now:
        # Spread out, so that many waiting pods are not all looked at again for each Event.
        context.records.schedule(
            record,
            due
            + _GAP * (len(context.records.refused) - 1) * (zlib.crc32(record.pod.uid.encode()) % 100) / 100,
        )
        return
    context.next_event_at = context.now + _GAP
    verdict = judge(context.cache, record.pod, context.searches.sets.names(search.offered))
    parts = [
        _describe(
            context.cache,
            record.pod,
            check,
            [name for name, refusing in verdict.refused.items() if refusing is check],
        )
        for check, _ in sorted(
            Counter(verdict.refused.values()).items(), key=lambda tally: (-tally[1], str(tally[0].term))
        )[:3]
    ]
    message = "; ".join(parts)[:_MAX_LENGTH]
    search.reported = message, count + 1 if message == last else 1, context.now
    if message:
        context.procedures.start(
            _record(context, RecordEvent(record.pod, "AffinityRefused", message, True, search.reported[1]))
        )


def _record(context: Context, event: RecordEvent) -> Procedure[None]:
    outcome = yield event
    if isinstance(outcome, Rejected) and outcome.error.status == 403:
        context.next_event_at = context.now + _FORBIDDEN_GAP
        context.warn(f"Refused pods get no Event (needs create and patch on events): {outcome.error}")
