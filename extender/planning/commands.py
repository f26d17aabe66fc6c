"""The command that makes a change. It names the objects of the change, and the cluster of the question."""

import json
import shlex
from typing import NamedTuple, assert_never

from extender.model.durations import duration_as_flag
from extender.model.selectors import Selector
from extender.model.workloads import Target
from extender.planning.changes import Change
from extender.planning.procedures import DrainWithoutDowntime, GiveConsent, SkipTerminatingPods
from extender.readers.parts.decoding import convert
from extender.readers.parts.selectors import LabelSelector, read_selector
from extender.simulator.actions import writes
from extender.simulator.actions.action import Action
from extender.simulator.actions.drain import Drain

_SHORT_NAMES = {"PodDisruptionBudget": "pdb", "HorizontalPodAutoscaler": "hpa"}
_BOUND_FLAGS = {"minAvailable": "--min-available", "maxUnavailable": "--max-unavailable"}


class KubectlFlags(NamedTuple):
    """The flags of the question."""

    cluster: tuple[str, ...] = ()  # --kubeconfig and --context.
    settings: tuple[str, ...] = ()  # Those that only our own commands take, such as --policy.
    growth: tuple[str, ...] = ()  # Those about an autoscaler, which only `drain` takes.
    own: tuple[str, ...] = ()  # The other flags of a question that was itself a `drain`.

    def kubectl(self, namespace: str, *words: str) -> str:
        scope = ("-n", namespace) if namespace else ()
        return shlex.join(["kubectl", *self.cluster, *scope, *words])

    def affinity(self, *words: str) -> str:
        """kubectl takes no flag before the name of a plugin."""
        return shlex.join(["kubectl", "affinity", *words, *self.cluster, *self.settings])


def _kind(target: Target) -> str:
    return _SHORT_NAMES.get(target.kind, target.kind.lower())


def _patch(access: KubectlFlags, write: writes.Patch) -> str:
    target = write.target
    spec = write.patch.get("spec", {})
    if list(spec) == ["replicas"]:
        workload = f"{_kind(target)}/{target.name}"
        return access.kubectl(target.namespace, "scale", workload, f"--replicas={spec['replicas']}")
    patch = json.dumps(write.patch, separators=(",", ":"))
    words = ["patch", _kind(target), target.name, "--type=strategic", "-p", patch]
    return access.kubectl(target.namespace, *words)


def _selector_flag(selector: Selector) -> str:
    """`kubectl create pdb` reads `notin`, and not `!=`."""
    parts = []
    for requirement in selector.requirements:
        if requirement.operator == "NotIn":
            parts.append(f"{requirement.key} notin ({','.join(requirement.values)})")
        else:
            parts.append(str(requirement))
    return f"--selector={','.join(parts)}"


def _create_budget(access: KubectlFlags, write: writes.CreateObject) -> str:
    selector = read_selector(convert(write.spec["selector"], LabelSelector, ""), "")
    assert selector is not None
    bounds = [f"{flag}={write.spec[field]}" for field, flag in _BOUND_FLAGS.items() if field in write.spec]
    target = write.target
    return access.kubectl(
        target.namespace, "create", _kind(target), target.name, _selector_flag(selector), *bounds
    )


def _of_write(access: KubectlFlags, write: writes.Write | None) -> str:
    match write:
        case writes.Patch():
            return _patch(access, write)
        case writes.CreateObject():
            return _create_budget(access, write)
        case writes.DeleteObject(target):
            return access.kubectl(target.namespace, "delete", _kind(target), target.name)
        case writes.DeleteNodes(names):
            return access.kubectl("", "delete", "node", *names)
        case writes.UncordonNode(node):
            return access.kubectl("", "uncordon", node)
        case writes.UntaintNode(node, taints):
            return access.kubectl(
                "", "taint", "node", node, *(f"{taint.key}:{taint.effect}-" for taint in taints)
            )
        case writes.ClearFinalizers(pod):
            patch = {"metadata": {"$deleteFromPrimitiveList/finalizers": pod.finalizers}}
            return _patch(access, writes.Patch(Target("Pod", pod.namespace, pod.name), patch))
        case writes.RepairPod(pod):
            words = ["--pod", pod.name, "--preferred", "--max-evictions", "1", "--apply"]
            return access.affinity("repair", "-n", pod.namespace, *words)
        case writes.CreateNodes() | None:
            return ""
        case _:
            assert_never(write)


def command_of(change: Change, access: KubectlFlags, action: Action | None = None) -> str:
    """Nothing for a change that is made outside Kubernetes.

    `action` is the one that is played with the fix.
    """
    if isinstance(change, DrainWithoutDowntime):
        return access.affinity("drain", *change.nodes, *change.consent.flags, *access.growth, "--apply")
    if isinstance(change, GiveConsent) and action:
        return access.affinity("drain", *action.nodes, *action.consent.flags, *access.growth, *access.own)
    if isinstance(change, SkipTerminatingPods) and isinstance(action, Drain):
        flags = ["--ignore-daemonsets", "--skip-wait-for-delete-timeout=1", *change.consent.flags]
        if action.timeout is not None:
            flags.append(f"--timeout={duration_as_flag(action.timeout)}")
        return access.kubectl("", "drain", *action.nodes, *flags)
    return _of_write(access, change.write)
