"""The kubelets: a pod becomes ready in its time, or does not, and its deletion is confirmed."""

from functools import partial

from msgspec.structs import replace

from extender.engine.fit.attachments import missing_driver
from extender.model.durations import seconds_of
from extender.model.objects import Pod
from extender.model.storage import CLAIM, CSI_DRIVER, Claim
from extender.simulator.apiserver.server import ApiServer
from extender.simulator.apiserver.templates import Blueprint
from extender.simulator.core import causes, log
from extender.simulator.core.causes import CannotStart, Cause, Crashes, DriverMissing, NodeIsDown
from extender.simulator.core.groups import Group
from extender.simulator.core.timing import DEFAULT_STARTUP, Timing
from extender.simulator.simulator import Simulator

_SHARED_MODES = {"ReadWriteMany", "ReadOnlyMany"}
_OUT_OF_SERVICE = "node.kubernetes.io/out-of-service"
_ATTACH_RETRY = 2
_FORCED_DETACH = 360
_STUCK_AFTER = 300  # Seconds past its grace period.


def _is_same_image(listed: str, wanted: str) -> bool:
    """A node lists it with its registry and its tag."""
    return any(f"/{listed}".endswith(f"/{name}") for name in (wanted, f"{wanted}:latest"))


class Kubelets:
    def __init__(self, simulator: Simulator, api: ApiServer, timing: Timing) -> None:
        self._simulator = simulator
        self._api = api
        self._clock = api.clock
        self._cache = simulator.cache
        self._timing = timing
        self._stopping: set[str] = set()
        self._detaching: dict[tuple[str, str], str] = {}  # By claim, the lost node that its volume is on.
        api.watch(log.Removed, self._removed)
        api.watch(log.Bound, self._bound)
        api.watch(log.Deleted, self._deleted)
        api.watch(log.EndAwaited, self._awaited)
        api.watch(log.StartAwaited, lambda event: self._start(event.pod.uid))
        api.watch(log.Rebooted, self._rebooted)

    def _note_blueprint(self, pod: Pod, group: Group) -> None:
        """A pod that was pending before the play starts no better than a new one of its controller's."""
        controller = self._api.cluster.controller(group)
        if controller and (blueprint := self._simulator.templates.blueprint(controller)):
            self._api.blueprints[pod.uid] = blueprint

    def _bound(self, event: log.Bound) -> None:
        if event.pod.uid not in self._api.blueprints:
            self._note_blueprint(event.pod, event.group)
        if event.delay:
            self._clock.after(event.delay, partial(self._start, event.pod.uid))
        else:
            self._start(event.pod.uid)

    def _rebooted(self, event: log.Rebooted) -> None:
        for pod in self._cache.on_node(event.node):
            self._start(pod.uid)

    def _is_down(self, pod: Pod) -> bool:
        return pod.node in self._cache.topology.down

    def _attach_obstacle(self, pod: Pod, claim_name: str) -> Cause | None:
        objects = self._cache.objects
        claim = objects.claim(pod.namespace, claim_name)
        driver = objects.driver_of(claim) if claim else ""
        volume = objects.volume(claim.volume) if claim else None
        if claim is None or not (driver or (volume and volume.is_attached_in_tree)):
            return None
        about = objects.of(CSI_DRIVER).get(("", driver))
        if about and not about.attach_required:
            return None
        if _SHARED_MODES.isdisjoint(claim.modes):
            if node := self._detaching.get((pod.namespace, claim_name)):
                self._api.note(
                    pod,
                    f"Its volume is detached from {node} by force only after 6 min. Once the machine is "
                    f"surely off, the taint {_OUT_OF_SERVICE}=nodeshutdown:NoExecute does that at once.",
                )
                return causes.StillAttached(claim_name, node)
            for other in self._cache.known(self._cache.by_claim[f"{pod.namespace}/{claim_name}"]):
                if other.node not in ("", pod.node) and other.started:
                    return causes.MultiAttach(claim_name, other)
        return self._simulator.dependencies.csi_controller_away(driver)

    def _obstacle(self, pod: Pod) -> Cause | None:
        if self._is_down(pod):
            return NodeIsDown(pod.node)
        driver = missing_driver(self._cache.objects, pod, pod.node) if pod.claims else ""
        if driver:
            return DriverMissing(driver, pod.node)
        for claim_name in pod.claims:
            if obstacle := self._attach_obstacle(pod, claim_name):
                return obstacle
        blueprint = self._api.blueprints.get(pod.uid)
        return self._obstacle_of_template(blueprint, pod) if blueprint else None

    def _has_image(self, pod: Pod, image: str) -> bool:
        """A node lists only its largest images, so a pod that runs the image there shows it too."""
        if image in self._simulator.options.trusted:
            return True
        if pod.node in self._api.templates_used:
            return False
        listed = (name for name, _ in self._cache.topology.nodes[pod.node].images)
        if any(_is_same_image(name, image) for name in listed):
            return True
        siblings = self._api.cluster.group_of(pod).originals
        return any(sibling.node == pod.node and sibling.started for sibling in siblings)

    def _obstacle_of_template(self, blueprint: Blueprint, pod: Pod) -> Cause | None:
        if blueprint.lacks:
            return CannotStart(f"the {blueprint.lacks.kind} {blueprint.lacks.name} does not exist")
        for image in blueprint.never_pulled:
            if not self._has_image(pod, image):
                why = f"its image {image} is never pulled, and its new node does not have it"
                return CannotStart(f"{why} (if it will, give --trust {image})")
        return Crashes() if blueprint.crashes else None

    def _startup_seconds(self, pod: Pod) -> float:
        observed = self._simulator.startup_of(self._api.cluster.group_of(pod).totals.key)
        seconds = DEFAULT_STARTUP if observed is None else observed
        return max(seconds, pod.needs.lifetime.probe_delay) * self._timing.startup_factor

    def _start(self, uid: str, is_retry: bool = False) -> None:
        pod = self._cache.pods.get(uid)
        if pod is None or pod.deletion_timestamp:
            return
        obstacle = self._obstacle(pod)
        if obstacle is None:
            if pod.claims:  # From here on it holds its volumes.
                self._api.update(replace(pod, started=True, unready=True))
            for gate in pod.needs.lifetime.readiness_gates:
                self._api.note(pod, f"It is ready only once someone sets its readiness gate {gate}.")
            self._clock.after(self._startup_seconds(pod), partial(self._become_ready, uid))
            return
        self._api.log.append(log.NotStarting(self._clock.now, pod, obstacle))
        if not is_retry:
            self._api.update(replace(pod, started=isinstance(obstacle, Crashes), unready=True))
        if not isinstance(obstacle, Crashes | CannotStart | DriverMissing | NodeIsDown):
            self._clock.retry(self._clock.every(_ATTACH_RETRY), partial(self._start, uid, True))

    def _become_ready(self, uid: str) -> None:
        pod = self._cache.pods.get(uid)
        if pod and not pod.deletion_timestamp and not self._is_down(pod):
            ready_since = self._clock.wall_time
            self._api.update(replace(pod, started=True, ready=True, unready=False, ready_since=ready_since))

    def _untrusted_finalizers(self, pod: Pod) -> list[str]:
        return [name for name in pod.finalizers if name not in self._simulator.options.trusted]

    def _deleted(self, event: log.Deleted) -> None:
        pod = event.pod
        for claim in self._claims_held_only_by(pod):
            if volume := self._cache.objects.volume(claim.volume):
                self._api.impair(pod, causes.LosesClaim(claim.name, volume.name, volume.is_retained))
        for name in self._untrusted_finalizers(pod):
            text = (
                f"The pod goes only once its finalizer {name} is lifted. If it will be, give --trust {name}."
            )
            self._api.doubt(pod, text)
        if pod.node:
            self._stop(pod)

    def _claims_held_only_by(self, pod: Pod) -> list[Claim]:
        """Those that are being deleted."""
        found = []
        for claim in (claim for claim in self._cache.objects.claims_of(pod) if claim.terminating):
            users = self._cache.users_of(pod.namespace, claim.name)
            if not any(user.node and not user.deletion_timestamp for user in users):
                found.append(claim)
        return found

    def _removed(self, event: log.Removed) -> None:
        pod = event.pod
        for claim in self._claims_held_only_by(pod):
            self._api.put_object(CLAIM, (pod.namespace, claim.name), None)
        if pod.started and self._is_down(pod) and not self._is_out_of_service(pod):
            for name in pod.claims:
                self._detaching[pod.namespace, name] = pod.node
                self._clock.after(_FORCED_DETACH, partial(self._detach, (pod.namespace, name)))

    def _detach(self, claim: tuple[str, str]) -> None:
        self._detaching.pop(claim, None)
        self._clock.changed()

    def _awaited(self, event: log.EndAwaited) -> None:
        pod = event.pod
        if pod.uid in self._stopping or self._untrusted_finalizers(pod):
            return
        is_overdue = 0 < seconds_of(pod.deletion_timestamp) < self._api.cluster.now - _STUCK_AFTER
        if is_overdue and not (pod.finalizers or self._is_down(pod)):
            text = f"{pod.name} is stuck Terminating, and is waited for. Look at the kubelet of {pod.node}."
            self._api.doubt(pod, text)
        self._stop(pod)

    def _is_out_of_service(self, pod: Pod) -> bool:
        """Then the garbage collector removes a terminating pod without its kubelet's word."""
        return any(taint.key == _OUT_OF_SERVICE for taint in self._cache.topology.nodes[pod.node].taints)

    def _stop(self, pod: Pod) -> None:
        self._stopping.add(pod.uid)
        if self._is_down(pod) and not self._is_out_of_service(pod):
            if self._api.cluster.namespace(pod.namespace).usages:
                self._clock.after(pod.needs.lifetime.grace_period, partial(self._end_grace_period, pod.uid))
            return
        seconds = self._timing.stop_seconds(pod) if pod.started else 0
        self._clock.after(seconds, partial(self._remove, pod.uid))

    def _end_grace_period(self, uid: str) -> None:
        for pod in self._cache.known([uid]):
            self._api.cluster.end_grace_period(pod)
            self._clock.changed()

    def _remove(self, uid: str) -> None:
        for pod in self._cache.known([uid]):
            self._api.remove(pod)
