"""One moment of a cluster, and what the mover decides. n0 is being emptied, and n1 is new."""

from math import inf

import pytest

from extender.model.moves import Claims, short_id
from extender.model.workloads import key_of_workload
from extender.readers.kinds.events import read_warning
from extender.simulator.mover.goal import Consent, Goal
from extender.simulator.mover.steps import next_steps, steps_back
from extender.simulator.play import playing
from tests.harness import build
from tests.harness.build import budget, deployed, named, node, service, stateful, term
from tests.harness.in_process import raw, simulator_of
from tests.mover.world import EPOCH, stamp

WEB = ("default", "Deployment/web")
NOW = EPOCH + 100
RECREATE = {"strategy": {"type": "Recreate"}}


def rolling(surge, unavailable):
    return {"strategy": {"rollingUpdate": {"maxSurge": surge, "maxUnavailable": unavailable}}}


def pods_in(items):
    return [item for item in items if item["kind"] == "Pod"]


def changed(items, index, *, metadata=None, **fields):
    pod = pods_in(items)[index]
    pod["metadata"] |= metadata or {}
    pod.update(fields)
    return items


def new(items, index, ready_at=EPOCH + 5, **status):
    """That pod was made after the drain began."""
    ready = {"type": "Ready", "status": str(ready_at < inf), "lastTransitionTime": stamp(min(ready_at, NOW))}
    status = {"phase": "Running", "conditions": [ready]} | status
    return changed(items, index, metadata={"creationTimestamp": stamp(EPOCH + 1)}, status=status)


def released(items, index=0):
    """Its replacement is among the items, so the workload has one replica fewer than pods."""
    for workload in items[:2]:
        workload["spec"]["replicas"] -= 1
    record = f'{{"by":"drain","at":{EPOCH},"available":{items[0]["spec"]["replicas"]}}}'
    marks = {"affinity-extender/released": "web-h", "affinity-extender/release": record}
    return changed(items, index, metadata=build.owned_by("Deployment", "web") | {"annotations": marks})


def scaled(items, replicas):
    for workload in items[:2]:
        workload["spec"]["replicas"] = replicas
    return items


def rolling_out(items):
    newer = deployed(1)[1]
    newer["metadata"] |= {"name": "web-i", "annotations": {"deployment.kubernetes.io/revision": "2"}}
    return [*items, newer]


def waiting(reason):
    return [{"name": "main", "state": {"waiting": {"reason": reason, "message": "as the kubelet says"}}}]


def warning(reason, message, kind="Pod", name="web-1", at=NOW):
    about = {"kind": kind, "name": name, "uid": name, "namespace": "default"}
    return named(
        "Event",
        "e",
        type="Warning",
        reason=reason,
        message=message,
        involvedObject=about,
        lastTimestamp=stamp(at),
    )


def claim(*modes):
    return [build.claim("data", volume="pv", accessModes=list(modes)), shared_volume()]


def shared_volume():
    return named("PersistentVolume", "pv", spec={"capacity": {"storage": "1Gi"}, "nfs": {"path": "/"}})


def job(*where, spec=None, **options):
    controller = build.workload("Job", build.pod("work", "work", **options), len(where), **spec or {})
    meta = options.pop("meta", {}) | build.owned_by("Job", "work")
    return [controller, *build.replicas(*where, app="work", meta=meta, **options)]


def decide(items, function=next_steps, trusted=(), more_nodes=(), **goal):
    cluster = [node("n0", unschedulable=True), node("n1"), *more_nodes, service("web"), service("db"), *items]
    simulator = simulator_of(cluster, trusted=frozenset(trusted))
    simulator.cache.objects.taken_at = NOW
    for event in (item for item in items if item["kind"] == "Event"):
        simulator.cache.put("Event", read_warning(raw(event)))
    pods = sorted(simulator.cache.on_node("n0"), key=str)
    with playing(simulator) as play:
        before = dict(simulator.cache.pods)
        answer = function(play, Goal(tuple(pod.uid for pod in pods), frozenset({"n0"}), EPOCH, **goal), NOW)
        assert simulator.cache.pods == before
    return answer


def in_words(decisions):
    return [
        f"{each.step} {each.cause or ''}".strip()
        for each in sorted(decisions, key=lambda each: each.pod.name)
    ]


def expect(decisions, wanted):
    """Each wanted phrase is a step, and then some words of its cause."""
    found = in_words(decisions)
    assert len(found) == len(wanted), found
    for text, phrase in zip(found, wanted, strict=True):
        step, _, words = phrase.partition(" ")
        assert (text.split()[0], words in text) == (step, True), found


MARKED = {"annotations": {"karpenter.sh/do-not-disrupt": "true"}}
HOST_PATH = [{"name": "v", "hostPath": {"path": "/data"}}]
WRITES_HOST = {
    "volumes": HOST_PATH,
    "containers": [{"name": "main", "image": "i", "volumeMounts": [{"name": "v", "mountPath": "/d"}]}],
}
DATA = build.mounts("data")
ALONE = "wait is not available yet"
CASES = {
    "a single replica surges": (deployed(0), ["release"]),
    "the first pod moves alone": (deployed(0, 0, 0, 0, 0, 0, 0, 0), ["release", *[ALONE] * 7]),
    "once proven, maxUnavailable and maxSurge are used up": (
        new(deployed(0, 0, 0, 0, 0, 0, 0, 1), 7),
        ["evict", "evict", "release", "release", ALONE, ALONE, ALONE],
    ),
    "up to three replicas never dip": (new(deployed(0, 0, 1), 2), ["release", ALONE]),
    "a budget tightens the pace": (
        [*new(deployed(0, 0, 0, 1, spec=rolling(0, 3)), 3), budget("web", maxUnavailable=1)],
        ["evict", ALONE, ALONE],
    ),
    "the minimum tightens the pace": (
        new(deployed(0, 0, 0, 1, spec=rolling(0, 4)), 3),
        ["evict", "evict", ALONE],
    ),
    "maxSurge 0 starts with one": (
        deployed(0, 0, 0, 0, spec=rolling(0, 2)),
        ["evict maxSurge is 0", *["wait"] * 3],
    ),
    "Recreate goes one at a time": (
        new(deployed(0, 0, 0, 1, spec=RECREATE), 3),
        ["evict Recreate", ALONE, ALONE],
    ),
    "a single Recreate pod needs consent": (deployed(0, spec=RECREATE), ["wait --allow-outage"]),
    "a parallel set goes one at a time": (
        stateful(0, 0, 1, 1, 1, spec={"podManagementPolicy": "Parallel"}),
        ["evict", "wait"],
    ),
    "a set that lacks a pod gives up no other": (
        changed(stateful(0, 1, 1, 1, 1, spec={"podManagementPolicy": "Parallel"}), 4, status=build.UNREADY),
        ["wait only 4 of its 5"],
    ),
    "a released pod goes once it is replaced": (new(released(deployed(0, 1)), 1), ["evict"]),
    "not while its replacement starts": (new(released(deployed(0, 1)), 1, inf), ["wait its replacement"]),
    "not before minReadySeconds": (
        new(released(deployed(0, 1, spec={"minReadySeconds": 96})), 1),
        ["wait its replacement"],
    ),
    "but at minReadySeconds": (new(released(deployed(0, 1, spec={"minReadySeconds": 95})), 1), ["evict"]),
    "not against its budget": (
        [*new(released(deployed(0, 1)), 1), budget("web", minAvailable=2)],
        ["wait the budget web"],
    ),
    "an unready released pod goes": (
        changed(new(released(deployed(0, 1)), 1, inf), 0, status=build.UNREADY),
        ["evict"],
    ),
    "at zero it is given back": (scaled(new(released(deployed(0, 1)), 1), 0), ["give_back"]),
    "a rollout goes first": (rolling_out(deployed(0, 0)), ["wait rollout"] * 2),
    "so does a scale-down": (scaled(deployed(0, 1, 1), 2), ["wait scaled down"]),
    "an unready pod needs no pace": (changed(deployed(0, 1), 0, status=build.UNREADY), ["evict"]),
    "emptyDir": (deployed(0, volumes=[{"name": "t", "emptyDir": {}}]), ["wait --delete-emptydir-data"]),
    "hostPath": (deployed(0, **WRITES_HOST), ["wait --leave-hostpath-data"]),
    "no controller": ([build.known("bare", on="n0", status=build.READY)], ["wait --force"]),
    "a marked pod": (deployed(0, 1, meta=dict(MARKED)), ["wait do-not-disrupt"]),
    "a marked Job": (job(0, meta=dict(MARKED)), ["wait it is marked"]),
    "a Job that can lose one pod": (job(0, spec={"backoffLimit": 1}), ["evict"]),
    "a Job that cannot lose two": (job(0, 0, spec={"backoffLimit": 1}), ["wait could fail its Job"] * 2),
    "a Job that is not known": (job(0)[1:], ["wait not known"]),
    "ReadWriteOnce": (
        [*deployed(0, 0, volumes=DATA), *claim("ReadWriteOnce")],
        ["evict two pods would", "wait"],
    ),
    "ReadWriteMany": ([*deployed(0, 0, volumes=DATA), *claim("ReadWriteMany")], ["release", "wait"]),
    "the only writer": ([*deployed(0, volumes=DATA), *claim("ReadWriteMany")], ["wait write the claim data"]),
    "no place for any replacement": (deployed(0, 0, cpu="65"), ["wait Insufficient cpu"] * 2),
    "no quota for a surge": (
        [
            *deployed(0, 0),
            named("ResourceQuota", "q", spec={"hard": {"pods": "2"}}, status={"used": {"pods": "2"}}),
        ],
        ["evict ResourceQuota q", "wait"],
    ),
    "a surge proves the pool before a set loses a pod": (
        [*stateful(0, 1, 1), *deployed(0)],
        ["wait no replacement has", "release"],
    ),
    "and then it may": ([*stateful(0, 1, 1), *new(released(deployed(0, 1)), 1)], ["evict", "evict"]),
    "with nothing to surge, one pod proves the pool": (
        [*stateful(0, 1, 1), *deployed(0, 1, spec=RECREATE)],
        ["evict", "wait no replacement has"],
    ),
    "a webhook's pod moves before those that need it": (
        [*deployed(0), *deployed(0, app="gate"), service("gate"), build.webhook("gate")],
        ["release", "wait which other pods need"],
    ),
    "a replacement must not preempt": (
        [*deployed(0, 0, cpu="40", priority=9), *deployed(1, app="low", cpu="40")],
        ["wait would preempt"] * 2,
    ),
}


@pytest.mark.parametrize("name", CASES)
def test_the_decisions(name):
    items, wanted = CASES[name]
    steps = decide(items)
    assert steps.failure == ""
    expect(steps.decisions, wanted)


@pytest.mark.parametrize(
    ("name", "consent", "wanted"),
    [
        ("emptyDir", Consent(empty_dirs=True), ["release"]),
        ("hostPath", Consent(host_paths=True), ["wait write the hostPath /data"]),
        ("no controller", Consent(unmanaged_pods=True), ["evict"]),
        ("a marked pod", Consent(outages=frozenset({WEB})), ["release"]),
        ("a marked Job", Consent(outages=frozenset({("default", "*")})), ["wait it is marked"]),
        ("a marked Job", Consent(work=True), ["evict"]),
        ("a single Recreate pod needs consent", Consent(outages=frozenset({("default", "*")})), ["evict"]),
        ("a single Recreate pod needs consent", Consent(outages=frozenset({("other", "*")})), ["wait"]),
    ],
)
def test_consent_lifts_only_its_own_protection(name, consent, wanted):
    expect(decide(CASES[name][0], consent=consent).decisions, wanted)


def test_an_accepted_outage_goes_last():
    consent = Consent(outages=frozenset({("default", "StatefulSet/db")}))
    expect(
        decide([*stateful(0), *deployed(0)], consent=consent).decisions,
        ["wait once the other pods", "release"],
    )
    expect(decide(stateful(0), consent=consent).decisions, ["evict"])


def test_trust_lets_a_writer_run_twice():
    expect(decide(CASES["the only writer"][0], trusted=["default/Deployment/web"]).decisions, ["release"])


@pytest.mark.parametrize(
    ("name", "wanted"),
    [("web", "wait"), ("deploy/web", "wait"), ("other/web", "wait"), ("default/web", "release")],
)
def test_a_name_that_two_workloads_have_trusts_neither(name, wanted):
    items = [*CASES["the only writer"][0], *deployed(app="web", ns="other")]
    expect(decide(items, trusted=[name]).decisions, [wanted])


@pytest.mark.parametrize(("failure", "wanted"), [(None, "wait web-1 is not available"), ("denied", "evict")])
def test_an_accepted_outage_waits_for_a_replacement_that_is_about_to_be_made(failure, wanted):
    items = changed(deployed(0, 1, spec=RECREATE), 1, metadata={"deletionTimestamp": stamp(NOW)})
    if failure:
        items[1]["status"] = {"conditions": [{"type": "ReplicaFailure", "message": failure}]}
    expect(decide(items, consent=Consent(outages=frozenset({WEB})), looks_ahead=False).decisions, [wanted])


def test_a_pod_on_a_lost_node_is_no_replacement():
    lost = node("n2", taints=[{"key": "node.kubernetes.io/unreachable", "effect": "NoSchedule"}])
    expect(decide(new(released(deployed(0, 2)), 1), more_nodes=[lost]).decisions, ["wait its replacement"])


def test_where_a_surge_has_no_place_one_pod_goes_at_a_time():
    apart = deployed(0, 2, apart=[term("web", build.ZONE)])
    zones = [node("n0", "a", unschedulable=True), node("n1", "a"), node("n2", "b")]
    simulator = simulator_of([*zones, *apart])
    with playing(simulator) as play:
        expect(
            next_steps(play, Goal(("web-0",), frozenset({"n0"}), EPOCH), NOW).decisions,
            ["evict anti-affinity"],
        )


@pytest.mark.parametrize("kind", ["evictions", "surges"])
def test_a_step_that_another_mover_has_claimed_counts_at_once(kind):
    items = deployed(0, 1, 1)
    other = simulator_of(items).cache.pods["web-1"]
    claims = Claims(**{kind: frozenset({short_id(other)})})
    expect(decide(items, claims=claims).decisions, ["wait being moved"])


def test_a_workload_that_was_moved_is_waited_for_until_it_has_its_pods():
    items = new(deployed(1, 1, spec={"minReadySeconds": 200}), 1)
    steps = decide(items, moved={WEB: 2})
    assert (steps.short, steps.due) == (("default/Deployment/web has 1 of 2 pods available",), EPOCH + 205)


def failing(**status):
    return new(released(deployed(0, 1)), 1, inf, **status)


NEVER_MADE = scaled(released(deployed(0)), 1)
FAILURES = {
    "CrashLoopBackOff": failing(containerStatuses=waiting("CrashLoopBackOff")),
    "ImagePullBackOff": failing(containerStatuses=waiting("ImagePullBackOff")),
    "CreateContainerConfigError": failing(containerStatuses=waiting("CreateContainerConfigError")),
    "FailedMount": [*failing(phase="Pending"), warning("FailedMount", 'configmap "c" not found')],
    "FailedCreatePodSandBox": [*failing(phase="Pending"), warning("FailedCreatePodSandBox", "no address")],
    "OutOfcpu": [*failing(), warning("OutOfcpu", "no room", name="web-h-x")],
    "denied": [*NEVER_MADE, warning("FailedCreate", "denied", "ReplicaSet", "web-h")],
}
SLOW_STARTS = [
    failing(containerStatuses=waiting("ContainerCreating")),
    [*failing(phase="Pending"), warning("FailedMount", "timed out waiting")],
    [*failing(phase="Pending"), warning("FailedCreatePodSandBox", "no address", at=EPOCH + 5)],
    [*NEVER_MADE, warning("FailedCreate", "denied", "ReplicaSet", "web-h", at=EPOCH - 1)],
    [*NEVER_MADE, warning("FailedCreate", "denied", "ReplicaSet", "other")],
]


@pytest.mark.parametrize("reason", FAILURES)
def test_after_a_failure_the_only_step_is_to_give_back(reason):
    steps = decide([*FAILURES[reason], *stateful(0, 1, 1)])
    assert reason in steps.failure
    expect(steps.decisions, ["give_back"])


@pytest.mark.parametrize("items", SLOW_STARTS)
def test_a_slow_start_is_no_failure(items):
    steps = decide(items)
    assert steps.failure == ""
    expect(steps.decisions, ["wait its replacement"])


def test_a_pod_is_not_given_back_to_a_replica_set_that_would_delete_it():
    expect(decide(rolling_out(failing()), steps_back), ["wait would delete it"])
    expect(decide(rolling_out(new(released(deployed(0, 1)), 1)), steps_back), ["give_back"])


def test_a_release_records_the_pods_that_were_available():
    (decision,) = decide(deployed(0, 1, 1)).decisions
    assert decision.available == 3
    assert Goal((), frozenset(), 0).after(decision).moved == {key_of_workload(decision.pod): 3}


def test_a_replication_controller_is_given_time_to_make_its_replacement_too():
    controller = build.workload("ReplicationController", build.pod("web", "web"), 2, selector={"app": "web"})
    pods = build.replicas(0, 1, meta=build.owned_by("ReplicationController", "web", "v1"))
    items = changed([controller | {"apiVersion": "v1"}, *pods], 1, metadata={"deletionTimestamp": stamp(NOW)})
    consent = Consent(outages=frozenset({("default", "*")}))
    expect(decide(items, consent=consent).decisions, ["wait web-1 is not available"])


def test_no_pod_is_released_while_a_webhook_on_updates_is_down():
    rule = {"apiGroups": [""], "apiVersions": ["v1"], "operations": ["UPDATE"], "resources": ["pods"]}
    (with_no_webhook,) = decide(deployed(0)).decisions
    (decision,) = decide([*deployed(0), service("policy"), build.webhook("policy", rules=[rule])]).decisions
    assert (with_no_webhook.step, decision.step) == ("release", "wait")
    assert "so the pod cannot be released" in str(decision.cause)


def test_no_pod_is_evicted_whose_owner_is_not_known_to_make_another():
    owner = {"apiVersion": "example.test/v1", "kind": "Fleet", "name": "web", "uid": "u", "controller": True}
    (decision,) = decide(build.replicas(0, 1, 1, meta={"ownerReferences": [owner]})).decisions
    assert decision.step == "wait"
    assert "What a Fleet.example.test does when its pod goes is not known" in str(decision.cause)
