"""Scores forecasts against what real controllers did, as tests/data/README.md describes the records."""

from collections import Counter

from extender.simulator.question import Question

from extender.inputs.manifests import read_manifests
from extender.reports.simulate import simulate
from extender.reports.what_if import what_if
from tests.harness.in_process import READER, as_items, simulator_of


def predict(record):
    """The verdict, whether it finishes, and the ready pods of each workload that it changes."""
    simulator = simulator_of(record["cluster"]["items"])
    if record["action"] == "update":
        report = simulate(simulator, read_manifests(as_items([record["manifest"]]), "default", READER))
        (own,) = report.workloads
        return report.verdict, not own.rollout_blocked, {f"{own.kind}/{own.name}": own.ready_after}
    action, _, deleted = record["action"].partition("-")
    question = Question(action, deleted=bool(deleted))
    (scenario,) = what_if(simulator, question, {"": record["nodes"]}).scenarios
    return (
        scenario.verdict,
        scenario.finished,
        {each.workload: each.ready_after for each in scenario.workloads},
    )


def is_false_ok(record, verdict):
    """Any one play that broke makes an ok false."""
    before = record["readyBefore"]
    if record["action"] == "update":  # The manifest may ask for fewer.
        own = f"{record['manifest']['kind']}/{record['manifest']['metadata']['name']}"
        before = {name: count for name, count in before.items() if name != own}
    return verdict == "ok" and any(
        run["finished"] is False
        or any(run["readyAfter"].get(name, 0) < count for name, count in before.items())
        for run in record["runs"]
    )


def grade(record):
    """right, wrong, unknown or false ok. Only what all the plays agree on is compared."""
    verdict, finished, ready = predict(record)
    if is_false_ok(record, verdict):
        return "false ok"
    if verdict == "unknown":
        return "unknown"
    runs = record["runs"]
    if {run["finished"] for run in runs} == {not finished}:
        return "wrong"
    for name in ready if record["action"] == "update" else record["readyBefore"]:
        real = {run["readyAfter"].get(name, 0) for run in runs}
        if len(real) == 1 and real != {ready.get(name, record["readyBefore"].get(name))}:
            return "wrong"
    return "right"


def score(records):
    grades = {record["name"]: grade(record) for record in records}
    print(dict(Counter(grades.values())), {name: each for name, each in grades.items() if each != "right"})
    return Counter(grades.values())
