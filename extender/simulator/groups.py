"""Running totals over one namespace's pods, so that no controller has to count them again."""

from collections import Counter
from dataclasses import dataclass, field

from extender.cache.selection_index import SelectionIndex
from extender.model.budgets import Budget
from extender.model.objects import Pod
from extender.model.selectors import Labels, Selector
from extender.model.terms import Selection
from extender.model.workloads import WorkloadKey, workload_of
from extender.simulator.owners import Behaviour, Owner, Owners, is_built_in, owner_of
from extender.simulator.quota import Usage


@dataclass(slots=True, eq=False)
class Totals:
    """For a workload, which may have several groups."""

    key: WorkloadKey
    ready: int = 0
    placed: int = 0  # On a node, and not terminating.
    groups: list["Group"] = field(default_factory=list)


@dataclass(slots=True, eq=False)
class Group:
    """The pods of one controller, or one pod that has none."""

    key: WorkloadKey
    totals: Totals
    owner: Owner
    built_in: bool
    pods: dict[str, Pod] = field(default_factory=dict)  # By name.
    unhealthy: dict[str, Pod] = field(default_factory=dict)
    active: int = 0  # Not terminating.
    originals: list[Pod] = field(default_factory=list)  # As they were before any run.

    @property
    def kind(self) -> str:
        return self.key[1].partition("/")[0]

    @property
    def name(self) -> str:
        return self.key[1].partition("/")[2]

    @property
    def ready(self) -> int:
        return len(self.pods) - len(self.unhealthy)

    @property
    def belongs_to_nodes(self) -> bool:
        return self.owner.behaviour is Behaviour.NODE


@dataclass(slots=True, eq=False)
class Covered:
    """The pods that some budgets select."""

    selector: Selector
    healthy: int = 0
    groups: Counter[Group] = field(default_factory=Counter)
    budgets: dict[str, Budget] = field(default_factory=dict)


class NamespaceTotals:
    def __init__(self, name: str, owners: Owners) -> None:
        self.name = name
        self.groups: dict[str, Group] = {}
        self.workloads: dict[str, Totals] = {}
        self.covered: dict[Selector, Covered] = {}
        self.usages: list[Usage] = []
        self._owners = owners
        self._shelves: SelectionIndex[Covered] = SelectionIndex()
        self._covering: dict[int, tuple[Labels, list[Covered]]] = {}  # Replicas share their labels.

    def totals(self, workload: str) -> Totals:
        if workload not in self.workloads:
            self.workloads[workload] = Totals((self.name, workload))
        return self.workloads[workload]

    def group(self, controller: str, workload: str, api_group: str = "") -> Group:
        if controller not in self.groups:
            kind = "" if controller.startswith("Pod/") and not api_group else controller.partition("/")[0]
            owner = owner_of(kind, api_group, self._owners)
            group = Group((self.name, controller), self.totals(workload), owner, is_built_in(kind, api_group))
            group.totals.groups.append(group)
            self.groups[controller] = group
        return self.groups[controller]

    def group_of(self, pod: Pod) -> Group:
        controller = pod.controller or f"Pod/{pod.name}"
        return self.groups.get(controller) or self.group(controller, workload_of(pod), pod.controller_group)

    def cover(self, selector: Selector) -> Covered:
        if selector not in self.covered:
            covered = self.covered[selector] = Covered(selector)
            self._shelves.add(covered, Selection(selector, frozenset({self.name})))
            self._covering.clear()
            for group in self.groups.values():
                for pod in group.pods.values():
                    if selector.matches(pod.labels):
                        covered.healthy += pod.healthy
                        covered.groups[group] += 1
        return self.covered[selector]

    def covering(self, pod: Pod) -> list[Covered]:
        if not self.covered:
            return []
        if id(pod.labels) not in self._covering:
            found = [each for each in self._shelves.candidates(pod) if each.selector.matches(pod.labels)]
            self._covering[id(pod.labels)] = pod.labels, found
        return self._covering[id(pod.labels)][1]

    def count(self, pod: Pod, change: int) -> Group:
        group = self.group_of(pod)
        healthy = pod.ready and not pod.deletion_timestamp
        if change > 0:
            group.pods[pod.name] = pod
            if not healthy:
                group.unhealthy[pod.name] = pod
        else:
            group.pods.pop(pod.name, None)
            group.unhealthy.pop(pod.name, None)
        if not pod.deletion_timestamp:
            group.active += change
            if pod.node:
                group.totals.placed += change
            if healthy:
                group.totals.ready += change
        for covered in self.covering(pod):
            covered.groups[group] += change
            if healthy:
                covered.healthy += change
        for usage in self.usages:
            usage.count(pod, change)
        return group
