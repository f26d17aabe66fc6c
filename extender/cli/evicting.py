"""One move of `repair --apply`: evicts a pod, and waits for its replacement."""

import hashlib
import threading
import time
from collections.abc import Callable
from concurrent.futures import Future
from contextlib import suppress
from functools import partial
from typing import TYPE_CHECKING, TypeVar

from extender.cli.progress import progress, say, warn
from extender.model.errors import ApiError
from extender.model.objects import Pod
from extender.model.workloads import workload_of
from extender.readers.objects import PodReader
from extender.reports.repair import Move
from extender.runtime.listing import listed

if TYPE_CHECKING:
    from extender.kube.api import Api

T = TypeVar("T")
DID_NOT_HELP = "RepairDidNotHelp"
_POLL = 1.0
_BUDGET_PATIENCE = 30.0  # The disruption controller counts a replacement a moment after it is ready.
_QUICK = 2.0  # For a request that nothing depends on.
_TURN = 10  # Seconds.


class Stop(Exception):
    pass


def within(seconds: float, work: Callable[[], T]) -> T:
    """On a thread of its own, so that neither a deadline nor Ctrl-C waits for a frozen API server."""
    result: Future[T] = Future()

    def run() -> None:
        try:
            result.set_result(work())
        except Exception as error:
            result.set_exception(error)

    threading.Thread(target=run, daemon=True).start()
    try:
        return result.result(seconds)
    except TimeoutError:
        raise Stop("the API server did not answer in time (see --timeout)") from None


class Evictor:
    def __init__(self, api: "Api", reader: PodReader, timeout: float) -> None:
        self._api = api
        self._reader = reader
        self._timeout = timeout
        self._deadline = 0.0
        self._under_way: Callable[[float], object] | None = None

    def _left(self) -> float:
        return max(self._deadline - time.monotonic(), _POLL)

    def _workload_pods(self, pod: Pod, seconds: float) -> list[Pod]:
        def read() -> list[Pod]:
            pods = (self._reader.read(item.data) for item in listed(self._api, "pods", pod.namespace))
            return [each for each in pods if workload_of(each) == workload_of(pod)]

        return within(seconds, read)

    def _record(self, pod: Pod, reason: str, message: str, *, warning: bool = False) -> None:
        try:
            within(_QUICK, partial(self._api.record_event, pod, reason, message, warning))
        except (ApiError, Stop) as error:
            warn(f"cannot record an Event on {pod}: {error}")

    def did_not_help(self, pod: Pod, why: str) -> Stop:
        """The Event keeps later runs away from the workload for as long as the cluster keeps it."""
        self._record(pod, DID_NOT_HELP, workload_of(pod), warning=True)
        return Stop(why)

    def _take_turn(self, pod: Pod, uids: set[str]) -> None:
        """Of the runs that see these same pods at about this time, only one can make both of these Events."""
        turn = int(time.time() // _TURN)
        for each in (turn, turn + 1):
            name = "repair." + hashlib.sha256(f"{sorted(uids)} {each}".encode()).hexdigest()[:20]
            try:
                within(
                    self._left(),
                    partial(self._api.create_event, name, pod, "RepairTurn", "A repair is at work"),
                )
            except ApiError as error:
                if error.status == 409:
                    raise Stop(
                        f"another repair is at work on {workload_of(pod)}; run again in a minute"
                    ) from None
                warn(f"cannot keep a second repair away (needs create on events): {error}")
                return

    def _require_unchanged(self, pod: Pod, uids: set[str]) -> None:
        pods = self._workload_pods(pod, self._left())
        if not all(each.healthy for each in pods) or not uids <= {each.uid for each in pods}:
            raise Stop(
                f"{workload_of(pod)} in {pod.namespace} has a pod that is unready or on its way; "
                "run again later"
            )

    def _evict(self, pod: Pod, uids: set[str], move: Move, made: list[Move]) -> None:
        patience = min(self._deadline, time.monotonic() + _BUDGET_PATIENCE)
        self._take_turn(pod, uids)
        while True:
            self._require_unchanged(pod, uids)
            made.append(move)  # Until the answer comes, the pod may be gone.
            try:
                return within(self._left(), partial(self._api.evict, pod))
            except ApiError as error:
                if error.certainly_not_applied:
                    made.pop()
                if error.status != 429 or time.monotonic() > patience:
                    raise Stop(f"{pod} cannot be evicted: {error}") from None
            time.sleep(_POLL)

    def _look(self, pod: Pod, earlier: set[str], move: Move, seconds: float) -> tuple[Pod | None, bool]:
        """The replacement, and whether the move is over."""
        pods = self._workload_pods(pod, seconds)
        new = next((each for each in pods if each.uid not in earlier), None)
        move.to = new.node if new else ""
        return new, bool(new and new.healthy and all(each.uid != pod.uid for each in pods))

    def look_once_more(self) -> None:
        if self._under_way:
            with suppress(ApiError, Stop):
                self._under_way(_QUICK)

    def move(self, pod: Pod, siblings: list[Pod], move: Move, made: list[Move]) -> Pod:
        """Returns the replacement, once it is ready. `move.to` always says where that was last seen."""
        uids = {each.uid for each in siblings}
        move.to = ""
        self._deadline = time.monotonic() + self._timeout
        self._under_way = look = partial(self._look, pod, uids, move)
        self._evict(pod, uids, move, made)
        self._deadline = time.monotonic() + self._timeout
        say(f"Evicted {pod} from {pod.node}")
        self._record(pod, "Repair", f"Evicted from {pod.node} to mend: {'; '.join(move.mends)}"[:1000])
        with progress(f"Waiting for the replacement of {pod}"):
            while True:
                new, is_over = look(self._left())
                if new and is_over:
                    say(f"{new} is ready on {new.node}")
                    return new
                if time.monotonic() > self._deadline:
                    state = (
                        (new.message or "it is not ready, or the old pod has not gone")
                        if new
                        else "none was made"
                    )
                    raise self.did_not_help(
                        pod, f"no replacement of {pod} was ready within {self._timeout:g} s: {state}"
                    )
                time.sleep(_POLL)
