"""What every port has: the probes, the metrics, and errors as JSON."""

import logging
from collections.abc import Callable, Mapping

import msgspec
from flask import Flask, Response, request
from prometheus_client import CONTENT_TYPE_LATEST, CollectorRegistry, generate_latest
from werkzeug.exceptions import Forbidden, HTTPException, RequestEntityTooLarge

from extender.lifecycle.events import Undecided
from extender.model.errors import InputError
from extender.web.origin import foreign

log = logging.getLogger(__name__)


def json_response(value: object, status: int = 200) -> Response:
    return Response(msgspec.json.encode(value), status, mimetype="application/json")


def _error(error: Exception) -> Response:
    if isinstance(error, RequestEntityTooLarge):
        limit = (request.max_content_length or 0) // 1024**2
        return json_response({"Error": f"body: larger than the limit of {limit} MiB"}, 413)
    if isinstance(error, HTTPException):
        response = json_response({"Error": error.description}, error.code or 400)
        response.headers.extend(header for header in error.get_headers() if header[0] == "Allow")
        return response
    if isinstance(error, InputError | Undecided):
        return json_response({"Error": str(error)}, 400 if isinstance(error, InputError) else 503)
    log.error("Cannot answer %s", request.path, exc_info=error)
    return json_response({"Error": "internal error"}, 503)


def probes_app(
    probes: Mapping[str, Callable[[], str]],
    registry: CollectorRegistry,
    *,
    local_names_only: bool = False,
    static_folder: str | None = None,
) -> Flask:
    """Each probe returns its problem, or nothing."""
    app = Flask(__name__, static_folder=static_folder)
    app.register_error_handler(Exception, _error)

    @app.before_request
    def refuse_other_origins() -> None:
        if reason := foreign(request.environ, local_names_only=local_names_only):
            raise Forbidden(reason)

    @app.get(f"/<any({', '.join(probes)}):name>")
    def probe(name: str) -> Response:
        problem = probes[name]()
        return Response(f"{problem or 'ok'}\n", 503 if problem else 200, mimetype="text/plain")

    @app.get("/metrics")
    def metrics() -> Response:
        return Response(generate_latest(registry), content_type=CONTENT_TYPE_LATEST)

    return app
