"""Running totals over one namespace's pods, so that no controller has to count them again."""

from collections import Counter
from collections.abc import Iterable

from msgspec import Struct, field

from extender.cache.label_index import bump
from extender.cache.selection_index import SelectionIndex
from extender.model.budgets import Budget
from extender.model.objects import Pod
from extender.model.selectors import Labels, Selector
from extender.model.services import Service
from extender.model.terms import Selection
from extender.model.workloads import WorkloadKey, is_released, workload_of
from extender.simulator.core.owners import Behaviour, Owner, Owners, is_built_in, owner_of
from extender.simulator.core.quota import Usage


class Totals(Struct, eq=False):
    """For a workload, which may have several groups."""

    key: WorkloadKey
    ready: int = 0
    placed: int = 0  # On a node, and not terminating.
    min_ready: dict[str, int] = field(default_factory=dict)  # How many pods have each value.

    @property
    def namespace(self) -> str:
        namespace, _ = self.key
        return namespace

    @property
    def workload(self) -> str:
        """Kind/name"""
        _, workload = self.key
        return workload


class Group(Struct, eq=False):
    """The pods of one controller, or one pod that has none."""

    kind: str
    name: str
    key: WorkloadKey
    totals: Totals
    owner: Owner
    built_in: bool
    pods: dict[str, Pod] = field(default_factory=dict)  # By name.
    unhealthy: dict[str, Pod] = field(default_factory=dict)
    active: int = 0  # Not terminating.
    originals: list[Pod] = field(default_factory=list)  # As they were before any play.

    @property
    def controller(self) -> str:
        return f"{self.kind}/{self.name}"

    @property
    def ready(self) -> int:
        return len(self.pods) - len(self.unhealthy)

    @property
    def is_job(self) -> bool:
        return self.built_in and self.kind == "Job"

    @property
    def is_bare(self) -> bool:
        """A released pod is a group of its own too, but it has a workload."""
        return self.kind == "Pod" and self.key == self.totals.key

    @property
    def comes_back_by_name(self) -> bool:
        return self.owner.behaviour is Behaviour.RECREATES

    @property
    def belongs_to_nodes(self) -> bool:
        return self.owner.behaviour is Behaviour.NODE


class Covered(Struct, eq=False):
    """The pods of one selector, which budgets and Services may share."""

    selector: Selector
    healthy: int = 0
    groups: Counter[Group] = field(default_factory=Counter)
    budgets: dict[str, Budget] = field(default_factory=dict)
    services: dict[str, Service] = field(default_factory=dict)

    def workloads(self) -> set[Totals]:
        return {group.totals for group, pods in self.groups.items() if pods}


class NamespaceTotals:
    def __init__(self, name: str, owners: Owners) -> None:
        self.name = name
        self.groups: dict[str, Group] = {}
        self.workloads: dict[str, Totals] = {}
        self.covered: dict[Selector, Covered] = {}
        self.usages: list[Usage] = []
        self.overdue: set[str] = set()  # The UIDs of pods past their grace period, which no quota counts.
        self._owners = owners
        self._groups_by_workload: dict[str, list[Group]] = {}
        self._selectors: SelectionIndex[Covered] = SelectionIndex()
        self._covering: dict[int, tuple[Labels, list[Covered]]] = {}  # Replicas share their labels.

    def totals(self, workload: str) -> Totals:
        if workload not in self.workloads:
            self.workloads[workload] = Totals((self.name, workload))
        return self.workloads[workload]

    def groups_of(self, workload: str) -> list[Group]:
        return self._groups_by_workload.get(workload, [])

    def group(self, controller: str, workload: str, api_group: str = "") -> Group:
        if controller not in self.groups:
            kind, _, name = controller.partition("/")
            owner_kind = "" if kind == "Pod" and not api_group else kind
            group = Group(
                kind,
                name,
                (self.name, controller),
                self.totals(workload),
                owner_of(owner_kind, api_group, self._owners),
                is_built_in(owner_kind, api_group),
            )
            self._groups_by_workload.setdefault(workload, []).append(group)
            self.groups[controller] = group
        return self.groups[controller]

    def group_of(self, pod: Pod) -> Group:
        controller = pod.controller
        if is_released(pod):
            # A pod's name cannot hold a colon, so a released pod never shares a bare pod's group.
            return self.group(f"Pod/released:{pod.name}", workload_of(pod))
        controller = controller or f"Pod/{pod.name}"
        return self.groups.get(controller) or self.group(controller, workload_of(pod), pod.controller_group)

    def cover(self, selector: Selector, selected: Iterable[Pod] = ()) -> Covered:
        """`selected` gives those of the counted pods that match. It is read only for a new selector."""
        if selector not in self.covered:
            covered = Covered(selector)
            self.covered[selector] = covered
            self._selectors.add(covered, Selection(selector, frozenset({self.name})))
            self._covering.clear()
            for pod in selected:
                covered.healthy += pod.healthy
                covered.groups[self.group_of(pod)] += 1
        return self.covered[selector]

    def covering(self, pod: Pod) -> list[Covered]:
        if not self.covered:
            return []
        known = self._covering.get(id(pod.labels))
        if known is None:
            candidates = self._selectors.candidates(pod)
            known = pod.labels, [covered for covered in candidates if covered.selector.matches(pod.labels)]
            self._covering[id(pod.labels)] = known
        _, found = known
        return found

    def count(self, pod: Pod, change: int) -> Group:
        group = self.group_of(pod)
        self._count_state(group, pod, change)
        healthy = pod.healthy
        for covered in self.covering(pod):
            covered.groups[group] += change
            if healthy:
                covered.healthy += change
        return group

    def recount(self, old: Pod, new: Pod) -> None:
        """For two versions of one pod. Most changes leave it in its group, and with its selectors."""
        is_same = old.controller == new.controller and old.labels is new.labels
        if not (is_same and old.controller in self.groups):
            self.count(old, -1)
            self.count(new, +1)
            return
        group = self.groups[new.controller]
        self._count_state(group, old, -1)
        self._count_state(group, new, +1)
        if change := new.healthy - old.healthy:
            for covered in self.covering(new):
                covered.healthy += change

    def _count_state(self, group: Group, pod: Pod, change: int) -> None:
        totals = group.totals
        if change > 0:
            group.pods[pod.name] = pod
            if not pod.ready or pod.deletion_timestamp:
                group.unhealthy[pod.name] = pod
        else:
            group.pods.pop(pod.name, None)
            group.unhealthy.pop(pod.name, None)
        if not pod.deletion_timestamp:
            group.active += change
            if pod.node:
                totals.placed += change
            if pod.ready:
                totals.ready += change
            if pod.annotations.min_ready is not None:
                bump(totals.min_ready, pod.annotations.min_ready, change)
        if self.usages and pod.uid not in self.overdue:
            self.count_in_quotas(pod, change)

    def count_in_quotas(self, pod: Pod, change: int) -> None:
        for usage in self.usages:
            usage.count(pod, change)
