"""The cluster as we know it: what the informers say, with assumed pods and holds on top."""

from collections import deque
from collections.abc import Iterable, Iterator, Set
from contextlib import contextmanager
from typing import Any

from msgspec.structs import replace

from extender.cache.index import MAX_TALLIES, Index
from extender.cache.label_index import Uids, enter, leave
from extender.cache.objects import Key, Named, Objects
from extender.model.objects import Namespace, Node, Pod
from extender.model.policy import Policy
from extender.model.selectors import Labels
from extender.model.terms import Term

Relabelling = Set[tuple[str, str]]  # The labels that one pod has gained or lost.
_RELABELLINGS_KEPT = 10_000


class Listener:
    """Hears of every real change, after it is made."""

    def pod_changed(self, old: Pod | None, new: Pod | None) -> None: ...

    def status_changed(self, old: Pod, new: Pod) -> None:
        """In place of `pod_changed`, for a change that no placement depends on."""

    def node_changed(self, old: Node | None, new: Node | None) -> None: ...

    def namespace_changed(self, name: str, old: Labels, new: Labels) -> None: ...

    def policy_changed(self) -> None: ...


def _only_labels_differ(old: Pod, new: Pod) -> bool:
    return old.labels != new.labels and new == replace(old, labels=new.labels, version=new.version)


def _only_status_differs(old: Pod, new: Pod) -> bool:
    """Whether the change is one that no decision reads."""
    return new == replace(
        old,
        version=new.version,
        started=new.started,
        ready=new.ready,
        unready=new.unready,
        ready_since=new.ready_since,
        restarts=new.restarts,
        startup=new.startup,
        failure=new.failure,
        finalizers=new.finalizers,
        annotations=new.annotations,
    )


class Cache(Index):
    """The `put_` and `remove_` methods say whether anything that we use has changed."""

    def __init__(self, max_tallies: int = MAX_TALLIES) -> None:
        super().__init__(max_tallies)
        self.listener = Listener()
        self.policy = Policy()
        self.version = 0  # It grows with every change, a pod's readiness included.
        self.relabelled = 0  # How many of those changes were only to a pod's labels.
        self.relabellings: deque[Relabelling] = deque(maxlen=_RELABELLINGS_KEPT)  # The latest of them.
        self.assumed: set[str] = set()
        self.nominated: dict[str, Uids] = {}  # Pending pods, by their nominated node.
        self.objects = Objects()
        self.journal: dict[str, dict[Any, Any]] | None = None  # Kept once a replica asks for it.
        self.holds: dict[str, Pod] = {}  # Preemptors, each as if on the node that is held for it.
        self.unreadable: set[str] = set()
        self._names: dict[str, dict[str, str]] = {}  # Only pods that a source has shown.

    def find(self, namespace: str, name: str) -> Pod | None:
        uid = self._names.get(namespace, {}).get(name)
        return None if uid is None else self.pods.get(uid)

    def with_policy(self, pod: Pod) -> Pod:
        """The pod with the terms that the policy gives it now, and none from an earlier policy."""
        has_policy_terms = pod.trial_terms or (pod.terms and pod.terms[-1].from_policy)
        if not self.policy.entries and not has_policy_terms:
            return pod
        enforced = tuple(term for term in pod.terms if not term.from_policy)
        on_trial: tuple[Term, ...] = ()
        for entry in self.policy.entries:
            if not self.selects(entry.applies_to, pod):
                continue
            terms = entry.rules.terms(pod.namespace, pod.labels)
            if entry.enforce:
                enforced += terms
            else:
                on_trial += terms
        if enforced == pod.terms and on_trial == pod.trial_terms:
            return pod
        return replace(pod, terms=enforced, trial_terms=on_trial)

    def put_pod(self, pod: Pod) -> bool:
        if not pod.uid:
            raise ValueError(f"pod {pod} has no UID")
        if pod.finished:
            return self.remove_pod(pod.uid)
        if pod.node:
            self.assumed.discard(pod.uid)
        elif pod.uid in self.assumed:
            pod = replace(pod, node=self.pods[pod.uid].node)
        self._names.setdefault(pod.namespace, {})[pod.name] = pod.uid
        return self._change(pod.uid, self.with_policy(pod))

    def remove_pod(self, uid: str) -> bool:
        pod = self.pods.get(uid)
        if pod is not None and self.find(pod.namespace, pod.name) is pod:
            del self._names[pod.namespace][pod.name]
            if not self._names[pod.namespace]:
                del self._names[pod.namespace]
        self.assumed.discard(uid)
        return self._change(uid, None)

    def assume(self, pod: Pod, node: str) -> None:
        """The pod counts on this node until a source shows it on one, or `forget` is called."""
        self.assumed.add(pod.uid)
        self._change(pod.uid, replace(self.with_policy(pod), node=node))

    def forget(self, uid: str) -> None:
        if uid not in self.assumed:
            return
        self.assumed.remove(uid)
        pod = self.pods[uid]
        if self.find(pod.namespace, pod.name) is pod:
            self._change(uid, replace(pod, node=""))
        else:
            self._change(uid, None)  # No source has shown it.

    def hold(self, pod: Pod, node: str) -> None:
        held = self.holds.get(pod.uid)
        if held and held.node != node:
            self.unhold(pod.uid)
        self.holds[pod.uid] = replace(pod, node=node)

    def unhold(self, uid: str) -> None:
        if held := self.holds.pop(uid, None):
            self.listener.pod_changed(held, None)

    def _note(self, kind: str, key: object, new: object) -> None:
        self.version += 1
        if self.journal is not None:
            self.journal.setdefault(kind, {})[key] = new

    def _change(self, uid: str, new: Pod | None) -> bool:
        old = self.swap(uid, new)
        if old == new:
            return False
        self._note("Pod", uid, new)
        if old and new and _only_labels_differ(old, new):
            self.relabelled += 1
            self.relabellings.append(old.labels.items() ^ new.labels.items())
        if old and new and _only_status_differs(old, new):
            self.listener.status_changed(old, new)
            return False
        if old and old.nominated and not old.node:
            leave(self.nominated, old.nominated, uid)
        if new and new.nominated and not new.node:
            enter(self.nominated, new.nominated, uid)
        if new and (new.problems or new.oversized):
            self.unreadable.add(uid)
        else:
            self.unreadable.discard(uid)
        self.listener.pod_changed(old, new)
        return True

    def put_node(self, node: Node) -> bool:
        return self.change_node(node.name, node)

    def change_node(self, name: str, new: Node | None) -> bool:
        old = self.topology.nodes.get(name)
        if old == new:
            return False
        moving = [] if old and new and old.labels == new.labels else self.on_node(name)
        for pod in moving:
            self.count(pod, -1)
        if new is None:
            self.topology.remove(name)
        else:
            self.topology.put(new)
        for pod in moving:
            self.count(pod, +1)
        self._note("Node", name, new)
        self.listener.node_changed(old, new)
        return True

    def put_namespace(self, namespace: Namespace) -> bool:
        return self._change_namespace(namespace.name, namespace.labels)

    def _change_namespace(self, name: str, labels: Labels | None) -> bool:
        if self.namespaces.get(name) == labels:
            return False
        old = self.namespace_labels(name)
        self.relabel_namespace(name, labels)
        self._note("Namespace", name, labels)
        new = self.namespace_labels(name)
        if any(entry.applies_to.coverage_differs(name, old, new) for entry in self.policy.entries):
            self._apply_policy(self.labels.by_namespace.get(name, ()))
            self.listener.policy_changed()
        self.listener.namespace_changed(name, old, new)
        return True

    def put_policy(self, policy: Policy) -> bool:
        if policy == self.policy:
            return False
        changed = set(policy.entries) ^ set(self.policy.entries)
        self.version += 1
        self.policy = policy
        self._apply_policy({pod.uid for entry in changed for pod in self.selected(entry.applies_to)})
        self.listener.policy_changed()
        return True

    def _apply_policy(self, uids: Iterable[str]) -> None:
        for uid in list(uids):
            self._change(uid, self.with_policy(self.pods[uid]))

    def put_object(self, kind: str, key: Key, new: Named | None) -> bool:
        old = self.objects.swap(kind, key, new)
        if old != new:
            self._note(kind, key, new)
        return bool(old != new)

    def put(self, kind: str, value: Any) -> bool:
        if kind == "Pod":
            return self.put_pod(value)
        if kind == "Node":
            return self.put_node(value)
        if kind == "Namespace":
            return self.put_namespace(value)
        return self.put_object(kind, (value.namespace, value.name), value)

    def remove(self, kind: str, key: Any) -> bool:
        """The key is a pod's UID, the name of a node or a namespace, or else the namespace and the name."""
        if kind == "Pod":
            return self.remove_pod(key)
        if kind == "Node":
            return self.change_node(key, None)
        if kind == "Namespace":
            return self._change_namespace(key, None)
        return self.put_object(kind, key, None)

    @contextmanager
    def supposing(self, *, gone: Iterable[Pod] = (), present: Iterable[Pod] = ()) -> Iterator[None]:
        """Changes the index for the length of a question. The listener hears nothing."""
        changes: list[tuple[str, Pod | None]] = [(pod.uid, None) for pod in gone]
        changes += [(pod.uid, pod) for pod in present]
        before = [(uid, self.swap(uid, pod)) for uid, pod in changes]
        try:
            yield
        finally:
            for uid, pod in reversed(before):
                self.swap(uid, pod)
