"""`make bench`. docs/performance.md describes the method."""

import json
import os
import platform
import re
import sys
import tempfile
import time
from collections.abc import Iterable
from contextlib import ExitStack
from pathlib import Path

import click

from benchmarks import costly, latency, report, scaling, scenarios
from benchmarks.population import Json, Population
from benchmarks.throughput import SIDES, Contest, InvalidRun
from benchmarks.workloads import TITLES
from tests.harness import tools
from tests.harness.control_plane import ControlPlane

# A scheduler needs several GiB for 150,000 pods, so only two run at that size.
FULL_SIZES = ((5_000, 5_000, SIDES), (5_000, 150_000, ("plugin", "extender")))
QUICK_SIZES = ((500, 5_000, SIDES),)
_STARTED = time.monotonic()


def progress(text: str) -> None:
    minutes, seconds = divmod(int(time.monotonic() - _STARTED), 60)
    print(f"[{minutes:02}:{seconds:02}] {text}", file=sys.stderr, flush=True)


def compete(
    population: Population, sides: tuple[str, ...], workloads: tuple[str, ...], rounds: int, count: int
) -> Json:
    """By workload and side, a rate for each round, or why it does not count. And each run's CPU."""
    cpu: Json = {side: [] for side in sides}
    rates: Json = {workload: {side: [] for side in sides} for workload in workloads}
    with ExitStack() as stack:
        contest = Contest(population, sides, stack)
        for turn in range(rounds):
            first = turn % len(sides)
            for workload, by_side in rates.items():
                for side in sides[first:] + sides[:first]:
                    try:
                        by_side[side].append(round(contest.rate(side, workload, count), 1))
                        cpu[side].append(contest.cpu)
                    except InvalidRun as error:
                        by_side[side].append(str(error))
                latest = ", ".join(f"{side} {by_side[side][-1]}" for side in sides)
                progress(f"  round {turn + 1}/{rounds}, {workload}: {latest}")
    return {"rates": rates, "cpu": cpu}


def machine() -> str:
    model = re.search(r"model name\s*: (.*)", Path("/proc/cpuinfo").read_text())
    memory = os.sysconf("SC_PHYS_PAGES") * os.sysconf("SC_PAGE_SIZE") / 2**30
    return f"{os.cpu_count()} cores ({model[1] if model else platform.machine()}), {memory:.0f} GiB"


@click.command()
@click.option("--quick", is_flag=True, help="500 nodes, one round: a few minutes.")
@click.option("--rounds", type=click.IntRange(1), help="Default: 3, or 1 with --quick.")
@click.option("--pods", type=click.IntRange(20), default=600, show_default=True, help="Timed in each run.")
@click.option("--workload", "workloads", type=click.Choice(list(TITLES)), multiple=True, help="Default: all.")
@click.option("--out", type=click.Path(path_type=Path), default="benchmarks/results", show_default=True)
def main(quick: bool, rounds: int | None, pods: int, workloads: tuple[str, ...], out: Path) -> None:
    """Compare the extender with kube-scheduler's built-in plugin. The full run needs about 20 GiB."""
    rounds, sizes = rounds or (1 if quick else 3), QUICK_SIZES if quick else FULL_SIZES
    tenth = sizes[-1][1] // 10
    results: Json = {"machine": machine(), "python": platform.python_version(), "timed": pods, "sizes": []}
    out.mkdir(parents=True, exist_ok=True)

    def save() -> None:
        """A run that is cut short leaves what it has measured."""
        (out / "results.json").write_text(json.dumps(results, indent=1))

    def keep(figures: Iterable[tuple[str, object]]) -> None:
        for name, value in figures:
            results[name] = value
            progress(f"  {name}: {value}")
            save()

    with tempfile.TemporaryDirectory() as directory, ControlPlane(Path(directory)) as plane:
        progress("Volumes and preemption")
        keep(scenarios.measure(plane, rounds))
        population = Population(plane)
        results |= {
            "kubernetes": plane.client.call("GET", "/version")["gitVersion"],
            "podBytes": population.pod_bytes,
        }
        for nodes, running, sides in sizes:
            progress(f"Building {nodes:,} nodes and {running:,} pods")
            if running == sizes[-1][1]:
                population.grow(nodes, tenth)
                smaller = latency.save_snapshot(population, "smaller")
            population.grow(nodes, running)
            rates = compete(population, sides, workloads or tuple(TITLES), rounds, pods)
            results["sizes"].append({"nodes": nodes, "pods": running} | rates)
            save()
        progress("Measuring the extender on its own")
        keep(latency.measure(population, smaller, tenth, rounds))
        largest = latency.save_snapshot(population, "largest")
        plane.__exit__()
        progress("Searching for costly pods")
        keep([("costly", list(costly.search(plane.directory, largest, 3 if quick else 8)))])
        progress("Measuring the reports")
        keep(scaling.measure(plane.directory, population.model, rounds, shrink=10 if quick else 1))
    (out / "throughput.svg").write_text(report.chart(results))
    print(report.tables(results))
    if invalid := report.invalid_runs(results):
        raise click.ClickException("some runs do not count: " + "; ".join(invalid))


if __name__ == "__main__":
    try:
        main()
    except tools.Unavailable as error:
        sys.exit(str(error))
