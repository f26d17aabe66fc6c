"""What must have a ready pod for the cluster to act: the control plane, webhooks, operators and the like."""

from collections.abc import Iterable
from functools import cached_property
from typing import Literal

from extender.model.min_ready import majority
from extender.model.objects import CONTROL_PLANE, Pod
from extender.model.selectors import Labels
from extender.model.services import API_SERVICE, HTTP_ROUTE, INGRESS, SERVICE, Service, ServiceKey
from extender.model.webhooks import EVICTION, Webhook
from extender.model.workloads import workload_of
from extender.simulator.core.causes import NotRunning
from extender.simulator.core.cluster import Cluster
from extender.simulator.core.groups import Group, Totals

Exposure = Literal["cluster", "outside", "pods", "nobody"]
WIDEST_FIRST: tuple[Exposure, ...] = ("cluster", "outside", "pods", "nobody")

# Programs are known by how their Deployment's name, or their pods' name label, ends.
_AUTOSCALERS = ("cluster-autoscaler", "karpenter")
_DNS = ("coredns", "kube-dns")
_CSI_CONTROLLERS = {
    "ebs.csi.aws.com": ("ebs-csi-controller",),
    "disk.csi.azure.com": ("csi-azuredisk-controller",),
    "pd.csi.storage.gke.io": ("csi-gce-pd-controller",),
}
_NAME_LABELS = ("app.kubernetes.io/name", "k8s-app")


def _runs(pod: Pod, names: tuple[str, ...]) -> bool:
    if not pod.controller.startswith("ReplicaSet/"):
        return False
    own_names = (workload_of(pod), *(pod.labels.get(label, "") for label in _NAME_LABELS))
    return any(name.endswith(names) for name in own_names)


class Dependencies:
    """A program that has no pod in the input is taken to run elsewhere, and always."""

    def __init__(self, cluster: Cluster, *, nodes_grow: bool) -> None:
        self._cluster = cluster
        self._objects = cluster.cache.objects
        self._nodes_grow = nodes_grow
        self._programs: dict[tuple[str, ...], list[Totals]] = {}
        examples = {(pod.namespace, pod.controller): pod for pod in cluster.cache.pods.values()}
        self._examples = list(examples.values())  # One pod of each controller, before any play.

    def _workloads_running(self, names: tuple[str, ...]) -> list[Totals]:
        if names not in self._programs:
            pods = [pod for pod in self._examples if _runs(pod, names)]
            self._programs[names] = [self._cluster.group_of(pod).totals for pod in pods]
        return self._programs[names]

    def _away(self, names: tuple[str, ...], role: str) -> NotRunning | None:
        workloads = self._workloads_running(names) if names else []
        if not workloads or any(totals.ready for totals in workloads):
            return None
        return NotRunning(f"{role} {workloads[0].workload} has no ready pod")

    def operator_away(self, group: Group) -> NotRunning | None:
        return self._away(group.owner.runs_as, "its operator")

    def autoscaler_away(self) -> NotRunning | None:
        return self._away(_AUTOSCALERS, "the autoscaler")

    def csi_controller_away(self, driver: str) -> NotRunning | None:
        return self._away(_CSI_CONTROLLERS.get(driver, ()), "the CSI controller")

    @cached_property
    def _control_plane(self) -> dict[str, Group]:
        pods = [pod for pod in self._examples if pod.controller.startswith(f"{CONTROL_PLANE}/")]
        return {group.name: group for group in map(self._cluster.group_of, pods)}

    def control_plane_away(self, component: str) -> NotRunning | None:
        """Every component needs etcd and an API server too."""
        if not self._control_plane:
            return None
        for name in ("etcd", "kube-apiserver", component):
            group = self._control_plane.get(name)
            if group and group.ready < members_needed(group):
                members = len(group.originals)
                return NotRunning(f"the control plane is down: {name} has {group.ready} of {members} members")
        return None

    def has_webhooks(self) -> bool:
        return bool(self._cluster.webhooks())

    def has_guard(self) -> bool:
        return any(webhook.guard_patience and self.answers(webhook) for webhook in self._cluster.webhooks())

    def webhooks_for(self, request: str, namespace: str, labels: Labels) -> list[Webhook]:
        namespace_labels = self._cluster.cache.namespace_labels(namespace)
        if request == EVICTION:
            labels = {}  # The request's object is the Eviction, not the pod.
        return [
            webhook
            for webhook in self._cluster.webhooks()
            if request in webhook.requests
            and webhook.namespace_selector.matches(namespace_labels)
            and webhook.condition_selector.matches(namespace_labels)
            and webhook.object_selector.matches(labels)
        ]

    def answers(self, webhook: Webhook) -> bool | None:
        """Whether a ready pod stands behind it. None if the input cannot tell."""
        if webhook.service is None:
            return True
        if not self._objects.knows(SERVICE):
            return None
        service: Service | None = self._objects.of(SERVICE).get(webhook.service)
        if service is None:
            return False
        if service.selector is None:
            return True
        covered = self._cluster.namespace(service.namespace).covered.get(service.selector)
        return covered is not None and covered.healthy > 0

    def services_of(self, pod: Pod) -> list[Service]:
        return [service for covered in self._cluster.covering(pod) for service in covered.services.values()]

    @cached_property
    def _routed(self) -> set[ServiceKey]:
        return self._objects.backends(INGRESS, HTTP_ROUTE)

    @cached_property
    def _aggregated(self) -> set[ServiceKey]:
        return self._objects.backends(API_SERVICE)

    def is_direct_target(self, service: Service) -> bool:
        ingresses = self._cluster.objects(INGRESS, service.namespace).values()
        return service.targets_pods or any(
            each.targets_pods and service.key in each.backends for each in ingresses
        )

    def webhooks_behind(self, services: Iterable[Service]) -> list[Webhook]:
        keys = {service.key for service in services}
        return [webhook for webhook in self._cluster.webhooks() if webhook.service in keys] if keys else []

    @cached_property
    def _needed_programs(self) -> set[Totals]:
        """The operators whose pods are in the cluster, and what adds nodes and attaches volumes."""
        programs: list[tuple[str, ...]] = list(_CSI_CONTROLLERS.values())
        if self._nodes_grow:
            programs.append(_AUTOSCALERS)
        operated = [pod for pod in self._examples if pod.controller_group not in ("", "apps", "batch")]
        programs += {self._cluster.group_of(pod).owner.runs_as for pod in operated} - {()}
        return {totals for names in programs for totals in self._workloads_running(names)}

    def holds_up_cluster(self, totals: Totals, services: list[Service]) -> str:
        """What stops in the whole cluster while the workload has no ready pod, or nothing."""
        if totals.workload.startswith(f"{CONTROL_PLANE}/"):
            return "nothing in the cluster is replaced or scheduled"
        is_dns = totals.namespace == "kube-system" and totals in self._workloads_running(_DNS)
        if is_dns or any(service.key == ("kube-system", "kube-dns") for service in services):
            return "names do not resolve in the whole cluster"
        for webhook in self.webhooks_behind(services):
            if webhook.fails_closed:
                requests = "creating pods" if "pods" in webhook.requests else "the requests that it covers"
                return f"the webhook {webhook.name} fails closed, which freezes {requests}"
        if any(service.key in self._aggregated for service in services):
            return "its aggregated API is unavailable"
        return ""

    def is_needed(self, totals: Totals, services: list[Service]) -> bool:
        """Whether other pods need it in order to be made, to start or to run."""
        if totals in self._needed_programs or self.webhooks_behind(services):
            return True
        return bool(self.holds_up_cluster(totals, services))

    def exposure(self, totals: Totals, example: Pod | None) -> Exposure:
        """Who notices while the workload is down."""
        services = self.services_of(example) if example else []
        if self.holds_up_cluster(totals, services):
            return "cluster"
        if example and example.needs.ports:  # Host ports.
            return "outside"
        if any(service.is_external or service.key in self._routed for service in services):
            return "outside"
        if services or totals in self._needed_programs:
            return "pods"
        is_job = totals.workload.startswith("Job/")
        return "nobody" if is_job or self._objects.knows(SERVICE) else "pods"


def members_needed(component: Group) -> int:
    """Of a component of the control plane."""
    return majority(len(component.originals)) if component.name == "etcd" else 1
