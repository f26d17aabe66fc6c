"""A forecast in words. The terminal, the Markdown and the page all show these."""

from collections import Counter
from collections.abc import Collection, Iterable, Iterator

from extender.model.durations import duration_in_words
from extender.model.objects import HOSTNAME
from extender.model.words import counted, some
from extender.reports.cures.advisor import Cure
from extender.reports.forecasts.resilience import FAILING, Failure, Resilience, WorkloadResilience
from extender.reports.forecasts.what_if_shapes import Blocker, ScenarioReport, WorkloadOutcome

_BY_LUCK = "Ties and races decide this: with luck it goes better, and the case shown is an unlucky one."
_ON_A_SAMPLE = (
    "Too many pods compete to try every order, so this ok rests on a sample, with the bad orders first."
)
_STATES = {
    "returns": "returns",
    "outage": "has an outage",
    "overloaded": "is overloaded",
    "stalled": "does not roll out",
}


def down_for(seconds: int | None) -> str:
    if seconds is None:
        return "for good"
    return f"for {duration_in_words(seconds)}" if seconds else "-"


def budgets_of(workload: WorkloadOutcome) -> str:
    if len(workload.budgets) > 1:
        return ", ".join(f"{budget.name}: {budget.wants}" for budget in workload.budgets)
    return "-" if workload.budget is None else str(workload.budget)


def window_of(action: str, scenario: ScenarioReport) -> str:
    about = f"about {duration_in_words(scenario.seconds)}"
    if scenario.stuck_at and action == "replace":
        done = sum(len(step.nodes) for step in scenario.steps if step.state == "replaced")
        return f"It sticks at {scenario.stuck_at}, after {done} of {counted(len(scenario.nodes), 'node')}"
    if not scenario.finished:
        return "It does not finish"
    if action == "lose" and any(pod.outcome in ("stranded", "lost") for pod in scenario.pods):
        return "It does not recover by itself"
    return f"It settles in {about}" if action == "lose" else f"It takes {about}"


def facts_of(action: str, scenario: ScenarioReport) -> str:
    """What follows the verdict."""
    words = {"moves": "moved", "returns": "back on a drained node"}
    outcomes = Counter(words.get(pod.outcome, pod.outcome) for pod in scenario.pods)
    facts = [f"{count} {outcome}" for outcome, count in outcomes.items()] or ["no pods to move"]
    if scenario.nodes_added:
        facts.append(f"{counted(scenario.nodes_added, 'node')} added")
    return f"({', '.join(facts)}). {window_of(action, scenario)}."


def remarks_of(scenario: ScenarioReport) -> Iterator[str]:
    if scenario.provider:
        yield f"Played with the provider {scenario.provider}."
    if scenario.guarded:
        yield "Played with the guard."
    if scenario.decided_by_timing:
        yield f"Timing decides this: it fails when {scenario.timing}."
    if scenario.decided_by_tie:
        yield _BY_LUCK
    if scenario.rests_on_sample:
        yield _ON_A_SAMPLE


def _once_past(blocker: Blocker) -> str:
    return f"Once {blocker.after} is past, " if blocker.after else ""


def blocker_in_words(blocker: Blocker) -> str:
    subject = blocker.full_name
    state = _STATES.get(blocker.outcome, f"is {blocker.outcome}")
    is_about_pods = blocker.outcome not in ("outage", "overloaded")
    if is_about_pods and len(blocker.pods) == 1:
        subject = f"{blocker.namespace}/{blocker.pods[0]}"
    elif is_about_pods and blocker.pods:
        subject = f"{len(blocker.pods)} pods of {subject} ({some(blocker.pods, 2)})"
        state = "return" if blocker.outcome == "returns" else f"are {blocker.outcome}"
    return f"{_once_past(blocker)}{subject} {state}: {blocker.cause}"


def causes_of(blockers: Iterable[Blocker], in_table: Collection[WorkloadOutcome]) -> Iterator[str]:
    """Workloads with the same cause share a line. An outage whose row says it all gets none."""
    at_zero = {each.key for each in in_table if not each.ready_lowest}
    alike: dict[tuple[object, ...], list[Blocker]] = {}
    for blocker in blockers:
        is_told = blocker.outcome == "outage" and blocker.key in at_zero
        if blocker.after or not is_told:
            alike.setdefault((blocker.outcome, blocker.cause, blocker.after), []).append(blocker)
    for first, *others in alike.values():
        if not others or first.outcome not in ("stranded", "blocked", "lost"):
            yield from map(blocker_in_words, (first, *others))
            continue
        pods = sum(len(blocker.pods) for blocker in (first, *others))
        workloads = some(blocker.full_name for blocker in (first, *others))
        yield f"{_once_past(first)}{pods} pods of {workloads} are {first.outcome}: {first.cause}"


def notes_of(scenario: ScenarioReport, most: int) -> list[str]:
    by_note: dict[str, list[str]] = {}
    for workload in scenario.workloads:
        for note in workload.notes:
            by_note.setdefault(note, []).append(workload.workload)
    return [f"{some(names, most)}: {note}" for note, names in by_note.items()]


def lost_spread_of(workloads: Iterable[WorkloadOutcome]) -> list[str]:
    return [f"{each.workload} loses its spread: {lost}" for each in workloads for lost in each.spread_lost]


def domain_name(failure: Failure) -> str:
    kind = "node" if failure.key == HOSTNAME else failure.key.rpartition("/")[2]
    return f"{kind} {failure.domain}"


def resilience_headline(report: Resilience, namespace: str | None = None) -> Iterator[str]:
    verdicts = Counter(workload.verdict for workload in report.workloads if not workload.only_moves)
    where = f" in namespace {namespace}" if namespace else ""
    others = f", {verdicts['overloaded']} would be overloaded" if verdicts["overloaded"] else ""
    if verdicts["unknown"]:
        others += f", and {verdicts['unknown']} unknown"
    workloads = counted(verdicts.total(), "workload")
    yield f"{verdicts['down']} of {workloads}{where} would go down with one failure{others}."
    if report.rests_on_sample:
        yield "Too many pods compete to try every order, so whether they recover rests on a sample."


def recovery_of(failures: list[Failure]) -> str:
    answers = {failure.recovers for failure in failures}
    if False in answers:
        return "no"
    if None in answers:
        return "unknown"
    seconds = max((failure.seconds_down or 0 for failure in failures), default=0)
    return f"in {duration_in_words(seconds)}" if seconds else "yes"


def singles_of(report: Resilience, most: int) -> str:
    def named(workload: WorkloadResilience) -> str:
        seconds = max((failure.seconds_down or 0 for failure in workload.failures), default=0)
        name = workload.full_name
        return f"{name} ({duration_in_words(seconds)})" if seconds else name

    names = some((named(workload) for workload in report.workloads if workload.only_moves), most)
    return f"With one replica, and so away whenever its node is: {names}" if names else ""


def worst_reason(workload: WorkloadResilience) -> str:
    worst = next((failure for failure in workload.failures if failure.reason), None)
    if worst is None or not (workload.verdict in FAILING or worst.verdict == "dip"):
        return ""
    return f"{workload.full_name}, with the loss of {domain_name(worst)}: {worst.reason}"


def cures_of(workload: WorkloadResilience) -> tuple[list[Cure], list[str]]:
    """Its remedies, and why it has none."""
    remedies = {cure.text: cure for failure in workload.failures for cure in failure.remedies}
    return list(remedies.values()), [f"{workload.workload}: {workload.no_cure}"] if workload.no_cure else []
