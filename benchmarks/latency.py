"""The extender on its own: time per decision, under events, to ready, and memory."""

import gc
import http.client
import itertools
import json
import multiprocessing
import os
import random
import re
import statistics
import time
from collections.abc import Iterator
from contextlib import ExitStack, suppress
from pathlib import Path

import urllib3

from benchmarks.population import APP_SIZE, Json, Population, realistic, resident
from tests.harness import build
from tests.harness.extender import Extender
from tests.harness.processes import Process, wait_for

EVENTS_PER_SECOND = 500
_GO_HEADERS = ("User-Agent", "Go-http-client/1.1"), ("Content-Type", "application/json")


def _download(population: Population, path: Path | None = None) -> float:
    """The lists that the extender reads, page by page, with nothing parsed but the next page's token."""
    client, started = population.plane.client, time.perf_counter()
    with open(path or os.devnull, "wb") as file:
        for resource in ("namespaces", "nodes", "pods"):
            selector = "&fieldSelector=status.phase!=Succeeded,status.phase!=Failed" * (resource == "pods")
            token = ""
            while True:
                url = f"{client.url}/api/v1/{resource}?limit=500{selector}&continue={token}"
                page = client.pool.request(
                    "GET", url, timeout=120, headers={**client.pool.headers, "Accept-Encoding": "gzip"}
                ).data
                file.write(page)
                if not (more := re.search(rb'"continue":"([^"]+)"', page[:2000])):
                    break
                token = more[1].decode()
    return time.perf_counter() - started


def save_snapshot(population: Population, name: str) -> Path:
    path = population.plane.directory / f"{name}.json"
    _download(population, path)
    return path


class _Caller:
    """Calls as kube-scheduler does: one connection, Go's headers, and a tenth of the nodes."""

    def __init__(self, extender: Extender, population: Population, apps: int) -> None:
        self._connection = http.client.HTTPConnection("127.0.0.1", extender.port)
        self._names = [node["metadata"]["name"] for node in population.nodes]
        self._random = random.Random(1)
        self._apps = apps

    def body(self) -> bytes:
        """One more replica of an app that is running and has terms."""
        while "affinity" not in (pod := resident(self._random.randrange(self._apps) * APP_SIZE, 1))["spec"]:
            pass
        del pod["spec"]["nodeName"]
        names = self._random.sample(self._names, max(100, len(self._names) // 10))
        return json.dumps({"Pod": realistic(pod), "NodeNames": names}).encode()

    def time(self, verb: str, body: bytes, more: tuple[tuple[str, str], ...] = ()) -> float:
        connection, started = self._connection, time.perf_counter()
        connection.putrequest("POST", f"/{verb}", skip_accept_encoding=True)
        for header in (_GO_HEADERS[0], ("Content-Length", str(len(body))), _GO_HEADERS[1], *more):
            connection.putheader(*header)
        connection.endheaders(body)
        reply = connection.getresponse().read()
        seconds = time.perf_counter() - started
        assert reply.startswith(b"[") or reply.endswith(b'"Error":""}'), reply[-200:]
        return seconds

    def percentile_99(self, seconds: float) -> float:
        times, deadline = [], time.monotonic() + seconds
        while time.monotonic() < deadline:
            times.append(self.time("filter", self.body()))
            time.sleep(0.004)
        return statistics.quantiles(times, n=100)[98]


def _relabel(population: Population, seconds: float) -> None:
    """Label changes, which unlike most real events all reach the index. They go in through etcd, because
    on two cores the API server cannot take patches this fast."""
    gc.disable()
    started, batch = time.monotonic(), 5
    pods = itertools.cycle(population.pods)
    for sent in range(0, int(seconds * EVENTS_PER_SECOND), batch):
        time.sleep(max(0, started + sent / EVENTS_PER_SECOND - time.monotonic()))
        changed = list(itertools.islice(pods, batch))
        for pod in changed:
            pod["metadata"]["labels"]["churn"] = str(started)
        population.store(changed)


def _direct_and_ordinary(caller: _Caller, extender: Extender) -> list[float]:
    """The extender's CPU for a filter call in the scheduler's shape, and with one more header."""
    bodies, figures = [caller.body() for _ in range(1000)], []
    for more in ((), (("Accept", "*/*"),)):
        before = extender.cpu_seconds()
        for body in bodies:
            caller.time("filter", body, more)
        figures.append(1000 * (extender.cpu_seconds() - before) / len(bodies))
    return figures


def _read_reports(extender: Extender, seconds: float) -> None:
    """Three open pages, and a script that explains a pod with a select-all term as fast as it can."""
    against_all = build.pod("probe", apart=[build.term({}, namespaceSelector={})])
    paths = ["/page/summary", "/page/nodes", "/page/pod?namespace=ns-0&name=app-0-0", "/page/search?q=app-12"]
    os.nice(19)
    until = time.monotonic() + seconds
    with urllib3.PoolManager(timeout=120) as pool:
        while time.monotonic() < until:
            assert pool.request("POST", extender.url + "/explain", json=against_all).status == 200
            assert all(pool.request("GET", extender.url + path).status == 200 for path in paths)


def _give_way(*processes: Process) -> None:
    """On few cores the API server would otherwise be what is measured. This cannot be undone."""
    for process in processes:
        for task in os.listdir(f"/proc/{process.child.pid}/task"):
            with suppress(ProcessLookupError):
                os.setpriority(os.PRIO_PROCESS, int(task), 19)


def measure(
    population: Population, smaller: Path, smaller_pods: int, rounds: int
) -> Iterator[tuple[str, Json]]:
    """Must come last: it lowers the control plane's priority."""
    plane, flags = population.plane, ["--bind-wait=0"]
    with ExitStack() as stack:
        download, started = _download(population), time.perf_counter()
        live = Extender(plane.directory, f"--kubeconfig={plane.kubeconfig}", *flags)
        stack.callback(live.stop)
        yield "ready", {"unit": "s", "pairs": [(time.perf_counter() - started, download)]}

        wait_for(lambda: live.get("/page/nodes").status == 200)  # The reports' replica is built by then.
        small = Extender(plane.directory, f"--snapshot={smaller}", *flags)
        stack.callback(small.stop)
        callers = [_Caller(each, population, smaller_pods // APP_SIZE) for each in (live, small)]
        pairs = []
        for _ in range(rounds):
            bodies = [callers[0].body() for _ in range(500)]
            times = [
                [each.time("filter", body) + each.time("prioritize", body) for each in callers]
                for body in bodies
            ]
            pairs.append(tuple(1000 * statistics.mean(column) for column in zip(*times, strict=True)))
        yield "scaling", {"unit": "ms", "pairs": pairs}

        yield (
            "direct",
            {"unit": "ms", "pairs": [_direct_and_ordinary(callers[0], live) for _ in range(rounds)]},
        )

        _give_way(plane.apiserver, plane.etcd)
        pairs = []
        for _ in range(rounds):
            quiet, reader = (
                callers[0].percentile_99(10),
                multiprocessing.get_context("fork").Process(target=_read_reports, args=(live, 12)),
            )
            reader.start()
            pairs.append((1000 * callers[0].percentile_99(10), 1000 * quiet))
            reader.join()
            assert reader.exitcode == 0
        yield "reports", {"unit": "ms", "pairs": pairs}

        pairs, rates = [], []
        for _ in range(rounds):
            quiet, before = callers[0].percentile_99(10), live.metric("events_total", resource="pods")
            sender = multiprocessing.get_context("fork").Process(target=_relabel, args=(population, 13))
            sender.start()
            wait_for(
                lambda before=before: live.metric("events_total", resource="pods") > before + 100,
                interval=0.5,
            )
            before, started = live.metric("events_total", resource="pods"), time.monotonic()
            pairs.append((1000 * callers[0].percentile_99(10), 1000 * quiet))
            rates.append(
                (live.metric("events_total", resource="pods") - before) / (time.monotonic() - started)
            )
            sender.join()
        yield "events", {"unit": "ms", "pairs": pairs, "eventsPerSecond": rates}
        yield "memory", {"resident": live.mebibytes(), "peak": live.mebibytes("VmHWM")}
