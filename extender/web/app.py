"""The routes. The status port has the probes, the page port adds the reports, and the main port the verbs."""

import threading
from collections.abc import Iterator
from contextlib import AbstractContextManager, contextmanager, nullcontext

from flask import Flask, Response, request
from werkzeug.exceptions import HTTPException, RequestEntityTooLarge

from extender.model.errors import InputError
from extender.reports.page import cluster as views
from extender.runtime.service import ExtenderService
from extender.web import wire
from extender.web.page_data import add_page_data
from extender.web.status import json_response, probes_app
from extender.web.verbs import VERBS, Verbs

_HUGE_BODY = threading.Semaphore(1)
_LARGE_BODIES = threading.Semaphore(2)
_PAGE_HEADERS = {
    "Content-Security-Policy": "default-src 'self'; img-src 'self' data:; frame-ancestors 'none'",
    "X-Content-Type-Options": "nosniff",
}


@contextmanager
def _body() -> Iterator[bytes]:
    """Large bodies take turns, so that the memory limit holds however many come at once."""
    size = request.content_length or 0
    turn: AbstractContextManager[object] = nullcontext()
    if size > 8 * 1024**2 or "Transfer-Encoding" in request.headers:
        turn = _HUGE_BODY
    elif size >= 1_000_000:
        turn = _LARGE_BODIES
    with turn:
        yield _read_body()


def _read_body() -> bytes:
    try:
        body = request.get_data(cache=False)
    except HTTPException:
        raise
    except Exception as error:  # gunicorn has its own errors for broken chunks.
        raise InputError(f"body: cannot be read: {error}") from None
    if len(body) > wire.MAX_BODY_BYTES:  # A chunked body is cut off at the limit, without a word.
        raise RequestEntityTooLarge
    return body


def status_app(
    service: ExtenderService, *, local_names_only: bool = False, static_folder: str | None = None
) -> Flask:
    runtime = service.runtime
    probes = {"healthz": service.not_healthy, "readyz": runtime.not_ready, "leasez": runtime.should_hand_over}
    registry = service.metrics.registry
    return probes_app(probes, registry, local_names_only=local_names_only, static_folder=static_folder)


def create_app(service: ExtenderService, verbs: Verbs | None, *, local_names_only: bool = False) -> Flask:
    app = status_app(service, local_names_only=local_names_only, static_folder="static")
    app.config["MAX_CONTENT_LENGTH"] = wire.MAX_BODY_BYTES + 1
    inspector = service.inspector

    app.register_error_handler(views.NotFound, lambda error: json_response(error.body, 404))

    if verbs is not None:

        @app.post(f"/<any({', '.join(VERBS)}):verb>")
        def answer(verb: str) -> Response:
            with _body() as body:
                status, reply = verbs.answer(verb, body)
            return Response(reply, status, mimetype="application/json")

    @app.post("/explain")
    def explain() -> Response:
        with _body() as body:
            fields = wire.read_body(body)
            if "Pod" not in fields and "metadata" not in fields and "spec" not in fields:
                raise InputError('body: expected a Pod, or {"Pod": ...}')
            given = fields.raw("Pod") if "Pod" in fields else body.removeprefix(b"\xef\xbb\xbf")
            return json_response(inspector.explain(wire.read_pod(given, service.reader)))

    @app.get("/explain/<namespace>/<name>")
    def explain_named(namespace: str, name: str) -> Response:
        return json_response(inspector.explain_named(namespace, name))

    @app.get("/violations")
    def violations() -> Response:
        preferred = request.args.get("preferred", "false").lower() not in ("false", "0")
        namespace = request.args.get("namespace") or None
        return json_response(inspector.violations(namespace=namespace, preferred=preferred))

    add_page_data(app, service)

    @app.get("/")
    def page() -> Response:
        response = app.send_static_file("index.html")
        response.headers.update(_PAGE_HEADERS)
        return response

    return app
