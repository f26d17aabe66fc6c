"""Scores forecasts against what real controllers did, as tests/data/README.md describes the records."""

from collections import Counter

from tests.harness.in_process import action_of, simulated, simulator_of, what_if_of


def _ends_well(scenario):
    """These records show no dip, so a verdict that rests on one cannot be judged by them."""
    lasting = [blocker for blocker in scenario.blockers if blocker.outcome != "outage"]
    comes_back = all(workload.ready_after >= workload.ready_before for workload in scenario.workloads)
    return scenario.finished and comes_back and not lasting


def predict(record):
    """The verdict on the end state, whether it finishes, and the ready pods of the workloads it changes."""
    simulator = simulator_of(record["cluster"]["items"])
    if record["action"] == "update":
        report = simulated(simulator, [record["manifest"]])
        (own,) = report.workloads
        verdict = "unlucky" if own.decided_by_tie else report.verdict
        return verdict, not own.rollout_blocked, {f"{own.kind}/{own.name}": own.ready_after}
    verb, _, deleted = record["action"].partition("-")
    action = action_of(verb, *record["nodes"], **({"deleted": True} if deleted else {}))
    (scenario,) = what_if_of(simulator, action).verdicts().scenarios
    verdict = "ok" if _ends_well(scenario) else "not ok"
    if verdict == "not ok" and (scenario.decided_by_tie or scenario.decided_by_timing):
        verdict = "unlucky"
    ready = {workload.workload: workload.ready_after for workload in scenario.workloads}
    return "unknown" if scenario.unknown else verdict, scenario.finished, ready


def broke(record):
    """In any one of its plays."""
    before = record["readyBefore"]
    if record["action"] == "update":  # The manifest may ask for fewer.
        own = f"{record['manifest']['kind']}/{record['manifest']['metadata']['name']}"
        before = {name: count for name, count in before.items() if name != own}
    return any(
        run["finished"] is False
        or any(run["readyAfter"].get(name, 0) < count for name, count in before.items())
        for run in record["runs"]
    )


def grade(record, predict=predict):
    """right, wrong, unknown, false alarm, false ok, or lucky: a failure that needs bad luck did not come.

    Only what all the plays agree on is compared.
    """
    verdict, finished, ready = predict(record)
    if verdict == "ok" and broke(record):
        return "false ok"
    if verdict == "unknown":
        return "unknown"
    if verdict == "not ok" and not broke(record):
        return "false alarm"
    if verdict == "unlucky" and not broke(record):
        return "lucky"
    runs = record["runs"]
    if {run["finished"] for run in runs} == {not finished}:
        return "wrong"
    for name in ready if record["action"] == "update" else record["readyBefore"]:
        real = {run["readyAfter"].get(name, 0) for run in runs}
        if len(real) == 1 and real != {ready.get(name, record["readyBefore"].get(name))}:
            return "wrong"
    return "right"


def score(records, predict=predict):
    grades = {record["name"]: grade(record, predict) for record in records}
    print(dict(Counter(grades.values())), {name: grade for name, grade in grades.items() if grade != "right"})
    return Counter(grades.values())
