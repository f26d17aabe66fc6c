"""Workloads that wait for others: pods whose volumes are made for them, and pods that preempt."""

import time
from collections.abc import Iterator
from contextlib import ExitStack

from benchmarks.population import Json
from tests.harness import build
from tests.harness.actors import Provisioner
from tests.harness.build import ZONE, pod, term
from tests.harness.client import Client
from tests.harness.control_plane import ControlPlane
from tests.harness.extender import Extender
from tests.harness.processes import wait_for

_SIDES = ("extender", "plugin")


def _seconds_until_placed(client: Client, *groups: list[Json]) -> list[float]:
    """From the first pod's creation, for each group."""
    started, done = time.monotonic(), dict[int, float]()
    for group in groups:
        client.create(*group)

    def all_placed() -> bool:
        placed = client.placements()
        for position, group in enumerate(groups):
            if all(placed[each["metadata"]["name"]] for each in group):
                done.setdefault(position, time.monotonic() - started)
        return len(done) == len(groups)

    wait_for(all_placed, "every pod to be placed", 300, 0.1)
    assert client.world().broken() == []
    return [done[position] for position in range(len(groups))]


def _volumes(client: Client, side: str) -> dict[str, float]:
    names = [(f"db{group}", f"db{group}-{i}") for group in range(8) for i in range(3)]
    client.create(*build.nodes(9), build.storage_class(), *(build.claim(name) for _, name in names))
    databases = [
        pod(name, app, apart=[term(app, ZONE)], volumes=build.mounts(name), schedulerName=side)
        for app, name in names
    ]
    with Provisioner(client, delay=4):
        seconds = _seconds_until_placed(
            client, databases, [pod(f"plain{i}", schedulerName=side) for i in range(10)]
        )
    return dict(zip(("volumes", "behindVolumes"), seconds, strict=True))


def _preemption(client: Client, side: str) -> dict[str, float]:
    """Half of the preemptors need the room, and half need a blocker gone."""
    client.create(*build.nodes(40, zones=2))
    client.create(*(pod(f"low{i}", "low", on=f"n{i}", cpu="60" if i % 2 else "1") for i in range(40)))
    _seconds_until_placed(client, [pod("marker", schedulerName=side)])  # The side has then seen the others.
    options = {"priorityClassName": "high", "schedulerName": side}
    urgent = [
        pod(
            f"high{i}",
            "high",
            cpu="60",
            nodeSelector={ZONE: f"z{i % 2}"},
            apart=[] if i % 2 else [term("low")],
            **options,
        )
        for i in range(20)
    ]
    return {"preemption": _seconds_until_placed(client, urgent)[0]}


def measure(plane: ControlPlane, rounds: int) -> Iterator[tuple[str, Json]]:
    client, runs = plane.client, {side: list[dict[str, float]]() for side in _SIDES}
    client.create(
        {
            "apiVersion": "scheduling.k8s.io/v1",
            "kind": "PriorityClass",
            "metadata": {"name": "high"},
            "value": 100,
        }
    )
    with ExitStack() as stack:
        extender = Extender(plane.directory, f"--kubeconfig={plane.kubeconfig}", "--preemption=node")
        others = (
            plane.scheduler(extender, name="extender"),
            plane.scheduler(plugin=True, name="plugin"),
            plane.controller_manager(),
        )
        for process in (extender, *others):
            stack.callback(process.stop)
        for _ in range(rounds):
            for side in _SIDES:
                runs[side].append({})
                for scenario in (_volumes, _preemption):
                    runs[side][-1] |= scenario(client, side)
                    client.clear()
    for name in runs["plugin"][0]:
        yield (
            name,
            {
                "unit": "s",
                "pairs": [(ours[name], theirs[name]) for ours, theirs in zip(*runs.values(), strict=True)],
            },
        )
