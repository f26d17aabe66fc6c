"""What keeps a pod where it is, or from running twice, whatever its workload's pace."""

import pytest

from extender.model.objects import INDEX_FAILURES
from extender.simulator.mover.goal import Consent
from tests.harness import build
from tests.harness.build import budget, deployed, stateful, term
from tests.mover.test_steps import CASES, DATA, NOW, WRITES_HOST, changed, claim, decide, expect, job
from tests.mover.world import stamp

ANY_OUTAGE = Consent(outages=frozenset({("default", "*")}))


def on_disruption(action):
    rule = {"action": action, "onPodConditions": [{"type": "DisruptionTarget", "status": "True"}]}
    return {"backoffLimit": 0 if action == "Ignore" else 9, "podFailurePolicy": {"rules": [rule]}}


def indexed(failures):
    return job(0, spec={"backoffLimitPerIndex": 1}, meta={"annotations": {INDEX_FAILURES: str(failures)}})


def counting(active, items):
    items[0]["status"] = {"active": active}
    return items


@pytest.mark.parametrize(
    ("items", "may_go"),
    [
        (job(0, spec=on_disruption("Ignore")), True),
        (job(0, spec=on_disruption("Count")), True),
        (job(0, spec=on_disruption("FailJob")), False),
        (indexed(0), True),
        (indexed(1), False),
        (counting(1, job(0, spec={"backoffLimit": 1})), True),
        (counting(2, job(0, spec={"backoffLimit": 1})), False),
        (counting(0, job(0, spec={"backoffLimit": 0})), False),
        (job(0, 1, spec={"backoffLimit": 1}), True),
        (changed(job(0, 1, spec={"backoffLimit": 1}), 1, metadata={"deletionTimestamp": stamp(NOW)}), False),
    ],
)
def test_a_jobs_pod_goes_only_if_the_job_survives_it(items, may_go):
    expect(decide(items).decisions, ["evict" if may_go else "wait could fail its Job"])


def on_nodes(kind, key, operator="In", value="n0"):
    terms = [{kind: [{"key": key, "operator": operator, "values": [value]}]}]
    return {"nodeAffinity": {"requiredDuringSchedulingIgnoredDuringExecution": {"nodeSelectorTerms": terms}}}


LOCAL = [build.claim("data", volume="pv"), build.volume("pv", build.HOST, "n0", local={"path": "/d"})]
PINNED = [
    stateful(0, nodeSelector={build.HOST: "n0"}),
    stateful(0, affinity=on_nodes("matchExpressions", build.HOST)),
    stateful(0, affinity=on_nodes("matchFields", "metadata.name")),
    stateful(0, nodeSelector={build.HOST: "n0"}, affinity=on_nodes("matchExpressions", "a", "NotIn")),
    [*stateful(0, volumes=DATA), *LOCAL],
    changed(stateful(0, nodeSelector={build.HOST: "n0"}), 0, status=build.UNREADY),
]


@pytest.mark.parametrize("items", PINNED)
def test_a_pinned_pod_goes_only_with_consent_and_then_stays_down(items):
    expect(decide(items).decisions, ["wait it is pinned to n0"])
    (decision,) = decide(items, consent=ANY_OUTAGE).decisions
    assert (decision.pod.name, decision.step, decision.stays_down) == ("db-0", "evict", True)


@pytest.mark.parametrize("status", [build.READY, build.UNREADY])
@pytest.mark.parametrize(
    "affinity",
    [on_nodes("matchExpressions", "disk"), on_nodes("matchExpressions", build.HOST, "NotIn", "n1")],
)
def test_no_consent_evicts_a_pod_that_only_has_no_place(affinity, status):
    items = changed(stateful(0, affinity=affinity), 0, status=status)
    expect(decide(items, consent=ANY_OUTAGE).decisions, ["wait affinity"])


def test_no_consent_overrides_a_budget():
    items = [*stateful(0), budget("db", minAvailable=1)]
    expect(decide(items, consent=ANY_OUTAGE).decisions, ["wait the budget db"])


def test_a_pod_with_no_controller_stays_where_its_eviction_is_in_doubt():
    gate = [
        *deployed(1, app="gate"),
        build.service("gate"),
        build.webhook("gate", resources=["pods/eviction"]),
    ]
    items = [*CASES["no controller"][0], *gate]
    expect(decide(items, consent=Consent(unmanaged_pods=True)).decisions, ["wait decides whether"])
    expect(decide([*deployed(0), *gate]).decisions, ["wait decides whether"])


@pytest.mark.parametrize(
    "name", ["emptyDir", "hostPath", "no controller", "a marked pod", "a single Recreate pod needs consent"]
)
def test_the_consent_that_is_asked_for_is_the_one_that_helps(name):
    items, _ = CASES[name]
    other = Consent(outages=frozenset({("other", "*")}))
    granted = other.granting(decide(items).decisions[0].cause)
    assert decide(items, trusted=["web"], consent=granted).decisions[0].step != "wait"
    assert granted.outages >= other.outages


def test_a_budget_that_cannot_be_read_keeps_every_pod():
    items = [*deployed(0), budget("web", minAvailable=[])]
    expect(decide(items).decisions, ["wait Whether a budget stops an eviction is not known"])


READ_ONLY = [{"name": "v", "persistentVolumeClaim": {"claimName": "data", "readOnly": True}}]


def disk(**fields):
    return [{"name": "v", "iscsi": {"iqn": "iqn.test", "targetPortal": "10.0.0.1", "lun": 0} | fields}]


@pytest.mark.parametrize(
    ("items", "wanted"),
    [
        ([*deployed(0, volumes=READ_ONLY), *claim("ReadWriteOnce")], "release"),
        ([*deployed(0, volumes=DATA), *claim("ReadWriteOnce")], "wait the ReadWriteOnce claim data"),
        (deployed(0, volumes=disk(readOnly=True)), "release"),
        (deployed(0, volumes=disk()), "wait two pods would write the"),
        (deployed(0, 1, **WRITES_HOST), "release"),
    ],
)
def test_only_a_writer_is_kept_from_running_twice(items, wanted):
    expect(decide(items, consent=Consent(host_paths=True)).decisions, [wanted])


def test_a_pod_that_waits_for_its_partner_does_not_hold_up_that_partners_outage():
    items = [*stateful(0), *deployed(0, near=[term("db")])]
    expect(decide(items, consent=ANY_OUTAGE).decisions, ["evict", "wait affinity"])
    items = [*stateful(0), *deployed(0, cpu="65", apart=[term("db")])]
    expect(decide(items, consent=ANY_OUTAGE).decisions, ["wait once the other pods", "wait Insufficient"])
