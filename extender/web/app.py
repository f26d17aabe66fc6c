"""The routes. The status port has the probes, the page port adds the reports, and the main port the verbs."""

import logging
import threading
from collections.abc import Iterator
from contextlib import AbstractContextManager, contextmanager, nullcontext

import msgspec
from flask import Flask, Response, request
from prometheus_client import CONTENT_TYPE_LATEST, generate_latest
from werkzeug.exceptions import Forbidden, HTTPException, RequestEntityTooLarge

from extender.lifecycle.events import Undecided
from extender.model.errors import InputError
from extender.reports import views
from extender.runtime.inspection import NoSuchPod
from extender.runtime.service import ExtenderService
from extender.web import wire
from extender.web.origin import foreign
from extender.web.page_data import add_page_data
from extender.web.verbs import VERBS, Verbs

log = logging.getLogger(__name__)

_HUGE_BODY = threading.Semaphore(1)
_LARGE_BODIES = threading.Semaphore(2)
_PAGE_HEADERS = {
    "Content-Security-Policy": "default-src 'self'; img-src 'self' data:; frame-ancestors 'none'",
    "X-Content-Type-Options": "nosniff",
}


def _json(value: object, status: int = 200) -> Response:
    return Response(msgspec.json.encode(value), status, mimetype="application/json")


def _error(error: Exception) -> Response:
    if isinstance(error, RequestEntityTooLarge):
        return _json({"Error": f"body: larger than the limit of {wire.MAX_BODY_BYTES // 1024**2} MiB"}, 413)
    if isinstance(error, HTTPException):
        response = _json({"Error": error.description}, error.code or 400)
        response.headers.extend(header for header in error.get_headers() if header[0] == "Allow")
        return response
    if isinstance(error, NoSuchPod):
        return _json({"Error": str(error), "placement": error.placement}, 404)
    if isinstance(error, views.NotFound):
        return _json({"Error": str(error)}, 404)
    if isinstance(error, InputError | Undecided):
        return _json({"Error": str(error)}, 400 if isinstance(error, InputError) else 503)
    log.error("Cannot answer %s", request.path, exc_info=error)
    return _json({"Error": "internal error"}, 503)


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
    app = Flask(__name__, static_folder=static_folder)
    app.register_error_handler(Exception, _error)

    @app.before_request
    def refuse_other_origins() -> None:
        if reason := foreign(request.environ, local_names_only=local_names_only):
            raise Forbidden(reason)

    def probe(problem: str) -> Response:
        return Response(f"{problem or 'ok'}\n", 503 if problem else 200, mimetype="text/plain")

    @app.get("/healthz")
    def healthz() -> Response:
        return probe(service.not_healthy())

    @app.get("/readyz")
    def readyz() -> Response:
        return probe(service.runtime.not_ready())

    @app.get("/leasez")
    def leasez() -> Response:
        return probe(service.runtime.should_hand_over())

    @app.get("/metrics")
    def metrics() -> Response:
        return Response(generate_latest(service.metrics.registry), content_type=CONTENT_TYPE_LATEST)

    return app


def create_app(service: ExtenderService, verbs: Verbs | None, *, local_names_only: bool = False) -> Flask:
    app = status_app(service, local_names_only=local_names_only, static_folder="static")
    app.config["MAX_CONTENT_LENGTH"] = wire.MAX_BODY_BYTES + 1
    inspector = service.inspector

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
            return _json(inspector.explain(wire.read_pod(given, service.reader)))

    @app.get("/explain/<namespace>/<name>")
    def explain_named(namespace: str, name: str) -> Response:
        return _json(inspector.explain_named(namespace, name))

    @app.get("/violations")
    def violations() -> Response:
        preferred = request.args.get("preferred", "false").lower() not in ("false", "0")
        return _json(
            inspector.violations(namespace=request.args.get("namespace") or None, preferred=preferred)
        )

    add_page_data(app, service)

    @app.get("/")
    def page() -> Response:
        response = app.send_static_file("index.html")
        response.headers.update(_PAGE_HEADERS)
        return response

    return app
