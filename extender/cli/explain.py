"""The explain command. It only reads."""

from msgspec.structs import replace

from extender.cache.cluster import Cache
from extender.cli import tables
from extender.cli.loading import load, load_for_forecast, require_namespace
from extender.cli.options import ReportOptions
from extender.cli.output import show
from extender.cli.progress import progress
from extender.inputs import snapshot
from extender.model.errors import ApiError, InputError
from extender.model.kinds import FOR_FORECASTS
from extender.model.objects import Pod
from extender.model.selectors import EVERYTHING, Selector
from extender.model.storage import CLAIM
from extender.model.words import some
from extender.model.workloads import workload_of
from extender.operations.listing import Forbidden, listed
from extender.reports.explain import Explanation, explain
from extender.reports.pending import by_message, pending
from extender.reports.shapes import PodRef
from extender.reports.unmade import shortfalls
from extender.simulator.apiserver import admission

_KINDS = {
    name: kind
    for kind, short in {
        "Deployment": "deploy",
        "StatefulSet": "sts",
        "DaemonSet": "ds",
        "ReplicaSet": "rs",
        "ReplicationController": "rc",
        "Job": "job",
        "CronJob": "cj",
        "Rollout": "ro",
    }.items()
    for name in (short, kind.lower(), f"{kind.lower()}s")
}


def _belongs(pod: Pod, kind: str, name: str) -> bool:
    if kind == "CronJob":
        return pod.controller.rpartition("-")[0] == f"Job/{name}"
    return f"{kind}/{name}" in (pod.controller, workload_of(pod))


def _named_pod(cache: Cache, options: ReportOptions, given: str) -> Pod:
    """For a workload, a pod that is pending if it has one."""
    prefix, _, name = given.rpartition("/")
    namespace = options.default_namespace() if prefix in ("", "pod", "pods", "po") else prefix
    if pod := cache.find(namespace, name):
        return pod
    if kind := _KINDS.get(prefix.partition(".")[0].lower()):
        namespace = options.default_namespace()
        pods = [
            replica
            for replica in cache.known(cache.labels.by_namespace.get(namespace, ()))
            if _belongs(replica, kind, name)
        ]
        if not pods:
            raise InputError(f'{kind} "{name}" has no unfinished pod in namespace "{namespace}"')
        return min(
            pods, key=lambda replica: (bool(replica.deletion_timestamp), bool(replica.node), replica.name)
        )
    elsewhere = sorted(other for other in cache.labels.by_namespace if cache.find(other, name))
    hint = f"; there is one in {some(elsewhere)} (use -n)" if elsewhere else ""
    raise InputError(f'pod "{name}" not found in namespace "{namespace}", or it has finished{hint}')


def _from_manifest(options: ReportOptions, name: str | None) -> Explanation:
    cache, manifests = load_for_forecast(options, needs_workloads=True)
    chosen = [
        candidate
        for candidate in manifests.workloads
        if name is None or name.rpartition("/")[2] == candidate.name
    ]
    if len(chosen) != 1:
        raise InputError(
            f"name one workload to explain: {some((candidate.name for candidate in manifests.workloads), 10)}"
        )
    workload = replace(chosen[0], revision="simulated-new")
    simulator = options.simulator(cache)
    ordinal = workload.first_ordinal
    while workload.claims and cache.find(workload.namespace, f"{workload.name}-{ordinal}"):
        ordinal += 1  # One more replica has claims of its own.
    pod_name = workload.name if workload.kind == "Pod" else f"{workload.name}-{ordinal}"
    blueprint = simulator.templates.blueprint(workload, pod_name)
    if blueprint is None:
        raise InputError(f"{workload.file}: {workload.kind} {workload.name}: spec.template: missing")
    for claim in workload.claims:
        claim_name = f"{claim.name}-{pod_name}"
        key = workload.namespace, claim_name
        if cache.objects.claim(*key) is None:
            simulator.cluster.put_object(CLAIM, key, replace(claim, name=claim_name))
    report = explain(cache, blueprint.pod, simulator.options, options.access)
    report.hints += workload.hints
    if refusal := blueprint.refusal or admission.refusal(simulator.cluster, blueprint.pod):
        report.holdup = f"One more such pod would not be made: {refusal}."
        report.hints.insert(0, report.holdup)
    return report


def _never_made(cache: Cache, options: ReportOptions, given: str) -> Explanation | None:
    """For a workload that is short of replicas, and has no pending pod to show for it."""
    prefix, _, name = given.rpartition("/")
    if (kind := _KINDS.get(prefix.partition(".")[0].lower())) is None:
        return None
    namespace = options.default_namespace()
    if any(pod.namespace == namespace and _belongs(pod, kind, name) for pod in cache.on_node("")):
        return None
    for shortfall, pod in shortfalls(options.simulator(cache), namespace):
        if pod and (shortfall.workload == f"{kind}/{name}" or _belongs(pod, kind, name)):
            report = explain(cache, pod, options.for_simulator(), options.access)
            report.holdup = f"{shortfall}."
            report.hints.insert(0, report.holdup)
            return report
    return None


def _own_namespace(options: ReportOptions, name: str | None, refusal: Forbidden) -> Cache:
    """For someone who may read nothing else."""
    prefix = (name or "").rpartition("/")[0]
    is_kind = prefix in ("", "pod", "pods", "po") or prefix.partition(".")[0].lower() in _KINDS
    try:
        snapshot.fill(
            cache := Cache(),
            listed(options.connect(), "pods", options.default_namespace() if is_kind else prefix),
            options.reader,
        )
    except ApiError:
        raise refusal from None
    return cache


def run(options: ReportOptions, name: str | None, selector: Selector | None, all_namespaces: bool) -> int:
    if options.filename:
        show(_from_manifest(options, name), options.output, tables.explanation)
        return 0
    gaps = []
    try:
        cache = load(options, FOR_FORECASTS, warns_of_refusals=not name)  # One pod's verdicts need none.
    except Forbidden as refusal:
        if all_namespaces:
            raise
        cache = _own_namespace(options, name, refusal)
        gaps = [f"No node is judged: that needs {refusal.missing}."]
    if name and not gaps and (report := _never_made(cache, options, name)):
        show(report, options.output, tables.explanation)
        return 0
    if name:
        pod = _named_pod(cache, options, name)
        with progress("Judging every node"):
            limited = Explanation(PodRef.of(pod), [], [], " ".join(gaps), pod.message, not_judged=gaps)
            report = limited if gaps else explain(cache, pod, options.for_simulator(), options.access)
        show(report, options.output, tables.explanation)
        return 0
    namespace = None if all_namespaces else options.default_namespace()
    if namespace and not gaps:
        require_namespace(cache, options.namespace)
    pods = [
        pod
        for pod in cache.on_node("")
        if namespace in (None, pod.namespace) and (selector or EVERYTHING).matches(pod.labels)
    ]
    with progress(f"Judging {len(pods):,} pending pods"):
        causes = by_message(pods, gaps) if gaps else pending(cache, pods)
    for shortfall, model in shortfalls(options.simulator(cache), namespace):
        if selector is None or (model and selector.matches(model.labels)):
            causes.never_made.append(shortfall)
    show(causes, options.output, lambda found, wide: tables.pending(found, namespace, wide))
    return 0
