"""The provisioner and the volume binder, which go on whatever becomes of the scheduler."""

from tests.harness import build
from tests.harness.build import HOST, SELECTED_NODE, ZONE
from tests.soak.server import claim_names, labels_of, name_of


def is_bound(claim):
    return "volumeName" in claim["spec"]


class Storage:
    """A claim's volume has the claim's name. The class `local` has no provisioner."""

    def __init__(self, world):
        self.world, self.server, self.clock, self.random = world, world.server, world.clock, world.random
        self.server.put(build.storage_class())
        self.server.put(build.storage_class("local", "kubernetes.io/no-provisioner"))

    def unbound(self, pod):
        claims = filter(None, map(self.server.claims.get, claim_names(pod)))
        return [claim for claim in claims if not is_bound(claim)]

    def is_announced(self, claim):
        return SELECTED_NODE in claim["metadata"]["annotations"] or name_of(claim) in self.server.volumes

    def reaches(self, pod, node):
        for name in claim_names(pod):
            if volume := self.server.volumes.get(name):
                wanted = volume["spec"]["nodeAffinity"]["required"]["nodeSelectorTerms"][0]
                (each,) = wanted["matchExpressions"]
                if labels_of(node).get(each["key"]) not in each["values"]:
                    return False
            elif self.server.claims[name]["metadata"]["annotations"].get(SELECTED_NODE) not in (
                None,
                name_of(node),
            ):
                return False
        return True

    def add_bound_claim(self, name, node):
        """It keeps the annotation from when it was made."""
        self._make_volume(name, ZONE, labels_of(node)[ZONE], "zonal")
        self.server.put(build.claim(name, selected=name_of(node), volume=name))

    def _make_volume(self, name, key, value, of):
        self.server.put(build.volume(name, key, value, of, claimRef={"namespace": "default", "name": name}))

    def announce(self, claim, node):
        name = name_of(claim)
        if claim["spec"]["storageClassName"] == "local":
            self._make_volume(name, HOST, node, "local")
            self.clock.after(self.random.choice([0.1, 3]), self._bind_local, name)
        else:
            self.server.put(build.claim(name, selected=node))
            self.clock.after(self.random.choice([1, 4, 4, 45]), self._provision, name, node)

    def _bind_local(self, name):
        if name in self.server.claims:
            self.server.put(build.claim(name, "local", volume=name))

    def _provision(self, name, node):
        if name not in self.server.claims:
            return
        if node not in self.server.nodes or (self.world.busy and self.random.random() < 0.15):
            self.server.put(build.claim(name))
        else:
            self.add_bound_claim(name, self.server.nodes[node])
