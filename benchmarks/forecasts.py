"""What the forecasts cost, as the CPU time of whole commands on snapshots of unkind shapes."""

import json
import os
import random
import resource
import signal
import subprocess
from collections.abc import Callable, Iterator, Sequence
from pathlib import Path
from typing import Any

from benchmarks.commits import OURS, Program, program_at
from benchmarks.population import Json, realistic, resident
from tests.harness import build, full_cluster
from tests.harness.build import HOST, ZONE, term, weighted
from tests.harness.processes import clean_environment

Shape = Callable[[int], list[Json]]
_MOST_SECONDS = 150  # An earlier commit is stopped there, so its figure is then a lower bound.
POOL = "pool=old"
UPDATE = "update.json"  # Every Deployment of the shape, with another image.


def _nodes(count: int) -> list[Json]:
    """A third of them, in every zone, are the pool."""
    pools = ("old" if number // 3 % 3 == 0 else "new" for number in range(count))
    return [
        build.node(f"n{number}", f"z{number % 3}", {"pool": pool}, cpu="8")
        for number, pool in enumerate(pools)
    ]


def _trios(count: int, pods_per_node: int, rule: Callable[[int, str], Json]) -> list[Json]:
    """Workloads of three, on neighbouring nodes and so in three zones."""
    pods = []
    for number in range(count * pods_per_node // 3):
        app, where = f"app{number}", [(3 * number + each) % (count - count % 3) for each in range(3)]
        pods += build.replicas(*where, app=app, cpu="300m", ns=f"ns{number % 10}", **rule(number, app))
    return [*_nodes(count), *pods]


def _mixed_rule(number: int, app: str) -> Json:
    rules: list[Json] = [{}, {"apart": [term(app)]}, {"apart": [weighted(100, term(app))]}] * 3
    rules.append({"topologySpreadConstraints": [build.spread(app)]})
    return rules[number % len(rules)]


def mixed(count: int) -> list[Json]:
    """Ten pods to a node. A fifth of the workloads have a budget, and some of those allow nothing."""
    budgets = [
        build.budget(f"app{number}", f"ns{number % 10}", minAvailable=3 if number % 25 == 0 else 2)
        for number in range(0, count * 10 // 3, 5)
    ]
    return _trios(count, 10, _mixed_rule) + budgets


def crowded(count: int) -> list[Json]:
    """Small workloads that would like to be apart, and each have two pods on one node."""
    pods = []
    for number in range(count):
        app = f"app{number}"
        pods += build.replicas(number, number, app=app, apart=[weighted(100, term(app))])
    return [*_nodes(count), *pods]


def zonal(count: int) -> list[Json]:
    return _trios(count, 3, lambda number, app: {"apart": [term(app, ZONE)]})


def everywhere(count: int, **rule: object) -> list[Json]:
    """One budgeted workload with a pod on every node."""
    return [*_nodes(count), *build.replicas(*range(count), **rule), build.budget("web", maxUnavailable="10%")]


def _budgeted(app: str, where: list[int], unavailable: int | str = 1, **options: Any) -> list[Json]:
    return [*build.deployed(*where, app=app, **options), build.budget(app, maxUnavailable=unavailable)]


def _large_nodes(count: int) -> list[Json]:
    return build.nodes(count, cpu="16")


def many_small(count: int) -> list[Json]:
    """Ten pods to a node, in Deployments of three that must be on different nodes."""
    items = _large_nodes(count)
    for number in range(count * 10 // 3):
        where = [(3 * number + offset) % count for offset in range(3)]
        items += _budgeted(f"w{number}", where, cpu="1", apart=[term(f"w{number}")])
    return items


def nearly_full(count: int) -> list[Json]:
    items = _large_nodes(count)
    for cpu, where in full_cluster.scattered(count):
        items += _budgeted(f"w{len(items)}", where, cpu=str(cpu))
    return items


def full_in_threes(count: int) -> list[Json]:
    """Each three nodes hold the same Deployments of mixed sizes, which leave them a core or less."""
    rng = random.Random(0)
    items = _large_nodes(count)
    for first in range(0, count - 2, 3):
        free = 16.0
        while free > 1:
            cpu = rng.choice([size for size in (0.5, 1, 1, 2, 2, 4) if size <= free - 0.5])
            free -= cpu
            items += _budgeted(f"w{len(items)}", [first, first + 1, first + 2], cpu=str(cpu))
    return items


def one_spread(count: int) -> list[Json]:
    where = list(range(count - count % 3)) * 5
    return _large_nodes(count) + _budgeted(
        "web", where, "10%", cpu="1", topologySpreadConstraints=[build.spread("web")]
    )


def pairs_together(count: int) -> list[Json]:
    """Each pair shares a node and would rather not share a zone, so it needs a move."""
    items = _large_nodes(count)
    for number in range(count * 5):
        wish = weighted(100, term(f"w{number}", ZONE))
        items += _budgeted(f"w{number}", [number % count] * 2, cpu="1", apart=[wish])
    return items


def largest(nodes: int) -> list[Json]:
    pods = [realistic(resident(number, nodes)) | {"status": build.READY} for number in range(30 * nodes)]
    budgets = [build.budget(f"app-{app}", f"ns-{app % 100}", maxUnavailable=1) for app in range(0, nodes, 5)]
    return [*build.nodes(nodes, zones=10), *pods, *budgets]


def cpu_seconds(directory: Path, items: list[Json], *commands: str, program: Program = OURS) -> list[float]:
    snapshot = directory / "shape.json"
    snapshot.write_text(json.dumps(build.listing(items)))
    deployments = [item for item in items if item["kind"] == "Deployment"]
    (directory / UPDATE).write_text(
        json.dumps(deployments).replace("example.test/pause", "example.test/next")
    )
    # Each shape has all of its budgets.
    environment = clean_environment(AFFINITY_EXTENDER_NO_BUDGETS="1", **program.environment)
    found = []
    for words in commands:
        arguments = [*program.words, *words.split(), f"--snapshot={snapshot.absolute()}"]
        with subprocess.Popen(arguments, stdout=subprocess.DEVNULL, cwd=directory, env=environment) as child:
            resource.prlimit(child.pid, resource.RLIMIT_CPU, (_MOST_SECONDS, _MOST_SECONDS))
            _, status, usage = os.wait4(child.pid, 0)
            child.returncode = os.waitstatus_to_exitcode(status)
        assert child.returncode in (0, 1) or (program != OURS and child.returncode == -signal.SIGKILL), words
        found.append(usage.ru_utime + usage.ru_stime)
    return found


GROWTH: dict[str, tuple[Shape, str]] = {
    "`repair --preferred`, many small workloads": (crowded, "repair -A --preferred"),
    "`lose --each` zone, many workloads with zone anti-affinity": (zonal, f"what-if lose --each {ZONE}"),
    "a pool's `drain`, a budgeted pod on every node": (
        lambda count: everywhere(count, apart=[term("web")]),
        f"what-if drain -l {POOL}",
    ),
    "`drain --each` host, one large budgeted workload": (everywhere, f"what-if drain --each {HOST}"),
    "`resilience -A`": (mixed, "resilience -A"),
    "`simulate`, every small Deployment updated": (many_small, f"simulate -f {UPDATE}"),
    "the same on nearly full nodes": (nearly_full, f"simulate -f {UPDATE}"),
    "`resilience -A` on nearly full nodes": (nearly_full, "resilience -A"),
    "`drain --each` host on nearly full nodes": (nearly_full, f"what-if drain --each {HOST}"),
    "`resilience -A` where the order of pods always matters": (full_in_threes, "resilience -A"),
    "`lose --each` zone, one zone-spread workload": (one_spread, f"what-if lose --each {ZONE}"),
    "`repair --preferred`, five moves for each node": (pairs_together, "repair -A --preferred"),
    "`replace` of every node": (lambda count: _trios(count, 10, _mixed_rule), "what-if replace"),
}


def measure(directory: Path, rounds: int, shrink: int, commits: Sequence[str]) -> Iterator[tuple[str, Json]]:
    """Each figure comes with the one that it is to be compared with."""
    large = 1000 // shrink
    earlier = {commit: program_at(commit, directory) for commit in commits}
    for title, (shape, words) in GROWTH.items():
        rivals = {str(large // 10): (shape(large // 10), OURS)}
        items = shape(large)
        rivals |= {commit: (items, program) for commit, program in earlier.items()}
        pairs = {name: list[tuple[float, float]]() for name in rivals}
        for _ in range(rounds):
            (ours,) = cpu_seconds(directory, items, words)
            for name, (their_items, program) in rivals.items():
                (theirs,) = cpu_seconds(directory, their_items, words, program=program)
                pairs[name].append((ours, theirs))
        for name, measured in pairs.items():
            yield f"CPU of {title}: {large:,} nodes, against {name}", {"unit": "s", "pairs": measured}
    for size, words in ((30, f"what-if drain -l {POOL}"), (large, f"what-if lose -l {ZONE}=z0")):
        pairs = [cpu_seconds(directory, mixed(size), words, "violations -A") for _ in range(rounds)]
        yield (
            f"CPU of `{words}` with cures, {size:,} nodes, against `violations`",
            {"unit": "s", "pairs": pairs},
        )
    pairs = [cpu_seconds(directory, largest(5 * large), f"what-if drain --each {HOST}", "explain")]
    title = (
        f"CPU of `drain --each` host, {5 * large:,} nodes and {150 * large:,} pods, against only loading them"
    )
    yield title, {"unit": "s", "pairs": pairs}
