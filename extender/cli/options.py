"""The flags that every command shares: where the cluster comes from, and how its rules are read."""

from typing import TYPE_CHECKING

from msgspec import Struct

from extender.engine.affinity.scoring import Scoring
from extender.model.decoding import InputError
from extender.model.read_objects import PodReader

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


class ReportOptions(SourceOptions, kw_only=True):
    namespace: str | None = None
    output: str | None = None
    filename: tuple[str, ...] = ()

    def default_namespace(self) -> str:
        if self.namespace or self.snapshot:
            return self.namespace or "default"
        from extender.kube.kubeconfig import context_namespace

        return context_namespace(self.kubeconfig, self.context)
