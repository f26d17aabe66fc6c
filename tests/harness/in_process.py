"""The product's parts without a process around them, on a clock that the test moves."""

import json

from msgspec import Raw

from extender.cache.cluster import Cache
from extender.kube.files import Item
from extender.kube.snapshot import fill
from extender.model.read_objects import PodReader
from extender.scheduling.feeds import NamespaceFeed, NodeFeed, PodFeed
from extender.scheduling.service import Service
from extender.scheduling.state import Settings, State
from extender.web.app import create_app
from extender.web.verbs import Verbs
from tests.harness.build import binding
from tests.harness.extender import read_metric

READER = PodReader(allow_cross_namespace_rules=True)


def raw(item):
    return Raw(json.dumps(item).encode())


def as_items(items):
    return [Item(item["kind"], raw(item), "test", position) for position, item in enumerate(items, 1)]


def read(pod):
    return READER.read(raw(pod))


def cache_of(items, **options):
    cache = Cache(**options)
    fill(cache, as_items(items), READER)
    return cache


class Rig:
    def __init__(self, items=(), cache=None, reader=READER, **settings):
        self.now = 1000.0
        self.state = State(
            cache or cache_of(items), Settings(**{"bind_wait": 0} | settings), lambda: self.now
        )
        self.cache = self.state.cache
        self.service = Service(self.state, reader)
        self.http = create_app(self.service, Verbs(self.service), local_names_only=True).test_client()
        self.feeds = {
            "Pod": PodFeed(self.state, reader),
            "Node": NodeFeed(self.state),
            "Namespace": NamespaceFeed(self.state),
        }

    def event(self, item, deleted=False):
        self.feeds[item["kind"]].apply(raw(item), deleted=deleted)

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
