"""The bind verb: check once more, reserve, and keep the reservation until the server has had its say."""

import logging
import threading

from msgspec import Struct
from msgspec.structs import replace

from extender.engine.filtering import judge
from extender.kube.api import Api
from extender.kube.transport import ApiError
from extender.model.objects import Pod
from extender.scheduling.decisions import require_decidable
from extender.scheduling.placement import Outcome, Reservation, Why
from extender.scheduling.state import State, Undecided
from extender.scheduling.writes import StatusWriter
from extender.telemetry.logs import fields

log = logging.getLogger(__name__)

MAX_BINDS = 192  # The server has more threads than this, so slow binds cannot starve filter.
_VERSION_TRIES = 4
_RECHECK_ACCEPTED = 30.0
_GONE = "the pod is gone, or another pod has its name now"


class BindRequest(Struct, frozen=True):
    namespace: str
    name: str
    uid: str
    node: str


class Binder:
    """Binds in memory only, as for a snapshot. `bind` returns if the pod is on the node, or raises."""

    def __init__(self, state: State) -> None:
        self._state = state

    def bind(self, request: BindRequest) -> None:
        state = self._state
        try:
            state.require_ready()
            if not request.uid:
                raise Undecided("PodUID is empty, so the pod cannot be told from another of its name")
            self._bind(request)
        except (Undecided, ApiError) as error:
            with state.lock:
                if request.uid in state.placements.offers:
                    state.placements.reset(request.uid, Why.BIND_REFUSED, str(error))
            log.warning("Not bound: %s", error, extra=self._about(request))
            raise Undecided(str(error)) from None
        log.info("Bound", extra=self._about(request))

    @staticmethod
    def _about(request: BindRequest) -> dict[str, object]:
        return fields(pod=f"{request.namespace}/{request.name}", uid=request.uid, node=request.node)

    def _bind(self, request: BindRequest) -> None:
        with self._state.lock:
            if self._is_placed(request):
                return
            pod = self._state.placements.newest(request.uid)
            if pod is None:
                raise Undecided(
                    "the pod is not in the snapshot and was not filtered, so its rules are unknown"
                )
            self._reserve(pod, request)
            self._state.placements.shown_bound(pod.uid)
            self._state.cache.put_pod(replace(pod, node=request.node))

    def _is_placed(self, request: BindRequest) -> bool:
        """Makes a repeated bind harmless. The caller holds the lock."""
        reservation = self._state.placements.reservations.get(request.uid)
        if reservation is not None and reservation.outcome is not Outcome.ACCEPTED:
            raise Undecided(f"an earlier bind of the pod, to {reservation.node}, is not settled yet")
        pod = self._state.cache.pods.get(request.uid)
        return pod is not None and _is_on(pod, request)

    def _reserve(self, pod: Pod, request: BindRequest) -> Reservation:
        """The caller holds the lock, which makes the check and the reservation one step."""
        if (pod.namespace, pod.name) != (request.namespace, request.name):
            raise Undecided("PodUID belongs to a pod of another name")
        pod = require_decidable(self._state, pod)
        for reason in judge(self._state.cache, pod, [request.node]).reasons().values():
            raise Undecided(": ".join((f"node {request.node} is refused", reason, *pod.problems[:1])))
        self._state.cache.unhold(pod.uid)
        self._state.waiting.forget(pod.uid)
        return self._state.placements.reserve(pod, request.node)


def _is_on(pod: Pod, request: BindRequest) -> bool:
    if pod.node and pod.node != request.node:
        raise Undecided(f"the pod is already bound to {pod.node}")
    return bool(pod.node)


class ClusterBinder(Binder):
    """Each Binding names the pod's version. So the rules that were checked are the rules of the pod that
    is bound, and one later write to the pod makes sure that a Binding lost on the way can never land."""

    def __init__(self, state: State, api: Api, writer: StatusWriter) -> None:
        super().__init__(state)
        self._api = api
        self._writer = writer
        self._slots = threading.BoundedSemaphore(MAX_BINDS)

    def _bind(self, request: BindRequest) -> None:
        if not self._slots.acquire(blocking=False):
            raise Undecided(f"the API server is slow: {MAX_BINDS} binds are in flight already")
        try:
            pod = self._prepare(request)
            if pod is None:
                return
            with self._state.lock:
                if self._is_placed(request):
                    return
                reservation = self._reserve(pod, request)
            try:
                self._send(reservation)
            finally:
                if reservation.outcome is Outcome.IN_FLIGHT:
                    reservation.outcome = Outcome.UNKNOWN
            self._writer.still_binding()
        finally:
            self._slots.release()

    def _prepare(self, request: BindRequest) -> Pod | None:
        """The pod to check and bind, or None when it is on the node already."""
        state = self._state
        earlier = state.placements.reservations.get(request.uid)
        if earlier is not None and earlier.outcome is Outcome.UNKNOWN:
            self._settle(earlier)
        with state.lock:
            if self._is_placed(request):
                return None
            pod = state.placements.newest(request.uid)
        if pod is None or not pod.version:
            pod = self._api.get_pod(request.namespace, request.name, request.uid)
            if pod is None:
                raise Undecided(_GONE)
        if not pod.node and not self._writer.caught_up:
            pod = self._writer.catch_up(pod)
        return None if _is_on(pod, request) else pod

    def _send(self, reservation: Reservation) -> None:
        pod, node = reservation.pod, reservation.node
        for tries_left in reversed(range(_VERSION_TRIES)):
            try:
                self._api.bind(pod, node)
            except ApiError as error:
                if not error.certainly_not_applied:
                    reservation.outcome = Outcome.UNKNOWN
                    if self._settle(reservation) == node:
                        return
                    raise
                if error.status != 409:
                    self._give_up(reservation, error)
                    raise
                now = self._api.get_pod(pod.namespace, pod.name, pod.uid)
                newer = now and not now.node and now.version != pod.version and self._admitted(now)
                if newer and newer.same_rules(pod) and tries_left:
                    pod = newer
                    continue
                if self._learn(reservation, now) == node:
                    return
                raise
            reservation.outcome = Outcome.ACCEPTED
            return

    def _admitted(self, pod: Pod) -> Pod:
        with self._state.lock:
            return self._state.cache.admitted(pod)

    def _settle(self, reservation: Reservation) -> str:
        """The pod's node, or "" once it is certain that our Binding will never give it one."""
        known = reservation.pod
        pod = self._api.get_pod(known.namespace, known.name, known.uid)
        if pod is not None and not pod.node:
            pod = self._writer.stamp(pod, "Fence")
        return self._learn(reservation, pod)

    def _learn(self, reservation: Reservation, pod: Pod | None) -> str:
        if pod is None or not pod.node:
            self._give_up(reservation, "the API server shows the pod unbound" if pod else _GONE)
            return ""
        with self._state.lock:
            reservation.outcome = Outcome.ACCEPTED
            if self._is_current(reservation) and pod.node != reservation.node:
                reservation.node = pod.node
                self._state.cache.reserve(pod, pod.node)
        return pod.node

    def _is_current(self, reservation: Reservation) -> bool:
        return self._state.placements.reservations.get(reservation.pod.uid) is reservation

    def _give_up(self, reservation: Reservation, cause: object) -> None:
        with self._state.lock:
            if self._is_current(reservation):
                self._state.placements.reset(reservation.pod.uid, Why.BIND_FAILED, str(cause))

    def settle_open(self) -> None:
        """Asks the server about binds that had no answer, and about ones the informer is slow to show."""
        now = self._state.clock()
        for reservation in self._state.placements.reservations.copy().values():
            overdue = now - max(reservation.at, reservation.checked_at) > _RECHECK_ACCEPTED
            if reservation.outcome is Outcome.UNKNOWN or (
                reservation.outcome is Outcome.ACCEPTED and overdue
            ):
                reservation.checked_at = now
                try:
                    self._settle(reservation)
                except ApiError as error:
                    log.warning("The bind of %s is still not settled: %s", reservation.pod, error)
                    if error.status in (0, 429):
                        return
