"""The filter and prioritize verbs."""

from collections import Counter
from collections.abc import Sequence

from msgspec import Struct

from extender.cache.topology import Topology
from extender.engine.filtering import judge
from extender.engine.parties import missing_namespaces
from extender.engine.reasons import Reason
from extender.engine.scoring import score, strictly_best
from extender.model.objects import Node, Pod
from extender.scheduling.placement import Why
from extender.scheduling.state import State, Undecided


class Candidates(Struct):
    names: Sequence[str]
    nodes: Sequence[Node] = ()  # When whole objects came.


def require_decidable(state: State, pod: Pod) -> Pod:
    """The pod with its policy terms. The caller holds the lock."""
    state.require_ready()
    if not pod.uid:
        raise Undecided("the pod has no metadata.uid, so it cannot be told from other pods")
    pod = state.cache.admitted(pod)
    # A live cluster keeps pods of a Namespace that was removed by force; only a snapshot is incomplete.
    if missing := missing_namespaces(state.cache, pod, of_others=not state.watches):
        raise Undecided(
            f"a namespaceSelector needs the labels of the unknown Namespace {', '.join(missing[:5])}"
        )
    return pod


class Decisions:
    def __init__(self, state: State) -> None:
        self._state = state
        self._refusals = {reason: state.metrics.refusals.labels(reason.name.lower()) for reason in Reason}
        self._barrier = {
            False: state.metrics.barrier.labels("ended"),
            True: state.metrics.barrier.labels("timeout"),
        }

    def filter(self, pod: Pod, candidates: Candidates) -> dict[str, str]:
        """The refused nodes, each with its reason."""
        state, cache = self._state, self._state.cache
        with state.lock:
            pod = require_decidable(state, pod)
            self._await_earlier_binds(pod)
            verdict = judge(cache, pod, candidates.names)
            reasons, allowed = verdict.reasons(), verdict.allowed
            if strangers := self._strangers(candidates):
                by_request = judge(cache, pod, strangers.nodes, strangers)
                allowed |= by_request.allowed
                reasons = {
                    name: why for name, why in reasons.items() if name not in allowed
                } | by_request.reasons()
            if (best := strictly_best(cache, pod, allowed, strangers)) is not allowed:
                reasons.update(dict.fromkeys(allowed - best, Reason.STRICT))
            if len(state.schedulers) < 100:
                state.schedulers.add(pod.scheduler)
            if allowed:
                state.placements.offer(pod)
                state.waiting.forget(pod.uid)
            elif reasons:
                if pod.uid in state.placements.offers:
                    state.placements.reset(pod.uid, Why.REFUSED_AGAIN)
                state.waiting.refused(pod, candidates.names, verdict)
        for reason, count in Counter(reasons.values()).items():
            self._refusals[reason].inc(count)
        if pod.problems and not pod.node:
            return dict.fromkeys(reasons, f"{Reason.UNREADABLE}: {pod.problems[0]}")
        return reasons  # type: ignore[return-value]  # A Reason is a str.

    def prioritize(self, pod: Pod, candidates: Candidates) -> dict[str, int]:
        """0 to 100. A node that is left out has 0."""
        state = self._state
        with state.lock:
            state.require_ready()
            pod, strangers = state.cache.admitted(pod), self._strangers(candidates)
            return score(state.cache, pod, candidates.names, state.settings.scoring, strangers)

    def _strangers(self, candidates: Candidates) -> Topology | None:
        strangers = Topology()
        for node in candidates.nodes:
            if node.name not in self._state.cache.topology.nodes:
                strangers.put(node)
        return strangers if strangers.nodes else None

    def _await_earlier_binds(self, pod: Pod) -> None:
        """The scheduler has picked a node for them that we hear of only with the bind."""
        state, bind_wait = self._state, self._state.settings.bind_wait
        if not (wait := state.placements.barrier(pod, bind_wait)):
            return
        started, timed_out = state.clock(), False
        while wait > 0 and not timed_out:
            timed_out = not state.offer_ended.wait(wait)
            wait = min(state.placements.barrier(pod, bind_wait), started + bind_wait - state.clock())
        self._barrier[timed_out].observe(state.clock() - started)
