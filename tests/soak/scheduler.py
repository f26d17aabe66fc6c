"""kube-scheduler, as far as an extender can tell. It never retries a parked pod on a timer."""

from collections import Counter

from extender.lifecycle.events import Bind, Filter, Preempt
from tests.harness.in_process import read
from tests.soak.server import (
    is_ours,
    labels_of,
    leaving,
    name_of,
    node_of,
    priority,
    waiting,
    with_condition,
)

SLOTS = 3  # Pods to a node.
SAMPLE = 3
GANG = "scheduling.x-k8s.io/pod-group"
GANG_SIZE = 3
_GANG_PATIENCE = 8


class Scheduler:
    """It leads from when it is made until `stop`, and calls the extender of one pair."""

    def __init__(self, world, pair):
        self.world, self.server, self.random, self.pair = world, world.server, world.random, pair
        self.leads = True
        self.queue = {}
        self.parked = {}  # Whether each lacked room.
        self.assumed = {}
        self.at_permit = {}  # Members of gangs, each with a token for this wait.
        self.attempts = Counter()
        self.current = None
        self.changed_meanwhile = False
        self.server.watchers.append(self._written)
        for name in self.server.pods:
            self.activate(name)

    def stop(self):
        self.leads = False
        self.assumed.clear()
        self.server.watchers.remove(self._written)

    def _after(self, delay, action, *arguments):
        self.world.clock.after(delay, lambda: self.leads and action(*arguments))

    def _call(self, call, answered):
        def reply(result, error):
            if self.leads:
                answered(result, error)

        self._after(0.001, lambda: self.world.processes[self.pair].call(call, reply))

    def _written(self, resource, old, new):
        if resource == "pods":
            self._pod_written(old, new)
        elif resource == "nodes" or (resource == "persistentvolumeclaims" and old):
            self.room_made()

    def _pod_written(self, old, new):
        name = name_of(old or new)
        if new is None or not waiting(new):
            for held in (self.queue, self.parked, self.assumed, self.at_permit, self.attempts):
                held.pop(name, None)
            if new is None:
                self.room_made()
        elif old is None:
            self.activate(name)
        elif new["status"].get("touched") != old["status"].get("touched") or labels_of(new) != labels_of(old):
            self.changed_meanwhile |= name == self.current
            if self.parked.pop(name, None) is not None:
                self._after(0.5, self.activate, name)
        if old and new and old["status"].get("nominatedNodeName") not in (None, "", _nominee(new)):
            self.room_made()

    def room_made(self):
        """Only a pod that lacked room is sure to be retried. The rest depend on the extender."""
        self.changed_meanwhile = True
        for name, lacked_room in list(self.parked.items()):
            if lacked_room or (self.world.busy and self.random.random() < 0.03):
                del self.parked[name]
                self._after(1, self.activate, name)

    def _pending(self, name):
        pod = self.server.pods.get(name)
        return pod if pod and waiting(pod) and is_ours(pod) else None

    def activate(self, name):
        if self._pending(name) and name not in self.assumed and name != self.current:
            self.queue[name] = None
            self._after(0.001, self._next)

    def _occupants(self, pod):
        """By node, as the scheduler counts them for this pod."""
        found = {name: [] for name in self.server.nodes}
        for name, other in self.server.pods.items():
            node = node_of(other) or self.assumed.get(name)
            if not node and waiting(other) and priority(other) >= priority(pod):
                node = _nominee(other)
            if node in found and name != name_of(pod):
                found[node].append(other)
        return found

    def _reachable(self, pod):
        return [name for name, node in self.server.nodes.items() if self.world.storage.reaches(pod, node)]

    def feasible(self, pod):
        occupants = self._occupants(pod)
        return [node for node in self._reachable(pod) if len(occupants[node]) < SLOTS]

    def _next(self):
        if self.current or not self.queue:
            return
        name = max(self.queue, key=lambda each: priority(self.server.pods[each]))
        del self.queue[name]
        self.current = name
        self.changed_meanwhile = False
        pod = self.server.pods[name]
        feasible = self.feasible(pod)
        rounds = []
        if _nominee(pod) in feasible:
            rounds.append([_nominee(pod)])
        if feasible:
            rounds.append(self.random.sample(feasible, min(SAMPLE, len(feasible))))
        self._filter(pod, rounds, "Too many pods", saw_full=len(feasible) < SAMPLE)

    def _filter(self, pod, rounds, message, saw_full):
        if not rounds:
            self._preempt(pod, message, saw_full)
            return

        def answered(refused, error):
            if error:
                self._fail(name_of(pod), str(error), parked=False)
            elif allowed := [node for node in rounds[0] if node not in refused]:
                self._assume(pod, self.random.choice(allowed))
            else:
                self._filter(pod, rounds[1:], ", ".join(sorted(set(refused.values()))), saw_full)

        self._call(Filter(read(pod), rounds[0]), answered)

    def _victims(self, pod, occupants):
        victims = {}
        for node in self._reachable(pod):
            lower = [each for each in occupants[node] if priority(each) < priority(pod) and node_of(each)]
            if 0 < (excess := len(occupants[node]) - SLOTS + 1) <= len(lower):
                victims[node] = [name_of(each) for each in sorted(lower, key=priority)[:excess]]
        return victims

    def _preempt(self, pod, message, saw_full):
        name, occupants = name_of(pod), self._occupants(pod)
        if not self._pending(name):
            self._end_cycle(name)
            return
        if any(leaving(each) and priority(each) < priority(pod) for each in occupants.get(_nominee(pod), ())):
            self._fail(name, message, lacked_room=True, nominate=None)
            return
        if pod["spec"].get("preemptionPolicy") == "Never":
            self._fail(name, message, lacked_room=saw_full, nominate=None)
            return

        def answered(granted, error):
            node = ""
            if granted:
                node = self.random.choice(sorted(granted))
                for victim in filter(None, map(self.server.pods.get, granted[node])):
                    self.world.checks.removing(victim)
                    self.server.terminate(name_of(victim))
            self._fail(name, message, parked=not error, lacked_room=saw_full or bool(node), nominate=node)

        if victims := self._victims(pod, occupants):
            self._call(Preempt(read(pod), victims), answered)
        else:
            answered({}, None)

    def _fail(self, name, message, parked=True, lacked_room=False, nominate=""):
        """`nominate=None` leaves the nomination as it is."""
        if self.assumed.pop(name, None):
            self.room_made()
        if pod := self._pending(name):
            failed = {"type": "PodScheduled", "status": "False", "message": message}
            failed["reason"] = "Unschedulable" if parked else "SchedulerError"
            status = {"conditions": with_condition(pod, failed)}
            if nominate is not None:
                status |= {"nominatedNodeName": nominate, "ours": False}
            parked = parked and not self.changed_meanwhile
            if any(pod["status"].get(key) != value for key, value in status.items()):
                self.server.put(pod, status=status)
            self.attempts[name] += 1
            if parked:
                self.parked[name] = lacked_room
            else:
                self._after(min(2 ** (self.attempts[name] - 1), 10), self.activate, name)
        self._end_cycle(name)

    def _end_cycle(self, name):
        if self.current == name:
            self.current = None
            self._after(0.001, self._next)

    def _assume(self, pod, node):
        name = name_of(pod)
        if self._pending(name):
            self.world.checks.assuming(pod, node)
            self.assumed[name] = node
            if GANG in labels_of(pod):
                self._permit(name, labels_of(pod)[GANG])
            else:
                delay = self.random.choices([0.005, 0.02, 0.6, 20], [10, 10, 10, 1])[0]
                self._after(delay, self._announce, name, node)
        self._end_cycle(name)

    def _permit(self, name, gang):
        """No member is bound until every one has a node."""
        token = self.at_permit[name] = object()
        members = [each for each in self.server.pods.values() if labels_of(each).get(GANG) == gang]
        complete = all(name_of(each) in self.assumed for each in members if waiting(each))
        # A gang that can never be complete would keep the cluster from coming to rest.
        if complete or not self.world.busy:
            for member in map(name_of, members):
                if self.at_permit.pop(member, None):
                    self._bind(member, self.assumed[member])
        else:
            self._after(_GANG_PATIENCE, self._reject_at_permit, name, token)

    def _reject_at_permit(self, name, token):
        if self.at_permit.get(name) is token:
            del self.at_permit[name]
            self._fail(name, "the gang is not complete", parked=False)

    def _announce(self, name, node):
        if pod := self._pending(name):
            storage = self.world.storage
            for claim in storage.unbound(pod):
                if not storage.is_announced(claim):
                    storage.announce(claim, node)
            self._await_volumes(name, node)

    def _await_volumes(self, name, node):
        if not (pod := self._pending(name)):
            return
        unbound = self.world.storage.unbound(pod)
        if not unbound:
            self._bind(name, node)
        elif all(map(self.world.storage.is_announced, unbound)):
            self._after(1, self._await_volumes, name, node)
        else:
            self._fail(name, "provisioning failed", parked=False)

    def _bind(self, name, node):
        def answered(_, error):
            if error:
                self._fail(name, str(error), parked=False)

        self.world.checks.asked_to_bind(name, node)
        call = Bind("default", name, name, node)
        if self.world.busy and self.random.random() < 0.02:  # The call arrives after it was given up.
            answered(None, "timeout")
            self._after(self.random.uniform(0, 4), self._call_late, call)
        else:
            self._call(call, answered)

    def _call_late(self, call):
        self.world.checks.given_up_call_arrives(call.name)
        self._call(call, lambda result, error: self.world.checks.given_up_call_arrives(call.name))


def _nominee(pod):
    return pod["status"].get("nominatedNodeName")
