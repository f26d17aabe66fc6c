"""The flags that every command shares: where the cluster comes from, and how its rules are read."""

import re
from difflib import get_close_matches
from typing import Literal

from msgspec import Struct

from extender.cache.cluster import Cache
from extender.engine.affinity.scoring import Scoring
from extender.kube.api import Api
from extender.model.durations import duration_as_flag
from extender.model.errors import InputError, naming
from extender.model.objects import OUR_SCHEDULER
from extender.model.quantities import amount
from extender.model.selectors import Selector
from extender.planning.commands import KubectlFlags
from extender.readers.parts.selectors import parse_selector
from extender.readers.pods.objects import PodReader
from extender.reports.forecasts.scenarios import ForecastSettings
from extender.simulator.actions.drain import Drain
from extender.simulator.actions.providers import PROVIDERS
from extender.simulator.actions.upgrade import Upgrade
from extender.simulator.core.node_templates import NodeEdit
from extender.simulator.core.options import Options, Pool
from extender.simulator.core.owners import Owners, parse_owner
from extender.simulator.core.timing import DEFAULT_NODE_STARTUP
from extender.simulator.simulator import Simulator

_SIZES = re.compile(r"cpu|memory|pods|ephemeral-storage|hugepages-.*|[-a-z.]+/gpu")
_LIKE_SIZES = {name: name for name in ("cpu", "memory", "pods", "ephemeral-storage", "nvidia.com/gpu")}
_LIKE_SIZES |= {"cores": "cpu", "mem": "memory", "ram": "memory", "maxpods": "pods"}
_ALIKE = 0.8


def _pool(text: str) -> Pool:
    selector, colon, most = text.partition(":")
    if colon and not re.fullmatch("[0-9]{1,6}", most.strip()):
        raise InputError(f"--can-grow {text}: {most!r} is not a count of nodes")
    with naming(f"--can-grow {text}"):
        return Pool(parse_selector(selector), int(most) if colon else None)


def _node_edit(texts: tuple[str, ...]) -> NodeEdit:
    sizes: dict[str, int] = {}
    labels: dict[str, str | None] = {}
    for text in (part.strip() for given in texts for part in given.split(",")):
        key, equals, value = text.partition("=")
        if not equals and key.endswith("-"):
            labels[key.removesuffix("-")] = None
        elif not (key and equals):
            raise InputError(f"--new-node {text}: write it like cpu=8, LABEL=VALUE or LABEL-")
        elif _SIZES.fullmatch(key):
            with naming(f"--new-node {text}"):
                sizes[key] = amount(key, value)
        elif meant := get_close_matches(key.lower(), _LIKE_SIZES, 1, _ALIKE):
            raise InputError(f"--new-node {text}: {key} is no size. Did you mean {_LIKE_SIZES[meant[0]]}?")
        else:
            labels[key] = value
    return NodeEdit(sizes, labels)


class ForecastOptions(Struct, kw_only=True):
    """The commands and the server take the same."""

    snapshot: tuple[str, ...] = ()
    kubeconfig: str | None
    context: str | None
    policy: str | None = None
    allow_cross_namespace_rules: bool = False
    hard_pod_affinity_weight: int = 1
    ignore_preferred_terms_of_existing_pods: bool = False
    scheduler_name: tuple[str, ...] = ()
    owner: tuple[str, ...] = ()
    trust: tuple[str, ...] = ()
    can_grow: tuple[str, ...] = ()
    ask_for_nodes: bool = False
    keep_spread: bool = False
    no_budgets: bool = False
    preemption: Literal["off", "node", "domain"] = "off"
    node_startup: float | None = None
    provider: str | None = None
    surge: int | None = None
    parallel: int | None = None
    pause: float | None = None
    drain_timeout: float | None = None
    new_node: tuple[str, ...] = ()

    def __post_init__(self) -> None:
        if self.snapshot and (self.kubeconfig or self.context):
            raise InputError("give either --snapshot or --kubeconfig and --context, not both")

    @property
    def reader(self) -> PodReader:
        return PodReader(allow_cross_namespace_rules=self.allow_cross_namespace_rules)

    @property
    def scoring(self) -> Scoring:
        return Scoring(self.hard_pod_affinity_weight, self.ignore_preferred_terms_of_existing_pods)

    def connect(self) -> Api:
        from extender.kube.transport import Transport  # The Kubernetes client takes half a second to import.

        return Api(Transport(self.kubeconfig, self.context), self.reader)

    def for_simulator(self) -> Options:
        owners: Owners = {}
        for text in self.owner:
            owners |= parse_owner(text)
        return Options(
            reader=self.reader,
            scoring=self.scoring,
            our_schedulers=self.scheduler_name or (OUR_SCHEDULER,),
            owners=owners,
            pools=tuple(map(_pool, self.can_grow)),
            ask_for_nodes=self.ask_for_nodes,
            keep_spread=self.keep_spread,
            preemption=self.preemption,
            node_startup=DEFAULT_NODE_STARTUP if self.node_startup is None else self.node_startup,
            trusted=frozenset(self.trust),
        )

    @property
    def forecast_settings(self) -> ForecastSettings:
        timeout = self.drain_timeout or None  # As in kubectl drain, 0 is none.
        upgrade = Upgrade(
            provider=PROVIDERS[self.provider] if self.provider else None,
            surge=self.surge,
            parallel=self.parallel,
            pause=self.pause,
            drain_timeout=timeout,
            node_edit=_node_edit(self.new_node),
        )
        return ForecastSettings(Drain(timeout=timeout), upgrade, self.access)

    @property
    def access(self) -> KubectlFlags:
        """The flags that a printed command must repeat, to do what was played."""
        cluster = {"--kubeconfig": self.kubeconfig, "--context": self.context}
        settings = [f"--policy={self.policy}"] if self.policy else []
        repeatable = {"--scheduler-name": self.scheduler_name, "--owner": self.owner, "--trust": self.trust}
        settings += [f"{flag}={value}" for flag, values in repeatable.items() for value in values]
        switches = {
            "--allow-cross-namespace-rules": self.allow_cross_namespace_rules,
            "--keep-spread": self.keep_spread,
            "--ignore-preferred-terms-of-existing-pods": self.ignore_preferred_terms_of_existing_pods,
            f"--hard-pod-affinity-weight={self.hard_pod_affinity_weight}": self.hard_pod_affinity_weight != 1,
            f"--preemption={self.preemption}": self.preemption != "off",
        }
        settings += [flag for flag, is_on in switches.items() if is_on]
        growth = [f"--can-grow={pool}" for pool in self.can_grow]
        if growth and self.node_startup is not None:
            growth.append(f"--node-startup={duration_as_flag(self.node_startup)}")
        if self.ask_for_nodes:
            growth.append("--ask-for-nodes")
        given = [word for flag, value in cluster.items() if value for word in (flag, value)]
        return KubectlFlags(tuple(given), tuple(settings), tuple(growth))


class ReportOptions(ForecastOptions, kw_only=True):
    namespace: str | None = None
    output: str | None = None
    filename: tuple[str, ...] = ()
    write_cures: str | None = None
    all_namespaces: bool = False
    selector: Selector | None = None

    @property
    def is_table(self) -> bool:
        return self.output in (None, "wide")

    def chosen_namespace(self) -> str | None:
        """None is every namespace."""
        return None if self.all_namespaces else self.default_namespace()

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


class ListenOptions(ForecastOptions, kw_only=True):
    host: str
    port: int
    status_port: int | None
    tls_cert: str | None
    tls_key: str | None
    log_format: str
    log_level: str
