"""What people and controllers do to the cluster."""

import itertools

from extender.lifecycle.effects import Evict
from tests.harness import build
from tests.harness.build import ZONE, rules, term
from tests.soak.scheduler import GANG, GANG_SIZE
from tests.soak.server import labels_of, leaving, name_of, node_of

APPS = {
    "plain": {},
    "loner": {"apart": [term("loner")]},
    "zonal": {"apart": [term("zonal", ZONE)]},
    "capped": {"extra": rules(apart=[term("capped", ZONE, maxPerDomain=2)])},
    "shy": {"apart": [term("guarded"), term("loner")]},
    "bully": {"apart": [term("plain", ZONE), term("loner", ZONE), term("flock", ZONE)]},
    "friend": {"near": [term("zonal", ZONE)]},
    "flock": {"near": [term("flock", ZONE)]},
    "fan": {"extra": rules(near=[term("capped", ZONE, minPerDomain=2)])},
    "gang": {"apart": [term("gang")]},
}
POLICIES = [
    [],
    *(
        [{"name": "p", "podSelector": {"matchLabels": {"app": "plain"}}, "rules": rules(apart=[each])}]
        for each in (term("plain"), term("plain", ZONE, maxPerDomain=2), term("friend"))
    ),
]
_STATEFUL = ("zonal", "capped", "flock")


class Workload:
    def __init__(self, world):
        self.world, self.server, self.clock, self.random = world, world.server, world.clock, world.random
        self._serial = itertools.count()
        self._rival_came = False
        self.server.put(build.namespace("default"))
        for _ in range(6):
            self.add_node()
        for _ in range(4):
            self._create("guarded")
        self._controllers()
        self._churn()
        self._administer()

    def add_node(self):
        number = next(self._serial)
        node = build.node(f"n{number}", f"z{number % 3}")
        return self.server.put(node | {"status": {"allocatable": {"pods": "3"}}})

    def _controllers(self):
        """The kubelets, the guarded pods' owner, and a disruption controller that is often late."""
        for name, pod in list(self.server.pods.items()):
            if node_of(pod) and node_of(pod) not in self.server.nodes:
                self.server.remove(name)
            elif node_of(pod) and "phase" not in pod["status"]:
                self.server.put(pod, status=build.READY)
        if sum(not leaving(pod) for pod in self.server.guarded()) < 4:
            self._create("guarded")
        if not self.world.faults or self.random.random() < 0.2:
            self.server.sync_budget()
        self.clock.after(1 if self.world.faults else 5, self._controllers)

    def _create(self, app, **options):
        name = f"{app}-{next(self._serial)}"
        priority = self.random.choices([0, 1, 2], [3, self.world.urgency, self.world.urgency])[0]
        options = APPS.get(app, {}) | {"priority": priority} | options
        options["meta"] = build.owned_by("ReplicaSet", app)
        if app == "guarded":
            options["priority"] = -1
        if app in _STATEFUL and self.random.random() < 0.5:
            options["volumes"] = build.mounts(*self._add_claims(name))
        if self.random.random() < 0.3:
            options["preemptionPolicy"] = "Never"
        self.server.put(build.known(name, app, status={}, **options))

    def _add_claims(self, pod):
        kinds = self.random.choice(
            [["zonal"], ["zonal"], ["local"], ["old"], ["old", "zonal"], ["zonal"] * 2]
        )
        names = [f"{pod}-{position}" for position in range(len(kinds))]
        for name, kind in zip(names, kinds, strict=True):
            if kind == "old":
                self.world.storage.add_bound_claim(name, self._any(self.server.nodes))
            else:
                self.server.put(build.claim(name, kind))
        return names

    def _any(self, objects):
        return self.random.choice(list(objects.values()))

    def _unguarded(self):
        return {
            name: pod
            for name, pod in self.server.pods.items()
            if labels_of(pod).get("app", "guarded") != "guarded"
        }

    def _churn(self):
        if not self.world.busy:
            return
        pods, app = self._unguarded(), self.random.choice(list(APPS))
        if len(pods) >= self.random.randint(6, 20):
            self.random.choice([self.server.terminate, self.server.remove])(name_of(self._any(pods)))
        elif app == "gang":
            labels = {GANG: f"g{next(self._serial)}"}
            for _ in range(GANG_SIZE):
                self._create(app, labels=labels, priority=0)
        else:
            for _ in range(self.random.randint(1, 3)):
                self._create(app)
        self.clock.after(self.random.expovariate(1.5), self._churn)

    def _administer(self):
        if not self.world.busy:
            return
        changes = [
            self._resize,
            self._relabel_node,
            self._relabel_pod,
            self._relabel_pod,
            self._change_policy,
        ]
        self.random.choice(changes)()
        self.clock.after(self.random.expovariate(1 / 8), self._administer)

    def _resize(self):
        if len(self.server.nodes) < self.random.randint(5, 8):
            self.add_node()
        else:
            self.server.delete("nodes", name_of(self._any(self.server.nodes)))

    def _relabel_node(self):
        node = self._any(self.server.nodes)
        self.server.put(node, metadata={"labels": labels_of(node) | {ZONE: f"z{self.random.randrange(3)}"}})

    def _relabel_pod(self):
        if pods := self._unguarded():
            pod = self._any(pods)
            self.server.put(
                pod, metadata={"labels": labels_of(pod) | {"app": self.random.choice(list(APPS))}}
            )

    def _change_policy(self):
        self.world.policy = self.random.choice(POLICIES)
        for process in self.world.processes:
            process.load_policy()

    def wind_down(self):
        """The last changes only make room, so nothing but the extender can get a waiting pod moving."""
        for delay in (15, 18, 21, 24):
            self.clock.after(delay, self._remove_placed_pod)
        self.clock.after(26, self._add_picky_pod)
        self.clock.after(27, self._add_pinned_pod)

    def _remove_placed_pod(self):
        if placed := {name: pod for name, pod in self._unguarded().items() if node_of(pod)}:
            self.server.remove(name_of(self._any(placed)))

    def _add_foreign_pod(self, name, node):
        self.server.put(build.known(name, name, on=node, status={}, priority=9, schedulerName="other"))

    def _add_picky_pod(self):
        """Only one node will do for it, so in an emptied cluster it depends on a nomination."""
        if self.random.random() < 0.5:
            for name in self._unguarded():
                self.server.remove(name)
        self._add_foreign_pod("anchor", min(self.server.nodes))
        picky = build.known("picky", "picky", near=[term("anchor")], apart=[term("rival")], priority=0)
        self.server.put(picky | {"status": {}})

    def _add_pinned_pod(self):
        """Its volume leaves it too few nodes to sample, so it depends on a wake-up."""
        node = max(self.server.nodes)
        self._add_foreign_pod("blocker", node)
        self.world.storage.add_bound_claim("pinned", self.server.nodes[node])
        pinned = build.known(
            "pinned", "pinned", apart=[term("blocker", ZONE)], volumes=build.mounts("pinned")
        )
        self.server.put(pinned | {"status": {}}, spec={"priority": 0})
        self.clock.after(self.random.uniform(5, 15), self.server.remove, "blocker")

    def race(self, request):
        """Changes that come at the worst moment for a request."""
        if isinstance(request, Evict) and self.world.busy and self.random.random() < 0.1:
            self.server.delete("nodes", request.victim.node)
            self.add_node()
        if getattr(request, "nominate", None) and request.pod.name == "picky" and not self._rival_came:
            self._rival_came = True
            self._add_foreign_pod("rival", request.nominate)
            self.clock.after(self.random.uniform(2, 10), self.server.remove, "rival")
