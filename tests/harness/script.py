"""The life cycle with no runtime: a test sends the events, and decides how each request ends."""

import json

from msgspec.structs import replace

from extender.lifecycle.context import Context, Settings
from extender.lifecycle.effects import GetPod, ListBudgets, Log, Measure, MoreDue, PatchStatus, Reply, Request
from extender.lifecycle.events import Bind, Filter, Observed, PolicyChanged, Preempt, Succeeded, Tick, failure
from extender.lifecycle.informers import key_of
from extender.lifecycle.machine import handle
from extender.model.errors import ApiError
from extender.model.kinds import CORE, RESOURCE_OF, STORAGE
from extender.readers.by_kind import reader_of
from extender.readers.rules.policy import read_policy
from tests.harness.in_process import READER, cache_of, raw, read

START = 1000.0


def kind_of(request):
    return request.reason if isinstance(request, PatchStatus) else type(request).__name__


def version_of(item, version, **spec):
    """The item as the server would have it after a write."""
    changed = item | {"metadata": item["metadata"] | {"resourceVersion": str(version)}}
    return changed | {"spec": item["spec"] | spec} if spec else changed


class Script:
    """Requests succeed at once, except the kinds in `stalled` and in `failing`.

    `failing` has a status or an ApiError for every request of a kind, or a list with one for each in turn.
    `on_server` has the pods that differ from the cache, by UID: None is one that is gone.
    """

    def __init__(self, items, watched=(*CORE, *STORAGE), **settings):
        self.now, self.version, self.cache = START, 100, cache_of(items)
        self.context = Context(self.cache, Settings(**{"bind_wait": 0} | settings), watched, self.now)
        self.records, self.watched = self.context.records, watched
        self.requests, self.replies, self.budgets = [], {}, []
        self.logs, self.measures, self.made_at = [], [], {}
        self.failing, self.stalled, self.in_flight, self.on_server = {}, set(), [], {}
        self.shows_writes = True
        self._heard(listed=True)

    def _heard(self, **options):
        for resource in self.watched:
            self.send(Observed(resource, self.version if self.shows_writes else 0, **options))

    def send(self, event):
        effects = handle(self.context, event, self.now)
        for effect in effects:
            if isinstance(effect, Reply):
                self.replies[effect.call] = effect.error or effect.result
            elif isinstance(effect, Request):
                self._start(effect)
            elif isinstance(effect, Measure):
                self.measures.append(effect)
            elif isinstance(effect, Log):
                if effect.error:
                    raise effect.error
                self.logs.append((effect.level, effect.message, effect.fields))
        return any(isinstance(effect, MoreDue) for effect in effects)

    def _start(self, request):
        self.requests.append(request)
        self.made_at[request] = round(self.now - START, 2)
        if kind_of(request) in self.stalled:
            self.in_flight.append(request)
        else:
            self.finish(request)

    def _error_for(self, request):
        error = self.failing.get(kind_of(request))
        if isinstance(error, list):
            error = error.pop(0) if error else None
        return ApiError(error, "injected") if isinstance(error, int) else error

    def finish(self, request):
        if error := self._error_for(request):
            self.send(failure(request, error))
        elif isinstance(request, PatchStatus):
            self._patch(request)
        elif isinstance(request, GetPod):
            self.send(Succeeded(request, self._get(request)))
        elif isinstance(request, ListBudgets):
            self.send(
                Succeeded(request, [each for each in self.budgets if each.namespace == request.namespace])
            )
        else:
            self.send(Succeeded(request))

    def _get(self, request):
        if request.uid in self.on_server:
            pod = self.on_server[request.uid] and read(self.on_server[request.uid])
        else:
            pod = self.cache.pods.get(request.uid)
            if pod and pod.uid in self.cache.assumed:
                pod = replace(pod, node="")
        return pod if pod and (pod.namespace, pod.name) == (request.namespace, request.name) else None

    def _patch(self, request):
        known = self.cache.pods.get(request.pod.uid)
        if request.nominate is not None and known and known.version > request.pod.version:
            self.send(failure(request, ApiError(409, "the object has been modified")))
            return
        self.version += 1
        current = (
            read(self.on_server[request.pod.uid]) if self.on_server.get(request.pod.uid) else request.pod
        )
        nominated = current.nominated if request.nominate is None else request.nominate
        written = replace(current, version=self.version, nominated=nominated)
        if request.nominate is not None:
            written = replace(written, nominated_by_extender=bool(request.nominate))
        if self.shows_writes:
            self.send(Observed("pods", self.version, [written] if known else []))
        self.send(Succeeded(request, written))

    def resume(self):
        self.stalled.clear()
        while self.in_flight:
            self.finish(self.in_flight.pop(0))

    def made(self, kind):
        return [each for each in self.requests if kind_of(each) == kind]

    def times(self, kind):
        """Seconds from the start."""
        return [self.made_at[each] for each in self.made(kind)]

    def kinds(self):
        return [kind_of(each) for each in self.requests]

    def state(self, uid):
        record = self.records.get(uid)
        return type(record.state).__name__ if record else None

    def warnings(self):
        return [message for level, message, _ in self.logs if level == "warning"]

    def measured(self, metric):
        return [(*each.labels, round(each.value, 2)) for each in self.measures if each.metric == metric]

    def wait(self, seconds, step=0.2):
        for _ in range(round(seconds / step)):
            self.now += step
            self._heard()
            while self.send(Tick()):
                pass

    def event(self, item, deleted=False):
        self.version += 1
        value = reader_of(item["kind"], READER)(raw(version_of(item, self.version)))
        change = {"removed": [key_of(value)]} if deleted else {"changed": [value]}
        self.send(Observed(RESOURCE_OF[item["kind"]], self.version, **change))

    def set_policy(self, *entries):
        self.send(PolicyChanged(read_policy(json.dumps(entries))))

    def call(self, call):
        """The reply, or the call while it has none."""
        self.send(call)
        return self.replies.get(call, call)

    def current(self, pod):
        known = self.cache.pods.get(pod["metadata"]["uid"])
        return replace(known, node="", version=known.version or 1) if known else replace(read(pod), version=1)

    def allowed(self, pod, names=None):
        """The nodes, or else the error."""
        names = names or sorted(self.cache.topology.nodes)
        reply = self.call(Filter(self.current(pod), names))
        return [name for name in names if name not in reply] if isinstance(reply, dict) else str(reply)

    def start_bind(self, pod, node):
        about = pod["metadata"]
        self.send(call := Bind(about["namespace"], about["name"], about["uid"], node))
        return call

    def bind(self, pod, node):
        call = self.start_bind(pod, node)
        return str(self.replies.get(call, call) or "")

    def preempt(self, pod, **victims):
        return self.call(Preempt(self.current(pod), victims))
