"""A seeded search for legal pods that make another namespace's filter call wait."""

import json
import random
import threading
import time
from collections.abc import Iterator
from contextlib import suppress
from pathlib import Path

import urllib3

from benchmarks.population import Json
from extender.model.terms import MAX_POD_TERMS
from tests.harness import build
from tests.harness.extender import Extender

_SHAPES = ("absent key", "all but one", "many negations", "many values", "many namespaces", "select all")


def _term(shape: str, tag: str, key: str, everywhere: bool) -> Json:
    many = [f"{tag}-{i}" for i in range(6)]
    expressions = {
        "absent key": [{"key": tag, "operator": "DoesNotExist"}],
        "all but one": [{"key": "app", "operator": "NotIn", "values": [tag]}],
        "many negations": [{"key": each, "operator": "DoesNotExist"} for each in many],
        "many values": [{"key": "app.kubernetes.io/managed-by", "operator": "In", "values": ["Helm", *many]}],
    }.get(shape, [])
    scope = (
        {"namespaces": ["tenant", *many]}
        if shape == "many namespaces"
        else {"namespaceSelector": {}}
        if everywhere
        else {}
    )
    return build.term({"matchExpressions": expressions}, key, **scope)


def _attempt(rng: random.Random, number: int) -> tuple[str, list[Json]]:
    shape, kind = rng.choice(_SHAPES), rng.choice(["near", "apart", "preferred", "caps"])
    terms, own_keys, everywhere = (
        rng.choice([MAX_POD_TERMS // 8, MAX_POD_TERMS, 5000]),
        rng.random() < 0.3,
        rng.random() < 0.7,
    )
    count = 1000 if kind == "caps" else rng.choice([1, 4])
    pods = []
    for i in range(count):
        tags = [f"t{number}-{i}-{j}" for j in range(32 if kind == "caps" else terms)]
        made = [
            _term(shape, tag, tag if own_keys else build.HOST, everywhere and kind != "caps") for tag in tags
        ]
        options = {
            "caps": {
                "extra": build.rules(
                    apart=[
                        {k: v for k, v in each.items() if k != "namespaces"} | {"maxPerDomain": 2}
                        for each in made
                    ]
                )
            },
            "preferred": {"apart": [build.weighted(1, each) for each in made]},
        }.get(kind, {kind: made})
        pods.append(build.known(f"costly-{number}-{i}", "costly", ns="tenant", on=f"n{i % 400}", **options))
    return (
        f"{count} pod(s), {len(tags)} {kind} terms, "
        f"{shape}{', own keys' * own_keys}{', all namespaces' * everywhere}",
        pods,
    )


def _slowest_plain_call(extender: Extender, tenant_pod: Json, names: list[str]) -> float:
    """While the tenant sends one more such pod, and asks about it."""
    newcomer = tenant_pod | {"metadata": tenant_pod["metadata"] | {"uid": "newcomer", "name": "newcomer"}}
    newcomer["spec"] = {key: value for key, value in tenant_pod["spec"].items() if key != "nodeName"}

    def ask(path: str) -> None:
        with suppress(urllib3.exceptions.HTTPError):  # The extender is stopped under a call that takes long.
            extender.post(path, {"Pod": newcomer, "NodeNames": names})

    threads, slowest = [threading.Thread(target=ask, args=(each,)) for each in ("/filter", "/explain")], 0.0
    for thread in threads:
        thread.start()
    until = time.monotonic() + 10
    while not slowest or (any(each.is_alive() for each in threads) and time.monotonic() < until):
        started = time.perf_counter()
        assert extender.filter(build.known("plain", "plain", ns="ns-1"), names)["Error"] == ""
        slowest = max(slowest, time.perf_counter() - started)
        assert extender.ready
    return slowest


def search(directory: Path, snapshot: Path, attempts: int, seed: int = 1) -> Iterator[tuple[str, float]]:
    """Each attempt gets a new extender on the snapshot, with the tenant's pods running in it."""
    rng, names = random.Random(seed), [f"n{i}" for i in range(500)]
    for number in range(attempts):
        what, pods = _attempt(rng, number)
        (directory / "tenant.json").write_text(json.dumps([build.namespace("tenant"), *pods]))
        extender = Extender(directory, f"--snapshot={snapshot}", f"--snapshot={directory / 'tenant.json'}")
        try:
            yield what, _slowest_plain_call(extender, pods[0], names)
        finally:
            extender.stop()
