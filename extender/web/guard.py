"""The guard's routes."""

import re
import time
from typing import Any

import msgspec
from flask import Flask, Response, request

from extender.model.errors import InputError
from extender.model.guard import GUARD_PATH
from extender.operations.guard.service import Guard
from extender.readers.parts.decoding import Wire, decode
from extender.simulator.mover.guard import Answer, Ruling
from extender.web.direct import DirectPath
from extender.web.status import probes_app

_MAX_BODY_BYTES = 1024**2
_PLAIN = rb"(?:(?:User-Agent|Accept|Accept-Encoding|Content-Type): [ -~]{1,300}\r\n){0,4}"
_HEAD = re.compile(
    rb"POST (?P<route>%s)(?:\?timeout=\w{1,9})? HTTP/1\.1\r\nHost: (?P<host>[!-~]{1,300})\r\n"
    rb"%sContent-Length: (?P<length>[0-9]{1,5})\r\n%s\r\n" % (GUARD_PATH.encode(), _PLAIN, _PLAIN)
)


class _Preconditions(Wire):
    uid: str | None = None


class _DeleteOptions(Wire):
    dry_run: list[str] | None = None
    preconditions: _Preconditions | None = None


class _Eviction(Wire):
    delete_options: _DeleteOptions | None = None


class _Request(Wire):
    uid: str
    namespace: str = ""
    name: str = ""
    sub_resource: str = ""
    dry_run: bool | None = None
    object: _Eviction | None = None


class _Review(Wire):
    request: _Request
    api_version: str = "admission.k8s.io/v1"


def _answer(guard: Guard, asked: _Request) -> Answer:
    """A dry run releases nothing, so it would be held for ever."""
    options = (asked.object or _Eviction()).delete_options or _DeleteOptions()
    if asked.sub_resource != "eviction" or asked.dry_run or options.dry_run:
        return Answer(Ruling.IGNORED)
    return guard.answer(asked.namespace, asked.name, (options.preconditions or _Preconditions()).uid)


def guard_status_app(guard: Guard) -> Flask:
    probes = {
        "healthz": lambda: "" if guard.loop.healthy else "its loop keeps failing",
        "readyz": guard.not_ready,
    }
    return probes_app(probes, guard.metrics.registry)


def _reply(guard: Guard, body: bytes) -> tuple[int, bytes]:
    began = time.monotonic()
    try:
        review = decode(body, _Review)
    except InputError as error:
        return 400, msgspec.json.encode({"Error": str(error)})
    answer = _answer(guard, review.request)
    response: dict[str, Any] = {"uid": review.request.uid, "allowed": True}
    if answer.ruling is Ruling.HELD and not guard.settings.audit:
        message = f"{review.request.name} goes on serving for now: {answer.why[:500]}. Ask again."
        response["allowed"] = False
        response["status"] = {"code": 429, "reason": "TooManyRequests", "message": message}
    guard.metrics.answers.labels(answer.ruling).inc()
    guard.metrics.latency.observe(time.monotonic() - began)
    reply = {"apiVersion": review.api_version, "kind": "AdmissionReview", "response": response}
    return 200, msgspec.json.encode(reply)


def guard_direct_path(guard: Guard) -> DirectPath:
    return DirectPath(_HEAD, lambda _, body: _reply(guard, body), local_names_only=False)


def guard_app(guard: Guard) -> Flask:
    app = guard_status_app(guard)
    app.config["MAX_CONTENT_LENGTH"] = _MAX_BODY_BYTES

    @app.post(GUARD_PATH)
    def evictions() -> Response:
        status, reply = _reply(guard, request.get_data(cache=False))
        return Response(reply, status, mimetype="application/json")

    return app
