"""What a snapshot keeps in place of the fields that could hold a secret."""

import re

import msgspec

from extender.model.errors import InputError
from extender.model.kinds import Json
from extender.model.pod_security import VERDICT
from extender.readers.kinds.webhooks import condition_requirements
from extender.readers.parts.containers import WireContainer
from extender.readers.parts.decoding import convert
from extender.readers.pods.lifetime import pre_stop_sleep
from extender.readers.pods.objects import PodReader

# Each finds the name of what refused. All of them stand before any text that the refuser chose.
_REFUSERS = (
    r'admission webhook "[-\w.]+" denied the request',
    r'failed calling webhook "[-\w.]+"',
    r"ValidatingAdmissionPolicy '[-\w.]+'",
    r'violates PodSecurity "[\w:.]+"',
    r"(?:exceeded|failed) quota: [-\w.]+",
    r'serviceaccount "[-\w.]+" not found',
    r"no PriorityClass with name [-\w.]+",
    r'RuntimeClass "[-\w.]+" not found',
)


def refusal_without_free_text(condition: Json) -> str:
    """For ReplicaFailure, whose message can quote an environment value."""
    reason = str(condition.get("reason") or "FailedCreate")
    first = re.search("|".join(_REFUSERS), str(condition.get("message") or ""))
    return f"{reason}: {first[0]}" if first else reason


def add_pod_facts(kept: Json, given: Json) -> None:
    """For a pod or a template: its Pod Security verdict, and the sleeps of its preStop commands."""
    spec = given.get("spec")
    if not isinstance(spec, dict):
        return
    try:
        pod = PodReader().read(msgspec.json.encode({"metadata": {"name": "any"}, "spec": spec}))
        verdict = ",".join(pod.needs.failed_security_checks)
        for field in ("containers", "initContainers"):
            containers = convert(spec.get(field) or [], list[WireContainer], field)
            for kept_container, container in zip(kept["spec"].get(field) or (), containers, strict=True):
                if seconds := pre_stop_sleep(container):
                    kept_container["lifecycle"] = {"preStop": {"sleep": {"seconds": seconds}}}
                elif container.lifecycle and container.lifecycle.pre_stop:
                    kept_container["lifecycle"] = {"preStop": {"exec": {}}}  # No cure may replace it.
    except InputError:
        return
    metadata = kept.get("metadata") or {}
    kept["metadata"] = metadata
    metadata["annotations"] = (metadata.get("annotations") or {}) | {VERDICT: verdict}


def blank_match_conditions(configuration: Json) -> None:
    """An expression that we do not evaluate may name users or values."""
    for webhook in configuration.get("webhooks") or ():
        for condition in webhook.get("matchConditions") or ():
            if condition_requirements(condition.get("expression") or "") is None:
                condition["expression"] = "left out"
