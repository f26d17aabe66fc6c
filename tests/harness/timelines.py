"""Scores forecasts against plays in real time, as tests/data/README.md describes the records."""

from collections import defaultdict
from itertools import pairwise
from statistics import median
from typing import NamedTuple

from tests.harness.in_process import action_of, simulated, simulator_of, what_if_of


class Prediction(NamedTuple):
    verdict: str
    finished: bool
    seconds: int
    lowest: dict
    seconds_down: dict


def predict(record):
    simulator = simulator_of(record["cluster"]["items"], node_startup=record["nodeStartupSeconds"])
    if record["action"] == "update":
        report = simulated(simulator, [record["manifest"]])
        (own,) = report.workloads
        name = f"{own.kind}/{own.name}"
        return Prediction(
            report.verdict,
            not own.rollout_blocked,
            own.seconds,
            {name: own.ready_lowest},
            {name: own.seconds_down},
        )
    setting = "timeout" if record["action"] == "drain" else "drain_timeout"
    action = action_of(record["action"], *record["nodes"], **{setting: record["drainTimeoutSeconds"]})
    (scenario,) = what_if_of(simulator, action).verdicts().scenarios
    lowest = record["readyBefore"] | {item.workload: item.ready_lowest for item in scenario.workloads}
    down = dict.fromkeys(lowest, 0) | {item.workload: item.seconds_down for item in scenario.workloads}
    return Prediction(scenario.verdict, scenario.finished, scenario.seconds, lowest, down)


def _minimum(record, name):
    """Worked out from the record alone, as the manual defines it."""
    items = record["cluster"]["items"]
    kind, _, own_name = name.partition("/")
    (workload,) = (item for item in items if (item["kind"], item["metadata"]["name"]) == (kind, own_name))
    labels = workload["spec"]["template"]["metadata"]["labels"].items()
    replicas = workload["spec"]["replicas"]
    budgets = [item["spec"]["selector"] for item in items if item["kind"] == "PodDisruptionBudget"]
    if (
        kind == "StatefulSet"
        and replicas >= 3
        and any(own.get("matchLabels", {}).items() <= labels for own in budgets)
    ):
        return replicas // 2 + 1
    selectors = [item["spec"].get("selector") for item in items if item["kind"] == "Service"]
    return int(replicas > 1 or any(selector and selector.items() <= labels for selector in selectors))


def lowest_of(curve):
    return min(ready for _, ready in curve)


def seconds_below(curve, level):
    """None if it ends below."""
    if curve[-1][1] < level:
        return None
    return sum(then - now for (now, ready), (then, _) in pairwise(curve) if ready < level)


def _broke(record, run):
    if not run["finished"]:
        return True
    for name, before in record["readyBefore"].items():
        curve = run["ready"][name]
        if record["action"] == "update" and name.endswith(f"/{record['manifest']['metadata']['name']}"):
            continue  # Its dip is its own strategy's choice.
        if curve[-1][1] < before or lowest_of(curve) < min(before, _minimum(record, name)):
            return True
    return False


def _is_close(predicted, real):
    return predicted is not None and abs(predicted - real) <= 10 + real / 5


def _checks(record, prediction):
    runs = record["runs"]
    if any(_broke(record, run) for run in runs):
        yield "no false ok", prediction.verdict != "ok"
    else:
        yield "no false alarm", prediction.verdict == "ok"
    if prediction.finished and all(run["finished"] for run in runs):
        yield "seconds", _is_close(prediction.seconds, median(run["seconds"] for run in runs))
    for name in prediction.lowest.keys() & record["readyBefore"].keys():
        lowest = {lowest_of(run["ready"][name]) for run in runs}
        yield "lowest not above", prediction.lowest[name] <= min(lowest)
        if len(lowest) == 1:
            yield "lowest exact", {prediction.lowest[name]} == lowest
        level = min(max(_minimum(record, name), 1), record["readyBefore"][name])
        down = [seconds_below(run["ready"][name], level) for run in runs]
        if None not in down and (any(down) or prediction.seconds_down[name] != 0):
            yield "seconds down", _is_close(prediction.seconds_down[name], median(down))


def score(records, predict=predict):
    """For each measure, the share of its checks that pass."""
    checks = defaultdict(list)
    for record in records:
        for measure, passes in _checks(record, predict(record)):
            checks[measure].append((record["name"], passes))
    for measure, results in checks.items():
        missed = [name for name, passes in results if not passes]
        print(f"{measure}: {len(results) - len(missed)} of {len(results)}. Missed: {' '.join(missed)}")
    return {
        measure: sum(passes for _, passes in results) / len(results) for measure, results in checks.items()
    }
