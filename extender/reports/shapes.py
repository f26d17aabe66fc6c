"""The JSON that the reports share. These field names are public."""

from msgspec import Struct

from extender.model.objects import Pod
from extender.model.terms import Term
from extender.model.workloads import WorkloadKey


class Shape(Struct, rename="camel", gc=False):
    pass


class OfWorkload(Shape):
    namespace: str
    workload: str  # Kind/name

    @property
    def key(self) -> WorkloadKey:
        return self.namespace, self.workload

    @property
    def full_name(self) -> str:
        return f"{self.namespace}/{self.workload}"


class PodRef(Shape, omit_defaults=True):
    namespace: str
    name: str
    uid: str
    node: str = ""
    terminating: bool = False

    @classmethod
    def of(cls, pod: Pod) -> "PodRef":
        return cls(pod.namespace, pod.name, pod.uid, pod.node, bool(pod.deletion_timestamp))

    def __str__(self) -> str:
        return f"{self.namespace}/{self.name}"


class TermRef(Struct, rename="camel", frozen=True, gc=False):
    text: str
    source: str
    topology_key: str
    owner: str  # "pod", or "existing" for a term of pods that are placed already.

    @classmethod
    def of(cls, term: Term, *, existing: bool = False) -> "TermRef":
        return cls(str(term), term.source, term.topology_key, "existing" if existing else "pod")
