"""An extender behind the proxy, with a real scheduler calling it."""

from tests.harness import build
from tests.harness.processes import wait_for

_AGAINST_ALL = build.pod("probe", apart=[build.term({}, namespaceSelector={})])


def cached_placements(extender):
    """Asks for the blockers of a pod that every pod blocks. None while the extender is not ready."""
    response = extender.pool.request("POST", extender.url + "/explain", json=_AGAINST_ALL)
    if response.status == 503:
        return None
    nodes = response.json()["nodes"]
    return {blocker["uid"]: node["name"] for node in nodes for blocker in node["blockers"]}


def wait_in_step(extender, client):
    """Until the cache equals the server's state."""

    def equal():
        world = client.world()
        return (
            cached_placements(extender)
            == {pod["metadata"]["uid"]: pod["spec"]["nodeName"] for pod in world.counted}
            and extender.metric("cache_objects", kind="pods") == len(world.pods)
            and extender.metric("cache_objects", kind="nodes") == len(world.nodes)
            and extender.metric("reservations") == 0
        )

    wait_for(equal, "the cache to equal the server's state", interval=0.2)


def settled(read, quiet=3.0):
    """Waits until `read()` has not changed for a while, and returns it."""
    history = []

    def steady():
        history.append(read())
        recent = history[-int(quiet / 0.25) - 1 :]
        return len(recent) > quiet / 0.25 and len(set(recent)) == 1

    wait_for(steady, "things to settle", timeout=120, interval=0.25)
    return history[-1]


class Stage:
    def __init__(self, plane, proxy, start_extender):
        self.plane, self.proxy, self.client = plane, proxy, plane.client
        self._start_extender = start_extender

    def start(self, *flags, scheduler=True, kubeconfig=None, **options):
        self.extender = self._start_extender(
            f"--kubeconfig={kubeconfig or self.proxy.kubeconfig}", *flags, **options
        )
        if scheduler:
            self.start_scheduler()
        return self.extender

    def start_scheduler(self, **settings):
        self.scheduler = self.plane.scheduler(self.extender, **{"podMaxBackoffSeconds": 2} | settings)

    def restart_extender(self):
        self.extender.start()
        self.extender.wait_until(lambda: self.extender.ready, "the extender")

    def in_step(self):
        wait_in_step(self.extender, self.client)

    def ends_well(self, placed):
        self.client.wait_placed(placed)
        assert self.client.world().broken() == []
        self.in_step()
