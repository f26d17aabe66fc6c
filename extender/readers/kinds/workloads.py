"""Reads workloads and their autoscalers. The same code reads a cluster's objects and a manifest's."""

from itertools import pairwise
from typing import Annotated, Any, Literal

import msgspec
from msgspec import Meta, Raw, field
from msgspec.structs import replace

from extender.model.errors import field_error
from extender.model.guard import OPT_OUT, opts_out
from extender.model.objects import MIN_READY
from extender.model.quantities import share_of
from extender.model.workloads import DEPLOYMENT_STRATEGY, Hook, JobPolicy, PodAutoscaler, Strategy, Workload
from extender.readers.parts.decoding import Wire, convert, decode_any, whole_number
from extender.readers.parts.metadata import Metadata, document_of
from extender.readers.parts.selectors import LabelSelector, read_selector
from extender.readers.storage import claim_of

DIGEST = "affinity-extender/template-digest"
REVISION = "deployment.kubernetes.io/revision"
MAX_REPLICAS = 150_000
_Count = Annotated[int, Meta(ge=0, le=MAX_REPLICAS)]
_Natural = Annotated[int, Meta(ge=0)]
_PATCHED_KINDS = ("Deployment", "StatefulSet", "DaemonSet")
_NO_JOB = JobPolicy()
_KILLED = (137, 143)  # The exit codes of a container that SIGKILL or SIGTERM ends.
_ARGO_HOOKS = {"PreSync": ("pre-install", "pre-upgrade"), "PostSync": ("post-install", "post-upgrade")}


class _Template(Wire):
    spec: dict[str, Any]
    metadata: Metadata | None = None


class _Step(Wire):
    set_weight: int | None = None


class _Rolling(Wire):
    max_surge: _Count | str | None = None
    max_unavailable: _Count | str | None = None
    partition: _Count | None = None
    steps: list[_Step] | None = None
    traffic_routing: Any = None
    dynamic_stable_scale: bool | None = None


class _Strategy(Wire):
    type: str | None = None
    rolling_update: _Rolling | None = None
    blue_green: _Rolling | None = None
    canary: _Rolling | None = None


class _Ordinals(Wire):
    start: _Natural = 0


class _Condition(Wire):
    type: str = ""
    status: Any = "True"
    message: str | None = None


class _ExitCodes(Wire):
    operator: str = "In"
    values: list[Any] | None = None


class _FailureRule(Wire):
    action: Literal["Count", "Ignore", "FailJob", "FailIndex"] = "Count"
    on_pod_conditions: list[_Condition] | None = None
    on_exit_codes: _ExitCodes | None = None


class _FailurePolicy(Wire):
    rules: list[_FailureRule] | None = None


class _Target(Wire):
    kind: str = ""
    name: str = ""


class _Spec(Wire):
    template: _Template | None = None
    selector: dict[str, Any] | None = None
    replicas: _Count | None = None
    paused: bool | None = None
    min_ready_seconds: _Natural | None = None
    strategy: _Strategy | None = None
    update_strategy: _Strategy | None = None
    ordinals: _Ordinals | None = None
    pod_management_policy: Literal["OrderedReady", "Parallel"] | None = None
    volume_claim_templates: list[Any] | None = None
    parallelism: _Count | None = None
    completions: _Natural | None = None
    suspend: bool | None = None
    backoff_limit: _Natural | None = None
    backoff_limit_per_index: _Natural | None = None
    pod_failure_policy: _FailurePolicy | None = None
    pod_replacement_policy: Literal["Failed", "TerminatingOrFailed"] | None = None
    scale_target_ref: _Target = field(default_factory=_Target)
    min_replicas: int | None = None
    max_replicas: int = 1


class _Status(Wire):
    update_revision: str = ""
    succeeded: int = 0
    failed: int = 0
    observed_generation: int | None = None
    replicas: int | None = None
    active: int | None = None
    current_number_scheduled: int | None = None
    conditions: list[_Condition] | None = None


class _Object(Wire):
    metadata: Metadata = field(default_factory=Metadata)
    status: _Status | None = None


class _Untyped(_Object):
    """The spec of a Pod or a CronJob has another shape."""

    spec: dict[str, Any] | None = None


class WireWorkload(_Object):
    spec: _Spec | None = None


def _with_counts(default: Strategy, given: _Rolling, path: str) -> Strategy:
    surge = default.surge if given.max_surge is None else given.max_surge
    unavailable = default.unavailable if given.max_unavailable is None else given.max_unavailable
    share_of(surge, 1, f"{path}.maxSurge")
    share_of(unavailable, 1, f"{path}.maxUnavailable")
    return Strategy(
        surge=surge,
        unavailable=unavailable,
        partition=given.partition or 0,
        states_unavailable=given.max_unavailable is not None,
    )


def _argo_strategy(strategy: _Strategy) -> Strategy:
    canary = strategy.canary or _Rolling()
    if strategy.blue_green or (canary.traffic_routing is not None and not canary.dynamic_stable_scale):
        return Strategy(surge="100%", unavailable=0, all_at_once=True)
    if canary.traffic_routing is None:
        return _with_counts(DEPLOYMENT_STRATEGY, canary, "spec.strategy.canary")
    weights = [0, *(step.set_weight for step in canary.steps or () if step.set_weight is not None), 100]
    largest_step = max(after - before for before, after in pairwise(weights))
    return Strategy(surge=f"{min(100, largest_step)}%", unavailable=0)


def _strategy(kind: str, spec: _Spec) -> Strategy:
    if kind == "Rollout":
        return _argo_strategy(spec.strategy or _Strategy())
    if kind == "Deployment":
        return _update_strategy(spec.strategy or _Strategy(), DEPLOYMENT_STRATEGY, "spec.strategy")
    return _update_strategy(spec.update_strategy or _Strategy(), Strategy(), "spec.updateStrategy")


def _update_strategy(given: _Strategy, default: Strategy, path: str) -> Strategy:
    if given.type in ("Recreate", "OnDelete"):
        return Strategy(given.type)
    if given.type not in (None, "RollingUpdate"):
        raise field_error(f"{path}.type", f"unknown strategy {given.type}")
    return _with_counts(default, given.rolling_update or _Rolling(), f"{path}.rollingUpdate")


def _matches(rule: _FailureRule, exit_code: int) -> bool:
    """For a pod that a disruption ended with this exit code."""
    if rule.on_exit_codes:
        is_listed = exit_code in map(whole_number, rule.on_exit_codes.values or ())
        return is_listed == (rule.on_exit_codes.operator == "In")
    conditions = rule.on_pod_conditions or ()
    return any(wanted.type == "DisruptionTarget" and str(wanted.status) == "True" for wanted in conditions)


def _action_for(rules: list[_FailureRule], exit_code: int) -> str:
    """The first rule that matches decides.

    Nothing if a container's own exit code could fail the Job first.
    """
    may_fail = False
    for rule in rules:
        if _matches(rule, exit_code):
            return "" if may_fail and not rule.action.startswith("Fail") else rule.action
        if rule.on_exit_codes and rule.action.startswith("Fail"):
            may_fail = True
    return "" if may_fail else "Count"


def _on_disruption(policy: _FailurePolicy) -> str:
    actions = {_action_for(policy.rules or [], exit_code) for exit_code in _KILLED}
    return actions.pop() if len(actions) == 1 else ""


def _job_policy(spec: _Spec, status: _Status) -> JobPolicy:
    limit = spec.backoff_limit
    if limit is None:
        limit = 6 if spec.backoff_limit_per_index is None else 2**31 - 1
    waits = spec.pod_replacement_policy == "Failed" or spec.pod_failure_policy is not None
    return JobPolicy(
        failures_left=max(0, limit - status.failed),
        failures_per_index=spec.backoff_limit_per_index,
        on_disruption=_on_disruption(spec.pod_failure_policy or _FailurePolicy()),
        replaces_terminating=not waits,
    )


def _counted_pods(status: _Status) -> int | None:
    """None if the status does not tell. A controller leaves a count of 0 out."""
    for count in (status.replicas, status.active, status.current_number_scheduled):
        if count is not None:
            return count
    return None if status.observed_generation is None else 0


def _document(kind: str, given: dict[str, Any]) -> bytes:
    if kind not in _PATCHED_KINDS:
        return b""
    spec = dict(given.get("spec") or {})
    spec.pop("template", None)
    return document_of({"metadata": given.get("metadata"), "spec": spec})


def _job_replicas(spec: _Spec, status: _Status, conditions: dict[str, _Condition]) -> int:
    if spec.suspend or conditions.keys() & {"Complete", "Failed", "FailureTarget"}:
        return 0
    parallelism = 1 if spec.parallelism is None else spec.parallelism
    if spec.completions is None:
        return 0 if status.succeeded else parallelism
    return max(0, min(parallelism, spec.completions - status.succeeded))


def _hook(annotations: dict[str, Any]) -> Hook | None:
    if "helm.sh/hook" in annotations:
        events = frozenset(event.strip() for event in str(annotations["helm.sh/hook"]).split(","))
        return Hook(events, whole_number(annotations.get("helm.sh/hook-weight")))
    if argo := _ARGO_HOOKS.get(str(annotations.get("argocd.argoproj.io/hook"))):
        return Hook(frozenset(argo), whole_number(annotations.get("argocd.argoproj.io/sync-wave")))
    return None


def spec_path(kind: str) -> str:
    return "spec.jobTemplate.spec" if kind == "CronJob" else "spec"


def workload_from(kind: str, given: Any, namespace: str) -> Workload:
    whole = convert(given, _Untyped, "")
    metadata = whole.metadata
    status = whole.status or _Status()
    body = whole.spec
    name = metadata.name or metadata.generate_name
    if not name:
        raise field_error("metadata.name", "missing")
    if kind == "Pod":
        body = {"replicas": 1, "template": {"metadata": given.get("metadata"), "spec": body}}
    elif kind == "CronJob":
        body = convert((body or {}).get("jobTemplate"), _Untyped, "spec.jobTemplate").spec
    spec = convert(body or {}, _Spec, spec_path(kind))
    namespace = metadata.namespace or namespace
    annotations = metadata.annotations or {}
    conditions = {each.type: each for each in status.conditions or () if str(each.status) == "True"}
    selector = None
    if spec.selector is not None:
        wire = {"matchLabels": spec.selector} if kind == "ReplicationController" else spec.selector
        selector = read_selector(convert(wire, LabelSelector, "spec.selector"), "spec.selector")
    claims = [
        replace(claim_of(template), namespace=namespace, planned=True)
        for template in spec.volume_claim_templates or ()
    ]
    return Workload(
        kind,
        namespace,
        name,
        replicas=_job_replicas(spec, status, conditions) if kind in ("Job", "CronJob") else spec.replicas,
        template=msgspec.json.encode(body["template"]) if body and spec.template else b"",
        digest=str(annotations.get(DIGEST, "")),
        selector=selector,
        strategy=_strategy(kind, spec),
        owner=metadata.controller,
        revision=status.update_revision,
        generation=whole_number(annotations.get(REVISION)),
        paused=bool(spec.paused),
        first_ordinal=(spec.ordinals or _Ordinals()).start,
        ordered=kind == "StatefulSet" and spec.pod_management_policy != "Parallel",
        claims=tuple(claims),
        job=_job_policy(spec, status) if kind in ("Job", "CronJob") else _NO_JOB,
        failure=conditions.get("ReplicaFailure", _Condition()).message or "",
        hook=_hook(annotations),
        uid=metadata.uid or "",
        min_ready=str(annotations[MIN_READY])[:100] if MIN_READY in annotations else None,
        min_ready_seconds=spec.min_ready_seconds or 0,
        opts_out=opts_out((metadata.labels or {}).get(OPT_OUT)),
        counted_pods=_counted_pods(status),
        document=_document(kind, given),
    )


def read_workload(kind: str, data: bytes | Raw, namespace: str = "default") -> Workload:
    workload = workload_from(kind, decode_any(data), namespace)
    if workload.replicas == 0 and kind in ("ReplicaSet", "Job"):
        return replace(workload, template=b"")  # Most of them are history, and would fill the memory.
    return workload


def read_autoscaler(data: bytes | Raw, namespace: str = "default") -> PodAutoscaler:
    given = decode_any(data)
    whole = convert(given, WireWorkload, "")
    spec = whole.spec or _Spec()
    return PodAutoscaler(
        *whole.metadata.key(namespace),
        f"{spec.scale_target_ref.kind}/{spec.scale_target_ref.name}",
        1 if spec.min_replicas is None else spec.min_replicas,
        spec.max_replicas,
        whole.metadata.controller,
        document_of({field: value for field, value in given.items() if field != "status"}),
    )
