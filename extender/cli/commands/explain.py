"""The explain command. It only reads."""

from extender.cache.cluster import Cache
from extender.cli.setup.loading import load, load_for_forecast
from extender.cli.setup.options import ReportOptions
from extender.cli.text import tables
from extender.cli.text.output import show
from extender.cli.text.progress import progress
from extender.inputs import snapshot
from extender.model.errors import ApiError
from extender.model.kinds import FOR_FORECASTS
from extender.operations.listing import Forbidden, listed
from extender.reports.pods.explain import Explanation, explain
from extender.reports.pods.future_pods import explain_never_made, explain_one_more
from extender.reports.pods.pending import by_message, pending
from extender.reports.pods.unmade import shortfalls
from extender.reports.shapes import PodRef
from extender.reports.subjects import Subject, choosing, require_namespace


def _load(
    options: ReportOptions, namespace: str | None, *, warns_of_refusals: bool
) -> tuple[Cache, list[str]]:
    """With what cannot be judged. Someone who may read nothing else gets the pods of the one namespace."""
    try:
        return load(options, FOR_FORECASTS, warns_of_refusals=warns_of_refusals), []
    except Forbidden as refusal:
        if namespace is None:
            raise
        cache = Cache()
        try:
            snapshot.fill(cache, listed(options.connect(), "pods", namespace), options.reader)
        except ApiError:
            raise refusal from None
        return cache, [f"No node is judged: that needs {refusal.missing}."]


def _explain_one(options: ReportOptions, name: str) -> Explanation:
    subject = Subject.of(name, options.default_namespace())
    cache, not_judged = _load(options, subject.namespace, warns_of_refusals=False)
    if not_judged:
        pod = subject.pod_in(cache)
        return Explanation(PodRef.of(pod), [], [], " ".join(not_judged), pod.message, not_judged=not_judged)
    with progress("Judging every node"):
        report = None
        if subject.kind:
            report = explain_never_made(options.simulator(cache), subject, options.access)
        return report or explain(cache, subject.pod_in(cache), options.for_simulator(), options.access)


def _explain_pending(options: ReportOptions) -> None:
    namespace = options.chosen_namespace()
    selector = options.selector
    cache, not_judged = _load(options, namespace, warns_of_refusals=True)
    if namespace and not not_judged:
        require_namespace(cache, options.namespace)
    pods = list(filter(choosing(namespace, selector), cache.on_node("")))
    with progress(f"Judging {len(pods):,} pending pods"):
        causes = by_message(pods, not_judged) if not_judged else pending(cache, pods)
    for shortfall, example in shortfalls(options.simulator(cache), namespace):
        if selector is None or (example and selector.matches(example.labels)):
            causes.never_made.append(shortfall)
    show(causes, options.output, lambda found, wide: tables.pending(found, namespace, wide))


def run(options: ReportOptions, name: str | None) -> int:
    if options.filename:
        cache, manifests = load_for_forecast(options, needs_workloads=True)
        report = explain_one_more(options.simulator(cache), manifests.workloads, name, options.access)
        show(report, options.output, tables.explanation)
    elif name:
        show(_explain_one(options, name), options.output, tables.explanation)
    else:
        _explain_pending(options)
    return 0
