"""Between filter and bind: learning which node the scheduler has picked.

A bind that we refuse is harmless, unless the scheduler has made a volume for that node in the meantime, or
binds a whole gang at once. So such a pod counts on its node as soon as that is known, and until then the
pods that it could conflict with are held back.
"""

from collections.abc import Collection, Iterable, Iterator
from itertools import islice

from extender.cache.objects import Named
from extender.engine.affinity.checks import interact
from extender.engine.fit.volumes import reaches
from extender.lifecycle.context import Context
from extender.lifecycle.states import Assumed, Offered, Record, Reserved
from extender.lifecycle.transitions import MoveCause
from extender.model.objects import Pod
from extender.model.storage import Claim, Volume

OFFER_LIFETIME = 30.0
PROVISIONING_LIFETIME = 660.0  # kube-scheduler gives up on a pod's volumes after ten minutes.


def _unbound_claims(context: Context, pod: Pod) -> tuple[str, ...]:
    unbound = []
    for name in pod.claims:
        claim = context.cache.objects.claim(pod.namespace, name)
        if claim is None:
            if context.live:  # The watch has yet to show it, so it may be unbound.
                unbound.append(name)
        elif not claim.volume:
            unbound.append(name)
    return tuple(unbound)


def is_provisioning(context: Context, pod: Pod) -> bool:
    return bool(pod.claims and _unbound_claims(context, pod))


def _announcements(context: Context, pod: Pod, claims: Iterable[str]) -> Iterator[tuple[int, str]]:
    """Each node that these claims or their volumes name, after the version of the object that names it."""
    cache = context.cache
    for name in claims:
        claim = cache.objects.claim(pod.namespace, name)
        if claim and claim.selected_node:
            yield claim.version, claim.selected_node
        elif volume := cache.objects.volume_of.get((pod.namespace, name)):
            reachable = (node.name for node in cache.topology.nodes.values() if reaches(node, volume))
            first_two = list(islice(reachable, 2))
            if len(first_two) == 1:
                yield volume.version, first_two[0]


def _assume(
    context: Context, record: Record, node: str, version: int, offer: Offered | None, cause: MoveCause
) -> None:
    lifetime = PROVISIONING_LIFETIME if is_provisioning(context, record.pod) else OFFER_LIFETIME
    context.records.move(record, Assumed(node, context.now + lifetime, version, offer), cause, context.now)


def offer(context: Context, record: Record, nodes: Collection[str]) -> None:
    pod = record.pod
    now = context.now
    unbound = _unbound_claims(context, pod)
    if len(nodes) == 1 and (unbound or pod.gang):
        _assume(context, record, next(iter(nodes)), pod.version, None, MoveCause.PASSED_ONE)
        return
    lifetime = PROVISIONING_LIFETIME if unbound else OFFER_LIFETIME
    offered = Offered(now, now + lifetime, pod.version, bool(unbound), pod.nominated, unbound)
    context.records.move(record, offered, MoveCause.PASSED, now)


def awaited(context: Context, pod: Pod) -> list[tuple[Record, Offered]]:
    """The offers within --bind-wait whose node could change this pod's verdict or score."""
    found = []
    for record in reversed(context.records.offered.values()):
        state = record.state
        assert isinstance(state, Offered)
        if state.at + context.settings.bind_wait <= context.now:
            break
        if record.pod.uid != pod.uid and interact(context.cache, pod, record.pod):
            found.append((record, state))
    return found


def must_wait_for(context: Context, pod: Pod, *, irreversible: bool) -> bool:
    """Whether a pod whose node is unknown could conflict with this one, where a refused bind is too late."""
    unknown = context.records.offered if irreversible else context.records.provisioning
    return any(
        uid != pod.uid and interact(context.cache, pod, record.pod, required=True)
        for uid, record in unknown.items()
    )


def _follow(context: Context, pod: Pod) -> None:
    """Brings the record of a pending pod in line with what its claims announce."""
    record = context.records.get(pod.uid)
    state = record.state if record else None
    if isinstance(state, Reserved):
        return
    offered = state.offer if isinstance(state, Assumed) else None
    # A bound claim keeps its annotation for ever, so it announces only the attempt that bound it.
    claims = _unbound_claims(context, pod)
    if isinstance(state, Offered):
        offered = state
        claims = state.unbound
    # An announcement from before the pod's last attempt or failure says nothing about the next one.
    since = 0
    if offered:
        since = offered.version
    elif pod.unschedulable or (record and record.search):
        since = pod.version
    if isinstance(state, Assumed):  # The watches of claims and volumes can be behind what placed it.
        since = max(since, state.version)
    version, node = max(_announcements(context, pod, claims), default=(0, ""))
    if not node:
        if record and isinstance(state, Assumed) and not pod.gang:
            _unannounced(context, record, state, claims)
        return
    if 0 < version < since or (isinstance(state, Assumed) and state.node == node):
        return
    record = record or context.records.open(pod)
    if record:
        _assume(context, record, node, version, offered, MoveCause.ANNOUNCED)


def _unannounced(context: Context, record: Record, state: Assumed, unbound: tuple[str, ...]) -> None:
    records = context.records
    now = context.now
    if not unbound:  # The volumes are made, so the bind is due.
        state.expires = min(state.expires, now + OFFER_LIFETIME)
        records.schedule(record, state.expires)
    elif state.version > (state.offer.version if state.offer else record.pod.version):
        # The provisioner gave up. The scheduler may be trying another node already.
        offered = Offered(now, state.expires, state.version, provisioning=True, unbound=unbound)
        records.move(record, offered, MoveCause.UNANNOUNCED, now)


def storage_changed(context: Context, changed: Named) -> None:
    key = None
    if isinstance(changed, Volume):
        key = changed.claim
    elif isinstance(changed, Claim):
        key = changed.namespace, changed.name
    if key is None:
        return
    namespace, claim = key
    records = context.records
    users = context.cache.users_of(namespace, claim)
    pods = {pod.uid: pod for pod in users if not pod.node and pod.scheduler in context.schedulers}
    # The informer may not have shown a pod that filter has.
    for record in (*records.offered.values(), *records.assumed.values()):
        if record.pod.namespace == namespace and claim in record.pod.claims:
            pods[record.pod.uid] = record.pod
    for pod in pods.values():
        _follow(context, pod)


def _nomination_announces(pod: Pod, offered: Offered) -> bool:
    """Only the scheduler knows which node it has picked. An extender's nomination is a suggestion."""
    is_new = pod.nominated not in ("", offered.nominated)
    return offered.provisioning and is_new and not pod.nominated_by_extender


def pod_changed(context: Context, record: Record | None, old: Pod | None, pod: Pod) -> None:
    """For a new version of a pending pod."""
    state = record.state if record else None
    if record is None:
        if old is None and pod.claims and pod.scheduler in context.schedulers:
            _follow(context, pod)
    elif isinstance(state, Offered | Assumed) and pod.version > state.version:
        if isinstance(state, Offered) and _nomination_announces(pod, state):
            _assume(context, record, pod.nominated, state.version, state, MoveCause.ANNOUNCED)
        elif old and pod.message != old.message:
            # The attempt has failed. If the scheduler tries again, filter renews the offer.
            state.expires = min(state.expires, context.now + OFFER_LIFETIME)
            context.records.schedule(record, state.expires)


def adopt(context: Context, pods: Iterable[Pod]) -> None:
    """At the start: the scheduler may be making volumes for pods that an earlier process passed."""
    now = context.now
    for pod in pods:
        if not pod.claims or pod.gates or context.records.get(pod.uid):
            continue
        _follow(context, pod)
        if context.records.get(pod.uid) or pod.unschedulable or _unbound_claims(context, pod):
            continue
        # Its bind may be due and its node is unknown, so it keeps its rivals waiting and is nobody's partner.
        offered = Offered(now, now + OFFER_LIFETIME, pod.version, provisioning=True, nominated=pod.nominated)
        if record := context.records.open(pod):
            context.records.move(record, offered, MoveCause.ADOPTED, now)
