"""The flags that every command shares: where the cluster comes from, and how its rules are read."""

import re
from typing import TYPE_CHECKING

from msgspec import Struct

from extender.cache.cluster import Cache
from extender.engine.affinity.scoring import Scoring
from extender.model.errors import InputError
from extender.model.objects import OUR_SCHEDULER
from extender.readers.objects import PodReader
from extender.readers.selectors import parse_selector
from extender.simulator.autoscaler import Pool
from extender.simulator.owners import Owners, parse_owner
from extender.simulator.simulator import Options, Simulator

if TYPE_CHECKING:
    from extender.kube.api import Api


class SourceOptions(Struct, kw_only=True):
    snapshot: tuple[str, ...]
    kubeconfig: str | None
    context: str | None
    policy: str | None
    allow_cross_namespace_rules: bool
    hard_pod_affinity_weight: int = 1
    ignore_preferred_terms_of_existing_pods: bool = False

    def __post_init__(self) -> None:
        if self.snapshot and (self.kubeconfig or self.context):
            raise InputError("give either --snapshot or --kubeconfig and --context, not both")

    @property
    def reader(self) -> PodReader:
        return PodReader(allow_cross_namespace_rules=self.allow_cross_namespace_rules)

    @property
    def scoring(self) -> Scoring:
        return Scoring(self.hard_pod_affinity_weight, self.ignore_preferred_terms_of_existing_pods)

    def connect(self) -> "Api":
        from extender.kube.api import Api  # The Kubernetes client takes half a second to import.
        from extender.kube.transport import Transport

        return Api(Transport(self.kubeconfig, self.context), self.reader)


def _pool(text: str) -> Pool:
    selector, colon, most = text.partition(":")
    if colon and not re.fullmatch("[0-9]{1,6}", most.strip()):
        raise InputError(f"--can-grow {text}: {most!r} is not a count of nodes")
    try:
        return Pool(parse_selector(selector), int(most) if colon else None)
    except InputError as error:
        raise InputError(f"--can-grow {text}: {error}") from None


class ReportOptions(SourceOptions, kw_only=True):
    namespace: str | None = None
    output: str | None = None
    filename: tuple[str, ...] = ()
    scheduler_name: tuple[str, ...] = ()
    owner: tuple[str, ...] = ()
    can_grow: tuple[str, ...] = ()
    ask_for_nodes: bool = False
    keep_spread: bool = False

    def for_simulator(self) -> Options:
        owners: Owners = {}
        for text in self.owner:
            owners |= parse_owner(text)
        pools = tuple(map(_pool, self.can_grow))
        schedulers = self.scheduler_name or (OUR_SCHEDULER,)
        return Options(
            self.reader, self.scoring, schedulers, owners, pools, self.ask_for_nodes, self.keep_spread
        )

    def simulator(self, cache: Cache) -> Simulator:
        options = self.for_simulator()
        for pool in options.pools:
            if not any(pool.selector.matches(node.labels) for node in cache.topology.nodes.values()):
                raise InputError(f"--can-grow: no node matches the selector {pool.selector}")
        return Simulator(cache, options)

    def default_namespace(self) -> str:
        if self.namespace or self.snapshot:
            return self.namespace or "default"
        from extender.kube.kubeconfig import context_namespace

        return context_namespace(self.kubeconfig, self.context)
