"""The benchmark in parts. Each builds its own cluster, and gives what goes into one file."""

import tempfile
from collections.abc import Callable, Iterator, Sequence
from contextlib import ExitStack, contextmanager
from dataclasses import dataclass
from functools import partial
from pathlib import Path

from benchmarks import costly, forecasts, guard, latency, scaling, scenarios
from benchmarks.population import Json, Population
from benchmarks.throughput import SIDES, Contest, InvalidRun
from tests.harness.control_plane import ControlPlane

_WORKLOADS_IN_A_LARGE_PART = 4


@dataclass(frozen=True)
class Plan:
    shrink: int
    rounds: int
    timed: int
    workloads: Sequence[str]
    commits: Sequence[str]
    say: Callable[[str], None]

    @property
    def nodes(self) -> int:
        return 5000 // self.shrink


@contextmanager
def _plane() -> Iterator[ControlPlane]:
    with tempfile.TemporaryDirectory() as directory, ControlPlane(Path(directory)) as plane:
        yield plane


def _contest(plan: Plan, pods: int, sides: Sequence[str], workloads: Sequence[str], turn: int) -> Json:
    """For each workload and side a rate, or why it does not count, and each process's CPU."""
    runs = []
    with _plane() as plane, ExitStack() as stack:
        population = Population(plane)
        # The first pass of `--keep-spread` over the running pods is not what is timed.
        population.grow(plan.nodes, pods, costs="keep-spread" in sides)
        contest = Contest(population, sides, stack)
        for position, workload in enumerate(workloads):
            first = (turn + position) % len(sides)
            for side in (*sides[first:], *sides[:first]):
                run: Json = {
                    "nodes": plan.nodes,
                    "pods": pods,
                    "round": turn,
                    "workload": workload,
                    "side": side,
                }
                try:
                    run |= {"rate": contest.rate(side, workload, plan.timed), "cpu": contest.cpu}
                except InvalidRun as error:
                    run["invalid"] = str(error)
                plan.say(f"  {workload}, {side}: {run.get('invalid') or round(run['rate'])}")
                runs.append(run)
    return {"runs": runs}


def _waiting(plan: Plan) -> Json:
    with _plane() as plane:
        return {"measures": dict(scenarios.measure(plane, plan.rounds))}


def _alone(plan: Plan) -> Json:
    pods = 30 * plan.nodes
    with _plane() as plane:
        population = Population(plane)
        population.grow(plan.nodes, pods // 10)
        smaller = latency.save_snapshot(population, "smaller")
        population.grow(plan.nodes, pods)
        return {"measures": dict(latency.measure(population, smaller, pods // 10, plan.rounds))}


def _costly(plan: Plan) -> Json:
    with _plane() as plane:
        population = Population(plane)
        population.grow(plan.nodes, 30 * plan.nodes)
        largest = latency.save_snapshot(population, "largest")
        plane.__exit__()
        what, slowest = max(costly.search(plane.directory, largest, 8), key=lambda each: each[1])
    return {
        "measures": {
            f"Slowest plain filter beside 8 costly tenants ({what})": {"unit": "s", "figure": slowest}
        }
    }


def _reports(plan: Plan) -> Json:
    with _plane() as plane:
        model = Population(plane).model
        plane.__exit__()
        return {
            "measures": dict(scaling.measure(plane.directory, model, plan.rounds, plan.shrink, plan.commits))
        }


def _forecasts(plan: Plan) -> Json:
    with tempfile.TemporaryDirectory() as directory:
        return {"measures": dict(forecasts.measure(Path(directory), plan.rounds, plan.shrink, plan.commits))}


def _guard(plan: Plan) -> Json:
    nodes = plan.nodes // 5
    found = []
    for size, drained in ((nodes, nodes // 10), (nodes, nodes // 100), (nodes // 10, nodes // 100)):
        with _plane() as plane:
            found.append(guard.figures(plane, size, drained))
    return {"measures": dict(guard.measures(*found))}


def parts(plan: Plan) -> dict[str, Callable[[], Json]]:
    found: dict[str, Callable[[], Json]] = {}
    for turn in range(plan.rounds):
        found[f"small-{turn}"] = partial(
            _contest, plan, plan.nodes, (*SIDES, *plan.commits), plan.workloads, turn
        )
        # A scheduler needs several GiB for 150,000 pods, so only two run at that size.
        for start in range(0, len(plan.workloads), _WORKLOADS_IN_A_LARGE_PART):
            some = plan.workloads[start : start + _WORKLOADS_IN_A_LARGE_PART]
            found[f"large-{turn}-{start}"] = partial(_contest, plan, 30 * plan.nodes, SIDES[:2], some, turn)
    others = {
        "waiting": _waiting,
        "alone": _alone,
        "costly": _costly,
        "reports": _reports,
        "forecasts": _forecasts,
        "guard": _guard,
    }
    return found | {name: partial(measure, plan) for name, measure in others.items()}
