"""Between filter and bind: learning which node the scheduler has picked.

A bind that we refuse is harmless, unless the scheduler has made a volume for that node in the meantime, or
binds a whole gang at once. So such a pod counts on its node as soon as that is known, and until then the
pods that it could conflict with are held back.
"""

from collections.abc import Collection, Iterable

from extender.cache.objects import Named
from extender.engine.affinity.checks import interact
from extender.engine.fit.volumes import reaches
from extender.lifecycle.context import Context
from extender.lifecycle.states import Assumed, Nominated, Offered, Record, Reserved
from extender.model.objects import Pod
from extender.model.storage import Claim, Volume

OFFER_LIFETIME = 30.0
PROVISIONING_LIFETIME = 660.0  # kube-scheduler gives up on a pod's volumes after ten minutes.


def is_provisioning(context: Context, pod: Pod) -> bool:
    """In a cluster, a claim that we cannot see may be unbound."""
    claims = (context.cache.objects.claim(pod.namespace, name) for name in pod.claims)
    return any(context.live if claim is None else not claim.volume for claim in claims)


def _announcement(context: Context, pod: Pod, *, also_bound: bool = False) -> tuple[str, int] | None:
    """The node that the pod's claims or their volumes name, and the version of the object that names it."""
    cache = context.cache
    for name in pod.claims:
        claim = cache.objects.claim(pod.namespace, name)
        if claim and claim.volume and not also_bound:
            continue
        if claim and claim.selected_node:
            return claim.selected_node, claim.version
        if volume := cache.objects.volume_of.get((pod.namespace, name)):
            reachable = (node.name for node in cache.topology.nodes.values() if reaches(node, volume))
            if (only := next(reachable, None)) and not any(reachable):
                return only, volume.version
    return None


def _assume(context: Context, record: Record, node: str, version: int, offer: Offered | None) -> None:
    lifetime = PROVISIONING_LIFETIME if is_provisioning(context, record.pod) else OFFER_LIFETIME
    context.records.move(record, Assumed(node, context.now + lifetime, version, offer), context.now)


def offer(context: Context, record: Record, nodes: Collection[str]) -> None:
    pod, now = record.pod, context.now
    provisioning = is_provisioning(context, pod)
    nominated = pod.nominated, record.state.node if isinstance(record.state, Nominated) else ""
    lifetime = PROVISIONING_LIFETIME if provisioning else OFFER_LIFETIME
    offered = Offered(now, now + lifetime, pod.version, provisioning, nominated)
    if len(nodes) == 1 and (provisioning or pod.gang):
        _assume(context, record, next(iter(nodes)), pod.version, None)
    else:
        context.records.move(record, offered, now)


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


def _follow(context: Context, pod: Pod, *, also_bound: bool = False) -> None:
    """Brings the record of a pending pod in line with what its claims announce."""
    records, now = context.records, context.now
    record = records.get(pod.uid)
    state = record.state if record else None
    if isinstance(state, Reserved):
        return
    offered = state if isinstance(state, Offered) else state.offer if isinstance(state, Assumed) else None
    announced = _announcement(context, pod, also_bound=also_bound or isinstance(state, Offered))
    node, version = announced or ("", 0)
    # An announcement from before the pod's last attempt or failure says nothing about the next one.
    since = (
        offered.version if offered else pod.version if pod.unschedulable or (record and record.search) else 0
    )
    if node and not 0 < version < since and not (isinstance(state, Offered) and not state.provisioning):
        if (opened := record or records.open(pod)) and not (
            isinstance(state, Assumed) and state.node == node
        ):
            _assume(context, opened, node, version, offered)
    elif record and isinstance(state, Assumed) and not node and not pod.gang:
        if not is_provisioning(context, pod):
            state.expires = min(state.expires, now + OFFER_LIFETIME)
            records.schedule(record, state.expires)
        elif state.version > (offered.version if offered else pod.version) and not _announcement(
            context, pod, also_bound=True
        ):
            # The provisioner gave up. The scheduler may be trying another node already.
            records.move(record, Offered(now, state.expires, state.version, True), now)


def storage_changed(context: Context, changed: Named) -> None:
    key = (
        changed.claim
        if isinstance(changed, Volume)
        else (changed.namespace, changed.name)
        if isinstance(changed, Claim)
        else None
    )
    if key is None:
        return
    cache, records = context.cache, context.records
    pods = {
        pod.uid: pod
        for pod in cache.known(cache.by_claim.get("/".join(key), ()))
        if not pod.node and pod.scheduler in context.schedulers
    }
    # The informer may not have shown a pod that filter has.
    for record in (*records.offered.values(), *records.assumed.values()):
        if record.pod.namespace == key[0] and key[1] in record.pod.claims:
            pods[record.pod.uid] = record.pod
    for pod in pods.values():
        _follow(context, pod)


def pod_changed(context: Context, record: Record | None, old: Pod | None, pod: Pod) -> None:
    """For a new version of a pending pod."""
    state = record.state if record else None
    if record is None:
        if old is None and pod.claims and pod.scheduler in context.schedulers:
            _follow(context, pod)
    elif isinstance(state, Offered | Assumed) and pod.version > state.version:
        if isinstance(state, Offered) and state.provisioning and pod.nominated not in ("", *state.nominated):
            _assume(context, record, pod.nominated, state.version, state)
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
        _follow(context, pod, also_bound=True)
        blind = not context.freshness.follows("persistentvolumeclaims", now)
        if blind and not context.records.get(pod.uid) and (record := context.records.open(pod)):
            lifetime = OFFER_LIFETIME if pod.unschedulable else PROVISIONING_LIFETIME
            context.records.move(record, Offered(now, now + lifetime, pod.version, True), now)
