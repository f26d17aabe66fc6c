"""The routes that only the page reads. None of their JSON is public."""

import time
from collections.abc import Callable
from functools import partial
from math import inf

import msgspec
from flask import Flask, Response, request
from msgspec.structs import replace

from extender.lifecycle.events import Undecided
from extender.model.selectors import Selector
from extender.reports.forecasts.scenarios import chosen_nodes
from extender.reports.page import cluster as views
from extender.reports.page import forecasts as forecast_views
from extender.runtime.answers import Answers
from extender.runtime.forecasts import Watcher
from extender.runtime.jobs import Jobs
from extender.runtime.service import ExtenderService
from extender.simulator.actions.providers import PROVIDERS


def _given(name: str) -> str:
    return request.args.get(name, "")


def _most() -> int:
    return views.ALL_LISTED if _given("all") else views.LISTED


def add_page_data(app: Flask, service: ExtenderService) -> None:
    inspector = service.inspector
    forecaster = service.forecaster
    answers = Answers()
    jobs = Jobs(forecaster.revision, forecaster.is_current)
    with_kinds = partial(inspector.view_with, forecaster.add_kinds)
    quick: dict[str, Callable[[], object]] = {
        "summary": lambda: with_kinds(views.summary, service.at_risk.found, _most()),
        "nodes": lambda: inspector.view(views.nodes, _given("key")),
        "search": lambda: with_kinds(views.search, _given("q"), _most()),
        "node": lambda: inspector.view(views.node, _given("name")),
        "workload": lambda: with_kinds(views.workload, _given("name"), _given("key"), _most()),
        "pod": lambda: inspector.explain_named(
            _given("namespace"), _given("name"), request.args.get("allAt")
        ),
    }

    def reply(body: bytes, age: float, status: int = 200) -> Response:
        """The age is that of the data: of the answer, or of a cache that has heard nothing for longer."""
        if taken_at := service.runtime.read(lambda context: context.cache.objects.taken_at):
            age = time.time() - taken_at
        headers = {"X-Age": f"{max(age, service.data_age()):.1f}", "Cache-Control": "no-store"}
        response = Response(body, status, mimetype="application/json", headers=headers)
        if not (taken_at or forecaster.is_live):
            response.headers["X-Freshness"] = "undated"
        if forecaster.is_out_of_touch():
            response.headers["X-Freshness"] = "unknown"
        return response

    def slow_reply(make: Callable[[Watcher], object], size: float) -> Response:
        answer = jobs.ask(request.full_path, make, size)
        if answer.body is None:
            return reply(msgspec.json.encode({"progress": answer.progress}), 0, 202)
        response = reply(answer.body, answer.age)
        if answer.is_overtaken:
            response.headers.setdefault("X-Freshness", "overtaken")
        return response

    @app.before_request
    def refuse_a_stale_cache() -> None:
        reason = service.runtime.not_ready()
        if reason and request.path.startswith("/page/"):
            raise Undecided(reason)

    @app.get(f"/page/<any({', '.join(quick)}):question>")
    def view(question: str) -> Response:
        return reply(*answers.get(request.full_path, quick[question]))

    @app.get("/page/<any(drain, lose, replace):verb>")
    def what_if(verb: str) -> Response:
        nodes = (_given("node"),) if _given("node") else ()
        selector = None
        if not nodes and ("domain" in request.args or verb != "replace"):
            selector = Selector.equal_to({_given("key"): _given("domain")})
        settings = forecaster.settings
        if provider := PROVIDERS.get(_given("provider")):
            settings = settings._replace(upgrade=replace(settings.upgrade, provider=provider))
        action = settings.action(verb, nodes, bool(_given("deleted")), bool(_given("guard")))
        size = inspector.view(lambda cache: len(chosen_nodes(cache, nodes, selector)))
        make = partial(forecaster.what_if, action, selector)
        return slow_reply(lambda watcher: forecast_views.what_if(make(watcher)), size)

    @app.get("/page/resilience")
    def resilience() -> Response:
        return slow_reply(lambda watcher: forecast_views.resilience(forecaster.resilience(watcher)), inf)
