"""The Event that tells a refused pod's owner which rule and which pods stand in its way."""

import zlib
from itertools import islice

from extender.cache.cluster import Cache
from extender.engine.affinity.checks import Check
from extender.engine.affinity.filtering import Verdict, judge
from extender.lifecycle.context import Context
from extender.lifecycle.effects import RecordEvent
from extender.lifecycle.events import Rejected
from extender.lifecycle.procedures import Procedure
from extender.lifecycle.states import Notice, Record, Search
from extender.model.objects import Pod

_POD_GAP = 60.0
_GAP = 0.2  # Between the Events of any two pods.
_FORBIDDEN_GAP = 600.0
_MAX_LENGTH = 1000
_MAX_NAMES = 3
_MAX_RULES = 3
_MAX_SEARCHED = 200


def _describe(cache: Cache, pod: Pod, check: Check, nodes: list[str]) -> str:
    """Names nothing of another namespace, neither a pod nor the text of its rule."""
    term = check.term
    owners = []
    if check.existing and term in cache.owners:
        owners = cache.known(islice(cache.owners[term].uids, _MAX_SEARCHED))
    count = f"{len(nodes)} node(s)"
    if not check.existing:
        text = f"{count}: {term}"
    elif term.from_policy:
        text = f"{count}: other pods have a rule of {term.source}"
    elif any(owner.namespace == pod.namespace for owner in owners):
        text = f"{count}: other pods have {term}"
    else:
        return f"{count}: an anti-affinity rule of a pod in another namespace, or of a nominated pod"
    if not term.anti:
        return f"{text}, which no pod there meets"
    domain_of = cache.topology.domain_of(term.topology_key)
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


def _message(cache: Cache, pod: Pod, verdict: Verdict) -> str:
    """Of the rules that refuse the most nodes."""
    refused_by: dict[Check, list[str]] = {}
    for name, check in verdict.refused.items():
        refused_by.setdefault(check, []).append(name)
    checks = sorted(refused_by, key=lambda check: (-len(refused_by[check]), str(check.term)))
    parts = [_describe(cache, pod, check, refused_by[check]) for check in checks[:_MAX_RULES]]
    return "; ".join(parts)[:_MAX_LENGTH]


def _turn_of(context: Context, pod: Pod) -> float:
    """A delay of the pod's own, so that many waiting pods are not all looked at again for each Event."""
    time_for_all = _GAP * (len(context.records.refused) - 1)
    percent = zlib.crc32(pod.uid.encode()) % 100
    return time_for_all * percent / 100


def report_refusal(context: Context, record: Record, search: Search) -> None:
    """At most once a minute for a pod, and only after a new refusal."""
    last = search.notice
    if last.at >= search.refused_at or not (search.terms and search.nodes.offered):
        return
    due = max(last.at + _POD_GAP, context.next_event_at)
    if due > context.now:
        context.records.schedule(record, due + _turn_of(context, record.pod))
        return
    context.next_event_at = context.now + _GAP
    verdict = judge(context.cache, record.pod, context.searches.sets.names(search.nodes.offered))
    message = _message(context.cache, record.pod, verdict)
    count = last.count + 1 if message == last.message else 1
    search.notice = Notice(message, count, context.now)
    if message:
        event = RecordEvent(record.pod, "AffinityRefused", message, warning=True, count=count)
        context.procedures.start(_record(context, event))


def _record(context: Context, event: RecordEvent) -> Procedure[None]:
    outcome = yield event
    if isinstance(outcome, Rejected) and outcome.error.status == 403:
        context.next_event_at = context.now + _FORBIDDEN_GAP
        context.warn(f"Refused pods get no Event (needs create and patch on events): {outcome.error}")
