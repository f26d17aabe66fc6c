"""Random changes and faults. `make soak-cluster` runs it for ten minutes, and checks memory too."""

import itertools
import os
import random
import time

from tests.harness import build
from tests.harness.actors import Provisioner
from tests.harness.build import ZONE, pod, rules, term
from tests.harness.client import pod_path
from tests.harness.processes import wait_for
from tests.harness.proxy import answer, lose_reply, lose_request

SECONDS = float(os.environ.get("SOAK_SECONDS", 25))
SEED = int(os.environ.get("SOAK_SEED", 1))
KINDS = {
    "loner": {"apart": [term("loner")]},
    "zonal": {"apart": [term("zonal", ZONE)]},
    "capped": {"extra": rules(apart=[term("capped", maxPerDomain=2)])},
    "shy": {
        "apart": [
            term("loner"),
            term({"matchLabels": {"colour": "red"}}, namespaceSelector={"matchLabels": {"team": "a"}}),
        ]
    },
    "stateful": {"apart": [term("stateful", ZONE)]},
    "urgent": {"apart": [term("capped"), term("loner"), term("urgent")], "priorityClassName": "high"},
    "friend": {"near": [term("anchor")]},
}


class Soak:
    """In a round, only the scheduler can break a rule: the changes under faults all make room or add pods."""

    def __init__(self, stage):
        self.stage, self.client, self.proxy = stage, stage.client, stage.proxy
        self.random, self.names, self.audited = random.Random(SEED), set(), 0
        self.serial = itertools.count()

    def churn(self):
        name = f"p{self.random.randrange(60)}"
        if name not in self.names:
            app = self.random.choice(list(KINDS))
            options = {"nodeSelector": {"pool": "small"}} if app not in ("friend", "stateful") else {}
            if app == "stateful":
                options["volumes"] = build.mounts(claim := f"data-{next(self.serial)}")
                self.client.create(build.claim(claim))
            self.client.create(pod(name, app, **KINDS[app], **options))
            self.names.add(name)
        elif self.random.random() < 0.7:
            self.client.delete(name)
            self.names.remove(name)
        else:
            noise = {"metadata": {"labels": {"noise": str(self.random.randrange(100))}}}
            self.client.call("PATCH", pod_path(name), noise, tolerate=[404])  # It may have been evicted.

    def fault(self, restarts):
        proxy, plane = self.proxy, self.stage.plane
        bad = [answer(500), answer(409), answer(429), lose_request]
        faults = [
            proxy.cut_watches,
            proxy.expire_watches,
            proxy.silence_watches,
            lambda: proxy.cut_watches(b'{"type":"MODI'),
            lambda: proxy.fail("POST .*/binding", self.random.choice([*bad, lose_reply]), 3),
            lambda: proxy.fail(
                "GET|PATCH", self.random.choice([answer(500), answer(429), answer(403), lose_request]), 3
            ),
            lambda: (self.stage.scheduler.stop(), self.stage.scheduler.start()),
        ]
        if restarts:
            faults.append(lambda: (self.stage.extender.stop(), self.stage.restart_extender()))
        if SECONDS > 60 and self.random.random() < 0.02:
            faults = [lambda: (plane.apiserver.stop(), plane.apiserver.start(), plane.wait_ready())]
        self.random.choice(faults)()

    def at_rest(self):
        world = self.client.world()
        waiting = [each for each in world.pods if "nodeName" not in each["spec"]]
        return (
            all(world.reason(each, node) for each in waiting for node in self.reachable(each, world))
            and world
        )

    def reachable(self, pod, world):
        wanted = pod["spec"].get("nodeSelector", {})
        for volume in pod["spec"].get("volumes", ()):
            name = volume["persistentVolumeClaim"]["claimName"]
            if made := self.client.call("GET", f"/api/v1/namespaces/default/persistentvolumeclaims/{name}")[
                "spec"
            ].get("volumeName"):
                (term,) = self.client.call("GET", f"/api/v1/persistentvolumes/{made}")["spec"][
                    "nodeAffinity"
                ]["required"]["nodeSelectorTerms"]
                wanted = {ZONE: term["matchExpressions"][0]["values"][0]}
        return [name for name, labels in world.nodes.items() if wanted.items() <= labels.items()]

    def relabel(self):
        """These can put running pods in the wrong, so they come between rounds."""
        self.client.label("/api/v1/namespaces/default", team=self.random.choice("ab"))
        self.client.label(
            pod_path(f"anchor{self.random.randrange(2)}"), colour=self.random.choice(["red", "blue"])
        )
        self.client.label(
            f"/api/v1/nodes/n{self.random.randrange(2, 10)}", **{ZONE: f"z{self.random.randrange(3)}"}
        )

    def round(self, restarts):
        before = {each["metadata"]["uid"] for each in self.settle().counted}
        for _ in range(3):
            self.fault(restarts)
            for _ in range(15):
                self.churn()
        world = self.settle()
        for each in world.counted:
            if each["metadata"]["uid"] not in before:
                assert not world.reason(each, each["spec"]["nodeName"]), each["metadata"]["name"]
                self.audited += 1
        self.relabel()

    def settle(self):
        wait_for(self.at_rest, "every pod that fits to be placed", timeout=120, interval=0.2)
        self.stage.in_step()
        return wait_for(self.at_rest)


def test_soak(stage, client, plane):
    # The nodes of a fourth zone make the scheduler sample, and hide the others from it.
    small, far = build.nodes(10, labels={"pool": "small"}), [build.node(f"far{i}", "z3") for i in range(300)]
    client.create(*small, *far, build.storage_class())
    client.create(*(pod(f"anchor{i}", "anchor", on=f"n{i}", priorityClassName="high") for i in range(2)))
    plane.controller_manager()
    extender, soak = (
        stage.start("--max-staleness=4", "--preemption=node", "--keep-spread", "--ask-for-nodes"),
        Soak(stage),
    )
    started, memory = time.monotonic(), []

    def reached():
        writes = [extender.metric("api_writes_total", kind=kind) for kind in ("nominate", "eviction")]
        return all(writes) and provisioner.selected_at

    with Provisioner(client, delay=0.5) as provisioner:
        while (progress := (time.monotonic() - started) / SECONDS) < 1 or not reached():
            assert time.monotonic() - started < SECONDS + 300, "no nomination, eviction or volume came about"
            soak.round(restarts=progress < 0.25)
            if SECONDS > 60 and progress > 0.4:
                memory.append(extender.mebibytes())
    assert soak.audited
    if memory:
        print(f"{soak.audited} placements audited; memory went from {memory[0]:.1f} to {memory[-1]:.1f} MiB")
        assert memory[-1] < memory[0] * 1.1
