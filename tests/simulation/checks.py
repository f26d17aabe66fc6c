"""The promise, checked with the oracle against the server's truth."""

from tests.harness.oracle import World
from tests.simulation.scheduler import priority
from tests.simulation.server import MIN_AVAILABLE, healthy, leaving, uid_of


class Broken(AssertionError):
    pass


def demand(condition, what):
    if not condition:
        raise Broken(what)


def on(pod, node):
    return pod | {"spec": pod["spec"] | {"nodeName": node}}


class Checks:
    def __init__(self, world):
        self.world, self.server = world, world.server
        self.cleared = {}  # For each preemptor, the node that its victims were evicted for, and when.
        self.asked_at, self.deleted = {}, set()

    def _reason(self, pod, node, pods):
        return World([*self.world.node_objects, *pods]).reason(pod, node)

    def binding(self, pod, node):
        demand(
            not self._reason(pod, node, self.server.pods.values()), f"forbidden bind: {uid_of(pod)} to {node}"
        )
        self.world.placements += 1
        for name, (held, at) in self.cleared.items():
            preemptor = self.server.pods.get(name)
            waits = (
                preemptor
                and not leaving(preemptor)
                and "nodeName" not in preemptor["spec"]
                and name != uid_of(pod)
            )
            if waits and priority(pod) <= priority(preemptor) and at < self.asked_at[uid_of(pod)] < at + 290:
                demand(
                    not self._reason(preemptor, held, [on(pod, node)]),
                    f"needless victims: {uid_of(pod)} took the place of {name}",
                )

    def asked_to_bind(self, name, node):
        self.asked_at[name] = self.world.clock.now
        if self.cleared.get(name, (node,))[0] != node:
            del self.cleared[name]

    def assuming(self, pod, node):
        """A volume is never made where the built-in plugin, which knows the assumed pods, would refuse."""

        def unbound(name):
            return name in self.server.claims and "volumeName" not in self.server.claims[name]["spec"]

        assumed = self.world.scheduler.assumed.items()
        others = [on(self.server.pods[name], where) for name, where in assumed if unbound(name)]
        if "podAffinity" not in pod["spec"].get("affinity", {}):  # That needs the bound pods too.
            demand(not self._reason(pod, node, others), f"stranded by a volume: {uid_of(pod)} on {node}")

    def removing(self, victim):
        self.world.victims += 1
        if healthy(victim) and victim in self.server.guarded():
            demand(
                sum(map(healthy, self.server.guarded())) > MIN_AVAILABLE,
                f"budget overspent on {uid_of(victim)}",
            )

    def evicting(self, context, victim):
        records = [
            each
            for each in context.records.preempting.values()
            if each.hold and victim.uid in each.hold.victims
        ]
        demand(records, f"needless victim: {victim.uid} has no preemptor")
        for record in records:
            known = context.cache.pods.get(record.pod.uid)
            demand(known and not known.deletion_timestamp, f"needless victim: {record.pod.uid} is leaving")
            demand(victim.priority < record.pod.priority, f"needless victim: {victim.uid} is no lower")

    def after_step(self, context):
        demand(self.deleted.isdisjoint(context.records.by_uid), "a record is left over for a deleted pod")
        for name, (node, at) in list(self.cleared.items()):
            hold = (record := context.records.get(name)) and record.hold
            moved = hold and hold.node != node
            if moved or name not in self.server.pods or self.world.clock.now > at + 290:
                del self.cleared[name]

    def at_rest(self, context):
        pods, scheduler = self.server.pods, self.world.scheduler
        pending = {name: pod for name, pod in pods.items() if "nodeName" not in pod["spec"]}
        for name, pod in pending.items():
            demand(
                not (pod["status"].get("nominatedNodeName") and pod["status"]["ours"]),
                f"a nomination of {name} is left over",
            )
            nominees = [
                on(each, where)
                for each in pending.values()
                if (where := each["status"].get("nominatedNodeName")) and priority(each) >= priority(pod)
            ]
            for node in scheduler.feasible(pod):
                demand(
                    self._reason(pod, node, [*pods.values(), *nominees]),
                    f"{name} waits though {node} is open",
                )
        records = context.records
        demand(records.by_uid.keys() <= pending.keys(), "a record is left over")
        demand(not (context.cache.assumed or context.cache.holds), "a reservation or a hold is left over")
