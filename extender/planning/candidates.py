"""The changes that might cure one workload's failure. What an operator would write back is never edited."""

from collections.abc import Iterator, Sequence

from extender.cache.cluster import Cache
from extender.forecast.outcome import Result
from extender.forecast.scenario import Scenario
from extender.model.admission import QUOTA, quota_resource
from extender.model.objects import HOSTNAME, ZONE, Pod
from extender.model.quantities import as_quantity
from extender.model.selectors import Selector
from extender.model.terms import SPEC
from extender.model.webhooks import CREATION
from extender.model.workloads import Target, Workload, shared_labels
from extender.planning import edits, procedures
from extender.planning.budget_candidates import BudgetCandidates
from extender.planning.changes import Change
from extender.planning.repair import RepairPlanner, Scope
from extender.planning.replicas import may_run_more
from extender.simulator.actions.drain import Drain
from extender.simulator.actions.filters import consent_needed, pods_to_move
from extender.simulator.actions.lose import Lose
from extender.simulator.actions.upgrade import Upgrade
from extender.simulator.core import causes
from extender.simulator.core.causes import Cause
from extender.simulator.mover.goal import Consent
from extender.simulator.simulator import Simulator

_EDITABLE = ("Deployment", "StatefulSet", "DaemonSet")
_MOST_ADDED_FOR_AN_OUTAGE = 2  # Replicas. Beyond that, only luck would keep one of them up.
_WAITS_FOR_A_LOST_NODE = (
    causes.NotEvicted | causes.StaysTerminating | causes.Unschedulable | causes.MultiAttach
)


def lost_zones(simulator: Simulator, scenario: Scenario) -> set[str]:
    """One node that is named is a lost node, even if it is the only one of its zone."""
    action = scenario.action
    if not isinstance(action, Lose) or (len(action.nodes) == 1 and scenario.key != ZONE):
        return set()
    domains = simulator.cache.topology.domains(ZONE)
    return {zone for zone, members in domains.items() if members <= set(action.nodes)}


def is_one_to_a_zone(cache: Cache, scenario: Scenario, cause: Cause, lost: set[str]) -> bool:
    """Whether every zone that is left has a pod that this one must avoid. No new node there changes that."""
    topology = cache.topology
    all_have_a_zone = len(topology.domain_of(ZONE)) == len(topology.nodes)
    if scenario.manifests or not (lost and all_have_a_zone and isinstance(cause, causes.Unschedulable)):
        return False
    left = topology.domains(ZONE).keys() - lost
    for term in cause.pod.terms:
        keeps_apart = term.required and term.anti and term.source == SPEC and term.topology_key == ZONE
        if keeps_apart and left <= cache.tally_once(term.selection).counts(ZONE).keys():
            return True
    return False


class Candidates:
    """`spread_keys` are the node labels over which the workload should be spread."""

    def __init__(
        self, simulator: Simulator, scenario: Scenario, result: Result, spread_keys: Sequence[str] = ()
    ) -> None:
        self._simulator = simulator
        self._cluster = simulator.cluster
        self._scenario = scenario
        self._action = scenario.action
        self._result = result
        self._spread_keys = spread_keys or [scenario.key or HOSTNAME]
        manifest = next((item for item in scenario.manifests if item.key == result.key), None)
        self._workload = manifest or self._cluster.workload_or_implied(result.key)
        self._target = Target.of(result.key)
        self._lost_zones = lost_zones(simulator, scenario)
        self._selector = self._own_selector()
        self._budgets = BudgetCandidates(self._cluster, result, self._selector)

    @property
    def _editable(self) -> Workload | None:
        workload = self._workload
        if workload and workload.kind in _EDITABLE and not workload.owner:
            return workload
        return None

    @property
    def _has_editable_template(self) -> bool:
        workload = self._editable
        return bool(workload and workload.template and workload.strategy.type != "OnDelete")

    def _own_selector(self) -> Selector | None:
        """Where the input lacks the workload, labels serve that all its pods have and no other pod does."""
        if self._workload and self._workload.selector:
            return self._workload.selector
        pods = self._cluster.pods_of(self._result.key)
        if not pods:
            return None
        labels = set.intersection(*(set(shared_labels(pod).items()) for pod in pods))
        selector = Selector.equal_to(dict(labels))
        selected = self._cluster.cache.matching(self._result.namespace, selector)
        return selector if labels and len(list(selected)) == len(pods) else None

    def for_result(self) -> list[Change]:
        one_of_each: dict[object, Cause] = {}
        for cause in self._result.causes:
            is_ready = not isinstance(cause, causes.BudgetShort) or cause.victim_is_ready
            one_of_each.setdefault((type(cause), is_ready), cause)
        found = [change for cause in one_of_each.values() for change in self.for_cause(cause)]
        if any(change.is_root_cause for change in found):
            return [change for change in found if change.is_root_cause]
        if self._result.has_outage:
            found += self.for_outage()
        return found

    def for_cause(self, cause: Cause) -> Iterator[Change]:
        action = self._action
        yield from self._budgets.for_cause(cause)
        if is_one_to_a_zone(self._cluster.cache, self._scenario, cause, self._lost_zones):
            return
        match cause:
            case causes.BudgetShort(budget) if (
                budget.max_unavailable is None and budget.min_available != "100%"
            ):
                yield from self._more_replicas(self._budgets.replicas_that_allow_one(cause))
            case causes.OverQuota():
                yield from self._larger_quota(cause)
            case causes.Unschedulable(pod):
                yield from self._for_pending(pod)
            case causes.WebhookDown():
                yield from self._exemption(cause)
            case causes.NodeIsDown() | causes.HeldByFinalizer():
                yield from self._for_pod_that_never_goes(cause)
            case causes.NeedsConsent():
                yield procedures.GiveConsent(tuple(self._result.consents))
            case causes.TimedOut(seconds):
                yield from (procedures.AllowMoreTime(factor * seconds) for factor in (2, 4, 12))
            case causes.DoNotDisrupt(is_on_node=False) if self._has_editable_template:
                yield edits.allow_disruption(self._target)
        if isinstance(cause, causes.OverQuota | causes.Unschedulable | causes.MultiAttach):
            yield from self._no_surge()
        if isinstance(cause, _WAITS_FOR_A_LOST_NODE) and isinstance(action, Lose) and not action.deleted:
            yield procedures.DeleteLostNodes(action.nodes)

    def _for_pending(self, pod: Pod) -> Iterator[Change]:
        if self._target.kind == "DaemonSet":
            if self._has_editable_template:
                yield edits.give_priority(self._target)
            return
        keys = [constraint.topology_key for constraint in pod.needs.spread]
        ignoring = [rule.topology_key for rule in pod.needs.required_spread if not rule.honour_taints]
        # A patch finds a constraint by its key alone.
        if ignoring and self._has_editable_template and len(set(keys)) == len(keys):
            yield edits.honour_taints(self._target, ignoring)
        claims = self._local_claims() if isinstance(self._action, Upgrade) else None
        if claims:
            yield procedures.UpgradeInPlace()
            if self._workload and self._workload.claims and self._result.replicas > 1:
                yield procedures.ForfeitLocalVolumes(self._result.key, claims)
        yield procedures.AddNodesAsNeeded(self._result.key, self._nodes_not_to_copy())

    def _local_claims(self) -> tuple[str, ...]:
        objects = self._cluster.cache.objects
        pods = self._cluster.pods_of(self._result.key)
        return tuple(sorted(name for pod in pods for name in objects.local_claims(pod)))

    def _nodes_not_to_copy(self) -> frozenset[str]:
        """A node like these would be lost with them."""
        if not isinstance(self._action, Lose):
            return frozenset()
        if self._scenario.key not in ("", HOSTNAME):
            return frozenset(self._action.nodes)
        domains = self._cluster.cache.topology.domains(ZONE)
        return frozenset(name for zone in self._lost_zones for name in domains[zone])

    def _for_pod_that_never_goes(self, cause: Cause) -> Iterator[Change]:
        action = self._action
        if action is None or not action.evicts:
            return
        if isinstance(action, Drain):
            needed = consent_needed(pods_to_move(self._cluster, action.nodes))
            yield procedures.SkipTerminatingPods(Consent(empty_dirs=needed.empty_dirs))
        if isinstance(cause, causes.HeldByFinalizer):
            yield edits.lift_finalizers(cause.pod)
        else:
            nodes = filter(None, map(self._cluster.nodes.get, action.nodes))
            yield edits.delete_dead_nodes(tuple(node.name for node in nodes if node.is_down))

    def _exemption(self, cause: causes.WebhookDown) -> Iterator[Change]:
        """Only for a webhook that is refused its own pods, directly or through another."""
        webhook = cause.webhook
        example = self._result.example
        configuration = self._cluster.objects(webhook.kind, "").get(webhook.configuration)
        if cause.request != CREATION or example is None or configuration is None or configuration.owner:
            return
        dependencies = self._simulator.dependencies
        if dependencies.webhooks_behind(dependencies.services_of(example)):
            yield edits.exempt_namespace(webhook, self._result.namespace)

    def _more_replicas(self, replicas: int) -> Iterator[Change]:
        workload = self._editable
        example = self._result.example
        if workload is None or example is None or not may_run_more(self._simulator, workload, example):
            return
        autoscaler = self._cluster.autoscaler_of(workload.key)
        if autoscaler is None or not autoscaler.owner:
            yield edits.scale(self._target, replicas, autoscaler)

    def _larger_quota(self, cause: causes.OverQuota) -> Iterator[Change]:
        quota = cause.quota
        rollout = self._result.rollout
        if quota.owner:
            return
        pods = max(1, sum(isinstance(other, causes.OverQuota) for other in self._result.causes))
        if rollout and not rollout.old_pods:
            pods = rollout.wanted - rollout.placements.total()
        elif rollout:
            pods = max(1, rollout.wanted - rollout.placements.total() - rollout.old_pods + 1)
        hard = {}
        for name, limit in quota.hard.items():
            needed = cause.used.get(name, 0) + pods * cause.asked.get(name, 0)
            if needed > limit:
                hard[name] = as_quantity(quota_resource(name), needed)
        room = cause.used.get(cause.resource, 0) + pods * cause.asked[cause.resource]
        yield edits.raise_quota(Target(QUOTA, quota.namespace, quota.name), hard, room)

    def _no_surge(self) -> Iterator[Change]:
        rollout = self._result.rollout
        if self._editable and self._target.kind == "Deployment" and rollout and rollout.old_pods:
            yield edits.roll_out_without_surge(self._target, rollout.wanted)

    def for_outage(self) -> Iterator[Change]:
        result = self._result
        if result.replicas > 1:
            yield from self._repair_move()
        if self._scenario.evicts:
            yield from self._budgets.for_outage()
        if result.replicas > 1:
            yield from self._spread()
        enough = max(result.replicas, result.minimum.ready) + 1
        today = self._workload.replicas if self._workload else None
        if enough > max(today or result.replicas, result.minimum.ready) + _MOST_ADDED_FOR_AN_OUTAGE:
            return
        yield from self._more_replicas(enough)
        if result.minimum.ready > 1:  # A majority grows with the set, so one more may gain nothing.
            yield from self._more_replicas(enough + 1)

    def _repair_move(self) -> Iterator[Change]:
        pods = self._simulator.cache.known(fate.pod.uid for fate in self._result.fates)
        uids = {pod.uid for pod in pods}
        scope = Scope(lambda pod: pod.uid in uids, preferred=True, max_evictions=1)
        for move in RepairPlanner(self._simulator, scope).plan(pods).moves:
            yield edits.move_pod(move.pod, move.to)

    def _spread(self) -> Iterator[Change]:
        example = self._result.example
        if not (self._has_editable_template and self._selector and example):
            return
        for key in self._spread_keys:
            if all(constraint.topology_key != key for constraint in example.needs.spread):
                yield edits.add_spread(self._target, key, self._selector)

    def for_lost_spread(self) -> Iterator[Change]:
        example = self._result.example
        if example and self._target.kind == "Deployment":
            keys = {constraint.topology_key for constraint in example.needs.required_spread}
            yield edits.spread_each_revision(self._target, sorted(keys))
