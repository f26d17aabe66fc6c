"""The life cycle with no runtime: a test sends the events, and decides how each request ends."""

from msgspec.structs import replace

from extender.lifecycle.context import Context, Settings
from extender.lifecycle.effects import ListBudgets, MoreDue, PatchStatus, Reply, Request
from extender.lifecycle.events import Bind, Filter, Observed, Preempt, Succeeded, Tick, failure
from extender.lifecycle.informers import key_of
from extender.lifecycle.machine import handle
from extender.model.errors import ApiError
from extender.model.kinds import CORE, KIND_OF, STORAGE
from extender.readers.by_kind import READERS
from extender.readers.objects import read_namespace, read_node
from tests.harness.in_process import READER, cache_of, raw, read

_READERS = READERS | {"Pod": READER.read, "Node": read_node, "Namespace": read_namespace}


def kind_of(request):
    return request.reason if isinstance(request, PatchStatus) else type(request).__name__


class Script:
    """Requests succeed at once, except the kinds in `failing` (with a status) and in `stalled`."""

    def __init__(self, items, **settings):
        self.now, self.version, self.cache = 1000.0, 100, cache_of(items)
        self.context = Context(
            self.cache, Settings(**{"bind_wait": 0} | settings), (*CORE, *STORAGE), self.now
        )
        self.requests, self.replies, self.budgets = [], {}, []
        self.failing, self.stalled, self.in_flight = {}, set(), []
        self._heard(listed=True)

    def _heard(self, **options):
        for resource in (*CORE, *STORAGE):
            self.send(Observed(resource, self.version, **options))

    def send(self, event):
        effects = handle(self.context, event, self.now)
        for effect in effects:
            if isinstance(effect, Reply):
                self.replies[effect.call] = effect.error or effect.result
            elif isinstance(effect, Request):
                self.requests.append(effect)
                self.in_flight.append(effect) if kind_of(effect) in self.stalled else self.finish(effect)
            elif getattr(effect, "error", None):
                raise effect.error
        return any(isinstance(effect, MoreDue) for effect in effects)

    def finish(self, request):
        if status := self.failing.get(kind_of(request)):
            self.send(failure(request, ApiError(status, "injected")))
        elif isinstance(request, PatchStatus) and self._is_outdated(request):
            self.send(failure(request, ApiError(409, "the object has been modified")))
        elif isinstance(request, PatchStatus):
            self.version += 1
            nominated = request.pod.nominated if request.nominate is None else request.nominate
            written = replace(request.pod, version=self.version, nominated=nominated)
            self.send(Observed("pods", self.version, [written] * (written.uid in self.cache.pods)))
            self.send(Succeeded(request, written))
        else:
            self.send(Succeeded(request, self.budgets if isinstance(request, ListBudgets) else None))

    def _is_outdated(self, patch):
        known = self.cache.pods.get(patch.pod.uid)
        return patch.nominate is not None and known and known.version > patch.pod.version

    def resume(self):
        self.stalled.clear()
        while self.in_flight:
            self.finish(self.in_flight.pop(0))

    def made(self, kind):
        return [each for each in self.requests if kind_of(each) == kind]

    def wait(self, seconds):
        for _ in range(round(seconds * 5)):
            self.now += 0.2
            self._heard()
            while self.send(Tick()):
                pass

    def event(self, item, deleted=False):
        self.version += 1
        resource = next(resource for resource, kind in KIND_OF.items() if kind == item["kind"])
        item = item | {"metadata": item["metadata"] | {"resourceVersion": str(self.version)}}
        value = _READERS[item["kind"]](raw(item))
        self.send(Observed(resource, self.version, *([(), [key_of(value)]] if deleted else [[value]])))

    def call(self, call):
        self.send(call)
        return self.replies.get(call, call)

    def _current(self, pod):
        known = self.cache.pods.get(pod["metadata"]["uid"])
        return replace(known, node="", version=known.version or 1) if known else replace(read(pod), version=1)

    def allowed(self, pod, names=None):
        """The nodes, or else the error."""
        names = names or sorted(self.cache.topology.nodes)
        reply = self.call(Filter(self._current(pod), names))
        return [name for name in names if name not in reply] if isinstance(reply, dict) else str(reply)

    def bind(self, pod, node):
        about = pod["metadata"]
        return str(self.call(Bind(about["namespace"], about["name"], about["uid"], node)) or "")

    def preempt(self, pod, **victims):
        return self.call(Preempt(self._current(pod), victims))
