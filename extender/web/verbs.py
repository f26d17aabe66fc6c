"""The scheduler's four verbs, from a request's body to a status and a reply's body."""

import logging
import re
import time
from collections.abc import Callable

import msgspec

from extender.lifecycle.events import Filter, Preempt, Prioritize, Undecided
from extender.model.errors import InputError
from extender.runtime.service import ExtenderService
from extender.web import wire

log = logging.getLogger(__name__)

VERBS = ("filter", "prioritize", "bind", "preempt")
# Exactly what the scheduler's Go client writes.
SCHEDULER_HEAD = re.compile(
    rb"POST /(?P<route>%s) HTTP/1\.1\r\n"
    rb"Host: (?P<host>[!-~]{1,300})\r\n"
    rb"User-Agent: [ -~]{1,300}\r\n"
    rb"Content-Length: (?P<length>[0-9]{1,6})\r\n"  # Larger bodies must take turns, for their memory.
    rb"Content-Type: application/json\r\n"
    rb"(?:Accept-Encoding: gzip\r\n)?\r\n" % "|".join(VERBS).encode()
)
_OUTCOMES = ("ok", "refused", "error", "invalid")
_Answer = tuple[str, object]


class Verbs:
    def __init__(self, service: ExtenderService) -> None:
        self._service = service
        self._handlers: dict[str, Callable[[wire.Fields], _Answer]] = {
            "filter": self._filter,
            "prioritize": self._prioritize,
            "bind": self._bind,
            "preempt": self._preempt,
        }
        metrics = service.metrics
        self._meters = {
            (verb, outcome): (metrics.requests.labels(verb, outcome), metrics.latency.labels(verb, outcome))
            for verb in VERBS
            for outcome in _OUTCOMES
        }

    def answer(self, verb: str, body: bytes) -> tuple[int, bytes]:
        started = time.perf_counter()
        status = 200
        try:
            outcome, reply = self._handlers[verb](wire.read_body(body))
        except InputError as error:
            status = 400
            outcome = "invalid"
            reply = {"Error": str(error)}
        except Undecided as error:
            # The scheduler reads only a 200. From this it takes no scores, and no nodes to preempt on.
            outcome = "error"
            reply = {"Error": str(error)}
        except Exception:
            log.exception("Cannot answer %s", verb)
            outcome = "error"
            reply = {"Error": "internal error"}
        encoded = msgspec.json.encode(reply)
        requests, latency = self._meters[verb, outcome]
        requests.inc()
        latency.observe(time.perf_counter() - started)
        return status, encoded

    def _filter(self, fields: wire.Fields) -> _Answer:
        args = wire.read_args(fields, self._service.reader)
        refused = self._service.runtime.call(Filter(args.pod, args.names, args.nodes))
        outcome = "ok" if len(refused) < len(args.names) else "refused"
        return outcome, wire.filter_result(args, refused)

    def _prioritize(self, fields: wire.Fields) -> _Answer:
        args = wire.read_args(fields, self._service.reader)
        scores = self._service.runtime.call(Prioritize(args.pod, args.names, args.nodes))
        return "ok", wire.priority_list(args, scores)

    def _bind(self, fields: wire.Fields) -> _Answer:
        self._service.runtime.call(wire.read_binding(fields))
        return "ok", {"Error": ""}

    def _preempt(self, fields: wire.Fields) -> _Answer:
        pod = wire.read_pod(fields.raw("Pod"), self._service.reader)
        proposals = wire.read_victims(fields)
        proposed = {node: proposal.uids for node, proposal in proposals.items()}
        chosen = self._service.runtime.call(Preempt(pod, proposed))
        victims = {
            node: {"Pods": [{"UID": uid} for uid in uids], "NumPDBViolations": proposals[node].budgets_broken}
            for node, uids in chosen.items()
        }
        return "ok" if chosen else "refused", {"NodeNameToMetaVictims": victims}
