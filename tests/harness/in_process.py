"""The product's parts without a process around them, on a clock that the test moves."""

import json

import msgspec
from msgspec import Raw

from extender.cache.cluster import Cache
from extender.inputs.files import Item, _objects
from extender.inputs.manifests import read_manifests
from extender.inputs.overlay import Overlay
from extender.inputs.snapshot import fill
from extender.lifecycle.context import Settings
from extender.lifecycle.events import PolicyChanged
from extender.lifecycle.states import Binding
from extender.lifecycle.transitions import MoveCause
from extender.model.kinds import KIND_OF
from extender.operations.informer import Informer
from extender.planning.commands import KubectlFlags
from extender.readers.pods.objects import PodReader
from extender.readers.rules.policy import read_policy
from extender.reports.cures.advisor import Advisor
from extender.reports.forecasts.scenarios import base_scenario, scenarios_of
from extender.reports.forecasts.simulate import AppliedTogether
from extender.reports.forecasts.what_if import WhatIf
from extender.runtime.service import ExtenderService
from extender.runtime.store import RuntimeStore
from extender.simulator.actions.drain import Drain
from extender.simulator.actions.lose import Lose
from extender.simulator.actions.paced_drain import PacedDrain
from extender.simulator.actions.upgrade import Upgrade
from extender.simulator.core.options import Options
from extender.simulator.simulator import Simulator
from extender.web.app import create_app
from extender.web.verbs import Verbs
from tests.harness.build import binding
from tests.harness.extender import read_metric

READER = PodReader(allow_cross_namespace_rules=True)


def raw(item):
    return Raw(msgspec.json.encode(item))


def as_items(items):
    return [Item(*next(_objects(raw(item))), "test", position) for position, item in enumerate(items, 1)]


def read(pod):
    return READER.read(raw(pod))


def cache_of(items, **options):
    cache = Cache(**options)
    fill(cache, as_items(items), READER)
    return cache


def simulator_of(items, **options):
    return Simulator(cache_of(items), Options(READER, **options))


def asked(simulator, manifests, action=None):
    items = as_items(manifests)
    given = read_manifests(items, "default", READER)
    Overlay(simulator.cache, given, READER, "default").add(items)
    return given, base_scenario(simulator, given, action)


def what_if_of(simulator, action, manifests=(), selector=None, each_key=None):
    _, base = asked(simulator, manifests, action)
    return WhatIf(simulator, scenarios_of(simulator.cache, base, selector, each_key), KubectlFlags())


def action_of(verb, *names, **settings):
    kind = {"drain": Drain, "lose": Lose, "replace": Upgrade, "paced": PacedDrain}[verb]
    return kind(tuple(names), **settings)


def simulated(simulator, manifests):
    given, scenario = asked(simulator, manifests)
    release = AppliedTogether(simulator, scenario, given.not_judged)
    release.add_cures(Advisor(simulator, scenario, KubectlFlags()))
    return release.report


class Rig:
    def __init__(self, items=(), cache=None, reader=READER, **settings):
        self.now = 1000.0
        self.cache = cache or cache_of(items)
        self.service = ExtenderService(
            self.cache, Settings(**{"bind_wait": 0} | settings), reader, clock=lambda: self.now
        )
        self.runtime = self.service.runtime
        self.context = self.runtime.read(lambda context: context)
        self.records = self.context.records
        self.http = create_app(self.service, Verbs(self.service), local_names_only=True).test_client()
        self.informers = {
            kind: Informer(resource, RuntimeStore(self.runtime), reader) for resource, kind in KIND_OF.items()
        }

    def event(self, item, deleted=False):
        self.informers[item["kind"]].apply(raw(item), deleted=deleted)

    def relist(self, pages):
        self.informers["Pod"].replace(([raw(pod) for pod in page], 0) for page in pages)

    def wait(self, seconds):
        self.now += seconds
        self.runtime.tick()

    def reserve(self, pod, node):
        """As if its Binding were in flight."""
        self.records.move(
            self.records.open(self.cache.with_policy(read(pod))),
            Binding(node, self.now),
            MoveCause.CHECKED,
            self.now,
        )

    def set_policy(self, entries):
        self.runtime.dispatch(PolicyChanged(read_policy(json.dumps(entries))))

    def post(self, path, body):
        response = self.http.post(path, data=json.dumps(body))
        assert response.status_code == 200, response.data
        return response.json

    def _args(self, pod, names):
        return {"Pod": pod, "NodeNames": sorted(self.cache.topology.nodes) if names is None else names}

    def filter(self, pod, names=None):
        return self.post("/filter", self._args(pod, names))

    def allowed(self, pod, names=None):
        return self.filter(pod, names)["NodeNames"]

    def refused(self, pod, names=None):
        return self.filter(pod, names)["FailedAndUnresolvableNodes"]

    def scores(self, pod, names=None):
        args = self._args(pod, names)
        return dict.fromkeys(args["NodeNames"], 0) | {
            each["Host"]: each["Score"] for each in self.post("/prioritize", args)
        }

    def bind(self, pod, node):
        return self.post("/bind", binding(pod, node))["Error"]

    def metric(self, name, **labels):
        return read_metric(self.http.get("/metrics").text, name, **labels)
