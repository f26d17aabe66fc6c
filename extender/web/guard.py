"""The guard's routes."""

import time
from typing import Any

from flask import Flask, Response, request

from extender.model.guard import GUARD_PATH
from extender.operations.guard.service import Guard
from extender.readers.decoding import Wire, decode
from extender.simulator.mover.guard import Answer, Ruling
from extender.web.status import json_response, probes_app

_MAX_BODY_BYTES = 1024**2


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


def guard_app(guard: Guard) -> Flask:
    app = guard_status_app(guard)
    app.config["MAX_CONTENT_LENGTH"] = _MAX_BODY_BYTES

    @app.post(GUARD_PATH)
    def evictions() -> Response:
        began = time.monotonic()
        review = decode(request.get_data(cache=False), _Review)
        answer = _answer(guard, review.request)
        response: dict[str, Any] = {"uid": review.request.uid, "allowed": True}
        if answer.ruling is Ruling.HELD and not guard.settings.audit:
            message = f"{review.request.name} goes on serving for now: {answer.why[:500]}. Ask again."
            response["allowed"] = False
            response["status"] = {"code": 429, "reason": "TooManyRequests", "message": message}
        guard.metrics.answers.labels(answer.ruling).inc()
        guard.metrics.latency.observe(time.monotonic() - began)
        return json_response(
            {"apiVersion": review.api_version, "kind": "AdmissionReview", "response": response}
        )

    return app
