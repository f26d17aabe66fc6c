"""The guard while a tenth of a large cluster's nodes are drained at once."""

import asyncio
import json
import re
import ssl
import time
import uuid
from collections.abc import Iterator
from concurrent.futures import ThreadPoolExecutor
from functools import partial
from statistics import quantiles

from benchmarks.population import NAMESPACES, Json, Population, realistic, unique_labels
from tests.harness import build
from tests.harness.client import pod_path
from tests.harness.control_plane import ControlPlane
from tests.harness.guard import GuardProcess
from tests.harness.processes import wait_for

_REPLICAS = 10
_PODS_ON_A_NODE = 30
_ASKS_EVERY = 5.0
_ROUNDS = 4


def _workloads(plane: ControlPlane, number: int, nodes: int) -> list[Json]:
    """Of ten, two are StatefulSets and three have a budget. Returns the pods, which are yet to be stored."""
    app, namespace = f"app-{number}", f"ns-{number % NAMESPACES}"
    create = plane.client.create
    template = realistic(build.pod(app, app, ns=namespace, schedulerName="default-scheduler"))
    is_set = number % 10 < 2
    (owner,) = create(build.workload("StatefulSet" if is_set else "Deployment", template, _REPLICAS))
    if not is_set:
        template["metadata"]["labels"]["pod-template-hash"] = "h"
        replica_set = build.workload("ReplicaSet", template, _REPLICAS)
        replica_set["metadata"] |= {"name": f"{app}-h", **_owned_by(owner)}
        (owner,) = create(replica_set)
    if number % 10 > 6:
        create(build.budget(app, namespace, maxUnavailable=1))
    return [
        build.pod(
            f"{app}-{ordinal}",
            app,
            on=f"n{(number * _REPLICAS + ordinal) * 7919 % nodes}",
            ns=namespace,
            labels=unique_labels(f"{app}-{ordinal}", ordinal) if is_set else {"pod-template-hash": "h"},
            uid=str(uuid.uuid4()),
            meta=_owned_by(owner),
        )
        for ordinal in range(_REPLICAS)
    ]


def _owned_by(owner: Json) -> Json:
    meta = build.owned_by(owner["kind"], owner["metadata"]["name"])
    meta["ownerReferences"][0]["uid"] = owner["metadata"]["uid"]
    return meta


def _request(pod: Json) -> bytes:
    about = pod["metadata"]
    asked = {"uid": "u", "namespace": about["namespace"], "name": about["name"], "subResource": "eviction"}
    body = json.dumps({"apiVersion": "admission.k8s.io/v1", "kind": "AdmissionReview", "request": asked})
    head = f"POST /evictions HTTP/1.1\r\nHost: guard\r\nContent-Length: {len(body)}\r\n"
    return f"{head}Content-Type: application/json\r\n\r\n{body}".encode()


async def _drain(reader: asyncio.StreamReader, writer: asyncio.StreamWriter, pods: list[Json]) -> list[float]:
    """One node's drainer."""
    times = []
    for _ in range(_ROUNDS):
        for pod in pods:
            began = time.perf_counter()
            writer.write(_request(pod))
            head = (await reader.readuntil(b"\r\n\r\n")).lower()
            await reader.readexactly(int(re.search(rb"content-length: (\d+)", head)[1]))
            times.append(time.perf_counter() - began)
            assert head.startswith(b"http/1.1 200"), head
        await asyncio.sleep(_ASKS_EVERY)
    writer.close()
    return times


async def _drain_all(guard: GuardProcess, by_node: list[list[Json]]) -> tuple[float, list[float]]:
    """Returns the seconds that all the TLS handshakes take together, and those of each answer."""
    context = ssl.create_default_context(cafile=guard.plane.authority.cert)
    began = time.perf_counter()
    connections = await asyncio.gather(
        *(asyncio.open_connection("127.0.0.1", guard.port, ssl=context) for _ in by_node)
    )
    handshakes = time.perf_counter() - began
    drains = (_drain(*connection, pods) for connection, pods in zip(connections, by_node, strict=True))
    return handshakes, [each for times in await asyncio.gather(*drains) for each in times]


def _evict_each(plane: ControlPlane, pods: list[Json]) -> None:
    for pod in pods:
        name, namespace = pod["metadata"]["name"], pod["metadata"]["namespace"]
        eviction = build.named("Eviction", name, "policy/v1")
        plane.client.call("POST", f"{pod_path(name, namespace)}/eviction", eviction, tolerate=[429])


def _failed_open(plane: ControlPlane) -> float:
    text = plane.client.pool.request("GET", f"{plane.url}/metrics").data.decode()
    return sum(map(float, re.findall(r"^apiserver_admission_webhook_fail_open_count\S* (\S+)", text, re.M)))


def figures(plane: ControlPlane, nodes: int, drained: int) -> Json:
    population = Population(plane)
    population.grow(nodes, 0)
    numbers = range(nodes * _PODS_ON_A_NODE // _REPLICAS)
    pods = [pod for own in plane.client.each(partial(_workloads, plane, nodes=nodes), numbers) for pod in own]
    population.store(pods)
    population.wait_loaded(pods[-1])
    guard = GuardProcess(plane).start().register()
    by_node = [[pod for pod in pods if pod["spec"]["nodeName"] == f"n{number}"] for number in range(drained)]
    for number in range(drained):
        plane.client.patch(f"/api/v1/nodes/n{number}", {"spec": {"unschedulable": True}})
    cpu = guard.process.cpu_seconds()
    handshakes, times = asyncio.run(_drain_all(guard, by_node))
    cpu = guard.process.cpu_seconds() - cpu
    wait_for(lambda: guard.metric("released_pods"))
    with ThreadPoolExecutor(drained) as pool:
        list(pool.map(partial(_evict_each, plane), by_node))
    unguarded = sum(guard.metric("answers_total", ruling=ruling) for ruling in ("stale", "error"))
    return {
        "p50": quantiles(times, n=100)[49] * 1000,
        "p99": quantiles(times, n=100)[98] * 1000,
        "handshakes": handshakes * 1000,
        "slowest": max(times) * 1000,
        "cpu": cpu / len(times) * 1000,
        "unguarded": unguarded + _failed_open(plane),
        "peak": guard.process.mebibytes("VmHWM"),
        "released": guard.metric("released_pods"),
    }


def measures(whole: Json, few: Json, small: Json) -> Iterator[tuple[str, Json]]:
    """`few` and `small` drain as many nodes, in the whole cluster and in a tenth of it."""
    for name, title in (("p50", "median"), ("p99", "99th percentile"), ("slowest", "slowest")):
        yield f"The guard's answer: {title}", {"unit": "ms", "figure": whole[name]}
    yield "All the drainers' TLS handshakes at once", {"unit": "ms", "figure": whole["handshakes"]}
    yield "Evictions that timed out, or passed unguarded", {"unit": "", "figure": whole["unguarded"]}
    yield "Pods that the guard released", {"unit": "", "figure": whole["released"]}
    yield "The guard's peak memory", {"unit": "MiB", "figure": whole["peak"]}
    yield (
        "CPU for an answer, against a tenth of the cluster",
        {"unit": "ms", "pairs": [(few["cpu"], small["cpu"])]},
    )
