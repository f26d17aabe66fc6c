"""Pods per second through the real scheduler."""

import signal
import sys
import time
from collections.abc import Iterator, Sequence
from contextlib import ExitStack, contextmanager

from benchmarks.commits import program_at
from benchmarks.population import Json, Population
from benchmarks.workloads import measured
from tests.harness.build import HOST
from tests.harness.control_plane import ControlPlane
from tests.harness.extender import Extender
from tests.harness.oracle import World
from tests.harness.processes import Process, free_port

SIDES = ("plugin", "extender", "keep-spread", "nothing")
_DEADLINE = 300


class InvalidRun(Exception):
    pass


def _scheduler_name(side: str) -> str:
    return side.replace("@", "-")


def _start_helper(plane: ControlPlane, side: str) -> tuple[Process, Extender | Json]:
    """With what the scheduler is to call. A side that is not one of SIDES is a git commit."""
    if side == "nothing":
        process = plane.run("nothing", [sys.executable, "-m", "benchmarks.do_nothing", port := free_port()])
        verbs = {"filterVerb": "filter", "prioritizeVerb": "prioritize"}
        return process, verbs | {
            "urlPrefix": f"http://127.0.0.1:{port}",
            "weight": 2,
            "nodeCacheCapable": True,
        }
    flags = [f"--kubeconfig={plane.kubeconfig}", "--max-staleness=900", "--preemption=node"]
    options = {}
    if side == "keep-spread":
        flags.append("--keep-spread")
    elif side != "extender":
        earlier = program_at(side, plane.directory)
        options = {"program": earlier.words, "env": earlier.environment}
    extender = Extender(plane.directory, *flags, **options)
    return extender, extender


class Contest:
    """The schedulers follow one cluster, each under its side's name. While one is timed the others
    are stopped, so the sides can take turns within seconds and share whatever the machine is doing."""

    def __init__(self, population: Population, sides: Sequence[str], stack: ExitStack) -> None:
        self._population = population
        plane = population.plane
        self.cpu: dict[str, float] = {}  # Milliseconds a pod in the last run, by process.
        self.processes: dict[str, list[Process]] = {}
        for side in sides:
            helpers, entry = [], None
            if side != "plugin":
                helper, entry = _start_helper(plane, side)
                stack.callback(helper.stop)
                helpers.append(helper)
            scheduler = plane.scheduler(entry, plugin=side == "plugin", name=_scheduler_name(side))
            stack.callback(scheduler.stop)
            self.processes[side] = [scheduler, *helpers]
        for side in sides:
            self._place(side, [measured("anti-host", i, _scheduler_name(side)) for i in range(60)])

    def _signal(self, how: signal.Signals, *sides: str) -> None:
        for side in sides:
            for process in self.processes[side]:
                process.child.send_signal(how)

    @contextmanager
    def _stopped(self) -> Iterator[None]:
        self._signal(signal.SIGSTOP, *self.processes)
        try:
            yield
        finally:
            self._signal(signal.SIGCONT, *self.processes)

    def _place(self, side: str, pods: list[Json]) -> tuple[float, list[Json]]:
        """The pods are all there when the side resumes, so creating them is not what is timed."""
        client = self._population.plane.client
        with self._stopped():
            version = max(int(pod["metadata"]["resourceVersion"]) for pod in client.create(*pods))
            query = f"resourceVersion={version}&timeoutSeconds={_DEADLINE}&fieldSelector=spec.nodeName!="
            watch = client.pool.request(
                "GET", f"{client.url}/api/v1/pods?watch=true&{query}", preload_content=False
            )
            plane = self._population.plane
            working = dict(
                zip(
                    ("etcd", "apiserver", "scheduler", "extender"),
                    (plane.etcd, plane.apiserver, *self.processes[side]),
                    strict=False,
                )
            )
            before = {name: process.cpu_seconds() for name, process in working.items()}
            self._signal(signal.SIGCONT, side)
            started, bound = time.perf_counter(), 0
            for line in watch:
                bound += line.startswith(b'{"type":"ADDED"')
                if bound == len(pods):
                    break
            seconds = time.perf_counter() - started
            self.cpu = {
                name: 1000 * (each.cpu_seconds() - before[name]) / len(pods) for name, each in working.items()
            }
            watch.close()
        return seconds, client.each(
            lambda pod: client.delete(pod["metadata"]["name"], pod["metadata"]["namespace"]), pods
        )

    def rate(self, side: str, workload: str, count: int) -> float:
        """Raises InvalidRun unless every pod was placed and, where a side has rules, by the rules."""
        population = self._population
        name = _scheduler_name(side)
        self._place(side, [measured("plain", 0, name)])  # Once it is placed, the side has caught up.
        seconds, placed = self._place(side, [measured(workload, i, name) for i in range(count)])
        if pending := sum("nodeName" not in pod["spec"] for pod in placed):
            raise InvalidRun(f"{pending} pods were left pending")
        if side != "nothing":
            for pod in placed:
                del pod["metadata"]["deletionTimestamp"]
            world = World(population.namespaces + population.nodes + placed + population.pods)
            if broken := sum(bool(world.reason(pod, pod["spec"]["nodeName"], keys=[HOST])) for pod in placed):
                raise InvalidRun(f"{broken} pods break a rule")
        return count / seconds
