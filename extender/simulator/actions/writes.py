"""Single writes to the API server, as data.

The same value is played, printed as a command and kept as a file.
"""

import msgspec
from msgspec import Struct
from msgspec.structs import replace

from extender.engine.fit.nodes import CORDON
from extender.model.kinds import CONTROLLER_KINDS, Json
from extender.model.objects import Pod, Taint
from extender.model.workloads import AUTOSCALER, Target
from extender.readers.by_kind import READERS
from extender.readers.patches import patched_object, patched_workload
from extender.simulator.actions.apply import Applied, submit
from extender.simulator.core.node_templates import NodeTemplate
from extender.simulator.mover.goal import Consent
from extender.simulator.mover.playing import PlayedMover
from extender.simulator.play import Play


class Patch(Struct, frozen=True):
    """A strategic-merge patch."""

    target: Target
    patch: Json

    def perform(self, play: Play) -> Applied | None:
        cluster = play.cluster
        target = self.target
        if target.kind in CONTROLLER_KINDS:
            workload = cluster.workload_or_implied(target.workload_key)
            return submit(play, patched_workload(workload, self.patch)) if workload else None
        old = cluster.objects(target.kind, target.namespace)[target.name]
        new = patched_object(target.kind, old, self.patch)
        play.api.put_object(target.kind, (target.namespace, target.name), new)
        if target.kind != AUTOSCALER:
            return None
        scaled = cluster.workload_or_implied((target.namespace, new.target))
        return submit(play, scaled) if scaled else None


class CreateObject(Struct, frozen=True):
    target: Target
    spec: Json

    def perform(self, play: Play) -> None:
        target = self.target
        manifest = {"metadata": {"name": target.name}, "spec": self.spec}
        new = READERS[target.kind].read(msgspec.json.encode(manifest), target.namespace)
        play.api.put_object(target.kind, (target.namespace, target.name), new)


class DeleteObject(Struct, frozen=True):
    target: Target

    def perform(self, play: Play) -> None:
        play.api.put_object(self.target.kind, (self.target.namespace, self.target.name), None)


class DeleteNodes(Struct, frozen=True):
    names: tuple[str, ...]

    def perform(self, play: Play) -> None:
        for name in self.names:
            play.api.delete_node(name)


class CreateNodes(Struct, frozen=True):
    templates: tuple[NodeTemplate, ...]

    def perform(self, play: Play) -> None:
        for template in self.templates:
            is_copy = template.like.name in play.cluster.nodes
            play.api.add_node(template, "" if is_copy else template.like.name)


class RepairPod(Struct, frozen=True):
    pod: Pod

    def perform(self, play: Play) -> None:
        PlayedMover(play, play.cluster.cache.known([self.pod.uid]), [self.pod.node], Consent()).run()


class ClearFinalizers(Struct, frozen=True):
    pod: Pod

    def perform(self, play: Play) -> None:
        for pod in play.cluster.cache.known([self.pod.uid]):
            free = replace(pod, finalizers=())
            play.api.update(free)
            play.api.await_end(free)


class UncordonNode(Struct, frozen=True):
    node: str

    def perform(self, play: Play) -> None:
        node = play.cluster.nodes[self.node]
        taints = tuple(taint for taint in node.taints if taint.key != CORDON.key)
        play.api.put_node(replace(node, cordoned=False, taints=taints))


class UntaintNode(Struct, frozen=True):
    node: str
    taints: tuple[Taint, ...]

    def perform(self, play: Play) -> None:
        node = play.cluster.nodes[self.node]
        kept = tuple(taint for taint in node.taints if taint not in self.taints)
        play.api.put_node(replace(node, taints=kept))


OfManifest = Patch | CreateObject | DeleteObject  # A file in Git can stand for these.
OneOff = DeleteNodes | ClearFinalizers | UncordonNode | UntaintNode  # No later drain is harder for these.
# Each has `perform`, which makes it in a play, and returns the workload that it has changed.
Write = OfManifest | OneOff | CreateNodes | RepairPod
