"""What the informers' lists and events do to the cache and the records."""

from typing import Any

from msgspec.structs import replace

from extender.cache.cluster import Cache
from extender.lifecycle.bind import offers
from extender.lifecycle.context import Context
from extender.lifecycle.effects import Measure
from extender.lifecycle.events import Observed
from extender.lifecycle.records import Why
from extender.lifecycle.requeue import waiting
from extender.lifecycle.states import Assumed, Offered, Reserved
from extender.model.kinds import CORE, KIND_OF
from extender.model.objects import Namespace, Node, Pod


def key_of(value: Any) -> Any:
    if isinstance(value, Pod):
        return value.uid
    return value.name if isinstance(value, Node | Namespace) else (value.namespace, value.name)


def keys(context: Context, resource: str) -> list[Any]:
    cache = context.cache
    if resource == "pods":  # Filter can hear of a pod that the watch never shows.
        return [*cache.pods, *(uid for uid in context.records.by_uid if uid not in cache.pods)]
    core: dict[str, Any] = {"nodes": cache.topology.nodes, "namespaces": cache.namespaces}
    return list(core[resource] if resource in core else cache.objects.of(KIND_OF[resource]))


def changes_among(values: list[Any], context: Context) -> list[Any]:
    """Leaves out the pods that the cache has in just this version."""
    cache = context.cache
    return [
        value
        for value in values
        if not isinstance(value, Pod)
        or value.uid in cache.assumed
        or cache.pods.get(value.uid) != cache.with_policy(value)
    ]


def observe(context: Context, event: Observed) -> None:
    resource = event.resource
    freshness = context.freshness
    changed = False
    for key in event.removed:
        if resource == "pods":
            changed |= _remove_pod(context, key)
        else:
            changed |= context.cache.remove(KIND_OF[resource], key)
    for value in event.changed:
        if _put(context, resource, value):
            changed = True
            if problems := getattr(value, "problems", ()):
                name = value if isinstance(value, Pod) else value.name
                context.emit(Measure("unreadable", (resource,)))
                context.warn(f"Cannot read all of {resource[:-1]} {name}: {'; '.join(problems[:10])}")
    note_unreadable(context.cache, event)
    if event.listed and resource not in CORE:
        context.cache.objects.declare(KIND_OF[resource])
    if not (event.listed or event.partial) and (event.changed or event.removed):
        context.emit(Measure("events", (resource, "applied" if changed else "skipped")))
    if watch := freshness.watches.get(resource):
        if event.partial:
            watch.listing_at = context.now
        else:
            watch.synced |= event.listed
            freshness.heard(resource, event.version, context.now - event.age)


def note_unreadable(cache: Cache, event: Observed) -> None:
    """An object counts as unreadable until a version of it is read, or it is gone."""
    known = cache.objects.unreadable
    if not (known or event.unreadable):
        return
    kind = KIND_OF[event.resource]
    mended = {*event.removed, *((getattr(value, "namespace", ""), value.name) for value in event.changed)}
    before = dict(known)
    for other_kind, key in before:
        if other_kind == kind and (event.listed or key in mended):
            del known[kind, key]
    known.update({(kind, key): why for key, why in event.unreadable.items()})
    if known != before:
        cache.version += 1


def _put(context: Context, resource: str, value: Any) -> bool:
    if isinstance(value, Pod):
        return _put_pod(context, value)
    changed = context.cache.put(KIND_OF[resource], value)
    if changed and context.adopted and resource not in CORE:
        offers.storage_changed(context, value)
    return changed


def _put_pod(context: Context, pod: Pod) -> bool:
    cache = context.cache
    records = context.records
    if pod.finished:
        return _remove_pod(context, pod.uid)
    old = cache.find(pod.namespace, pod.name)
    if old is not None and old.uid != pod.uid:
        _remove_pod(context, old.uid)
        old = None
    changed = cache.put_pod(pod)
    record = records.get(pod.uid)
    if record and (pod.node or (pod.deletion_timestamp and not isinstance(record.state, Reserved))):
        records.close(pod.uid, context.now)
    elif not pod.node:
        if record and pod.version >= record.pod.version:
            context.searches.renew(record, replace(cache.pods[pod.uid], node=""))
        if context.adopted:
            offers.pod_changed(context, record, old, pod)
    return changed


def _remove_pod(context: Context, uid: str) -> bool:
    records = context.records
    pod = context.cache.pods.get(uid)
    record = context.records.get(uid)
    if record and isinstance(record.state, Offered | Assumed | Reserved):
        records.note_reset(record.pod, Why.POD_GONE, context.now)
    elif pod and pod.node and pod.scheduler in context.schedulers:  # Other schedulers' pods are not logged.
        records.note_reset(pod, Why.POD_GONE, context.now)
    records.gone[uid] = True
    context.cache.remove_pod(uid)
    records.close(uid, context.now)
    return pod is not None


def adopt(context: Context) -> None:
    """Once the cache is whole, takes over the pending pods that an earlier process was deciding about."""
    context.adopted = True
    if context.writes:
        ours = [pod for pod in context.cache.on_node("") if pod.scheduler in context.settings.scheduler_names]
        offers.adopt(context, ours)
        waiting.adopt(context, ours)
