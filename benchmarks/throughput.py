"""Pods per second through the real scheduler."""

import signal
import time
from collections.abc import Iterator, Sequence
from contextlib import ExitStack, contextmanager

from benchmarks.population import Json, Population
from benchmarks.workloads import measured
from tests.harness.build import HOST, SCHEDULER
from tests.harness.extender import Extender
from tests.harness.oracle import World
from tests.harness.processes import Process

SIDES = ("plugin", "extender", "neither")
_DEADLINE = 300


class InvalidRun(Exception):
    pass


@contextmanager
def running(population: Population, side: str) -> Iterator[list[Process]]:
    plane = population.plane
    with ExitStack() as stack:
        extender = None
        if side == "extender":
            extender = Extender(plane.directory, f"--kubeconfig={plane.kubeconfig}")
            stack.callback(extender.stop)
        scheduler = plane.scheduler(extender, plugin=side == "plugin")
        stack.callback(scheduler.stop)
        processes = [scheduler, extender] if extender else [scheduler]
        place(population, processes, [measured("anti-host", i) for i in range(40)], audit=False)  # Warm up.
        yield processes


def place(population: Population, processes: Sequence[Process], pods: list[Json], *, audit: bool) -> float:
    """The contestants are stopped while the pods are created, so that creating them is not what is timed."""
    client = population.plane.client
    for process in processes:
        process.child.send_signal(signal.SIGSTOP)
    try:
        version = max(int(pod["metadata"]["resourceVersion"]) for pod in client.create(*pods))
        query = f"resourceVersion={version}&timeoutSeconds={_DEADLINE}&fieldSelector=spec.schedulerName={SCHEDULER}"
        url = f"{client.url}/api/v1/pods?watch=true&{query},spec.nodeName!="
        watch = client.pool.request("GET", url, preload_content=False)
    finally:
        for process in processes:
            process.child.send_signal(signal.SIGCONT)
    started, bound = time.perf_counter(), 0
    for line in watch:
        bound += line.startswith(b'{"type":"ADDED"')
        if bound == len(pods):
            break
    seconds = time.perf_counter() - started
    watch.close()
    placed = client.each(lambda pod: client.delete(pod["metadata"]["name"], pod["metadata"]["namespace"]), pods)
    if pending := sum("nodeName" not in pod["spec"] for pod in placed):
        raise InvalidRun(f"{pending} pods were left pending")
    if audit:
        for pod in placed:
            del pod["metadata"]["deletionTimestamp"]
        world = World(population.namespaces + population.nodes + placed + population.pods)
        if broken := sum(bool(world.reason(pod, pod["spec"]["nodeName"], keys=[HOST])) for pod in placed):
            raise InvalidRun(f"{broken} pods break a rule")
    return len(pods) / seconds


def one_round(population: Population, side: str, workloads: Sequence[str], count: int) -> Iterator[tuple[str, float | str]]:
    """For each workload its rate, or why the run does not count."""
    with running(population, side) as processes:
        for workload in workloads:
            pods = [measured(workload, i, for_plugin=side == "plugin") for i in range(count)]
            try:
                yield workload, place(population, processes, pods, audit=side != "neither")
            except InvalidRun as error:
                yield workload, str(error)
