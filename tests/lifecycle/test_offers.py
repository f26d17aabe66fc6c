"""Filter, and the time between it and the bind."""

import pytest

from extender.lifecycle.bind.filtering import HELD_BACK
from extender.lifecycle.events import Filter, Prioritize
from extender.model.kinds import CORE
from extender.readers.pods.objects import read_node
from tests.harness import build
from tests.harness.build import (
    HOST,
    ZONE,
    claim,
    known,
    mounts,
    namespace,
    node,
    nodes,
    rules,
    term,
    weighted,
)
from tests.harness.in_process import raw, read
from tests.harness.script import Script, version_of
from tests.lifecycle.test_transitions import FAILED

DB = known("db", "db", apart=[term("db")], volumes=mounts("data"))
RIVAL = known("rival", "db")
A, B = (known(name, "web", apart=[term("web")]) for name in "ab")
GANG = {"scheduling.x-k8s.io/pod-group": "g"}


def volume(key, value):
    return build.volume("pv", key, value, claimRef={"namespace": "default", "name": "data"})


def lasts(script, uid="db"):
    """The pod's state, its node, and the seconds for which it keeps them."""
    state, node, started = script.state(uid), script.cache.pods[uid].node, script.now
    while state and script.state(uid) == state and script.now < started + 1000:
        script.wait(1, step=1)
    return state, node, round(script.now - started)


def failed(message):
    return DB | {"status": {"conditions": [FAILED["conditions"][0] | {"message": message}]}}


def nominated(name):
    return DB | {"status": {"nominatedNodeName": name}}


SELECTED, BOUND = claim("data", selected="n0"), claim("data", selected="n0", volume="pv")


@pytest.mark.parametrize(
    ("events", "expected"),
    [
        ([], ("Offered", "", 660)),
        ([SELECTED], ("Assumed", "n0", 660)),
        ([BOUND], ("Assumed", "n0", 30)),
        ([SELECTED, BOUND], ("Assumed", "n0", 30)),
        ([SELECTED, claim("data", selected="n1")], ("Assumed", "n1", 660)),
        ([SELECTED, claim("data")], ("Offered", "", 660)),
        ([SELECTED, failed("provisioning failed")], ("Assumed", "n0", 30)),
        ([failed("provisioning failed")], ("Offered", "", 30)),
        ([DB], ("Offered", "", 660)),
        ([volume(HOST, "n1")], ("Assumed", "n1", 660)),
        ([volume(ZONE, "z0")], ("Offered", "", 660)),
        ([volume(HOST, "n9")], ("Offered", "", 660)),
        ([nominated("n2")], ("Assumed", "n2", 660)),
        ([nominated("n2"), claim("data")], ("Assumed", "n2", 660)),
        ([nominated("n2"), SELECTED], ("Assumed", "n0", 660)),
        ([claim("data", ns="other", selected="n0"), claim("more", selected="n0")], ("Offered", "", 660)),
        ([build.storage_class()], ("Offered", "", 660)),
    ],
)
def test_what_announces_a_node_and_how_long_it_counts(events, expected):
    script = Script([*nodes(4), DB, claim("data")])
    script.allowed(DB)
    for item in events:
        script.event(item)
    assert (script.allowed(RIVAL) == HELD_BACK) == (expected[0] == "Offered")
    assert lasts(script) == expected
    assert script.records.resets["db"].reason == "offer_expired"


@pytest.mark.parametrize(
    ("items", "offered", "expected"),
    [
        ([claim("data")], ["n1"], ("Assumed", "n1", 660)),
        ([], ["n0", "n1"], ("Offered", "", 660)),
        ([BOUND], ["n1"], ("Offered", "", 30)),
    ],
)
def test_a_pod_with_an_unbound_claim_and_one_node_counts_there_at_once(items, offered, expected):
    script = Script([*nodes(2), DB, *items])
    script.allowed(DB, offered)
    assert lasts(script) == expected


def test_in_a_snapshot_an_absent_claim_holds_nobody_back():
    script = Script([*nodes(2), DB], watched=())
    script.allowed(DB)
    assert script.allowed(RIVAL) == ["n0", "n1"]


def test_an_announcement_from_before_the_attempt_says_nothing():
    script = Script([*nodes(2), claim("data")])
    script.event(SELECTED)
    script.event(failed("no"))
    assert script.state("db") is None
    script.allowed(DB)
    script.event(volume(ZONE, "z0"))
    assert script.state("db") == "Offered"


@pytest.mark.parametrize("pod", [nominated("n1"), version_of(nominated("n1"), 0, volumes=[])])
def test_a_nomination_announces_nothing_if_it_is_old_or_no_volume_is_made(pod):
    script = Script(
        [*nodes(2), claim("data"), pod if pod["spec"]["volumes"] else version_of(DB, 0, volumes=[])]
    )
    script.allowed(pod)
    script.event(pod)
    assert script.state("db") == "Offered"


def test_a_claim_announces_a_pod_that_only_filter_has_seen():
    script = Script([*nodes(2), claim("data")])
    script.allowed(DB)
    script.event(SELECTED)
    assert script.allowed(RIVAL) == ["n1"]


def test_a_claim_does_not_move_a_pod_that_is_being_bound():
    script = Script([*nodes(2), DB, claim("data")])
    script.allowed(DB)
    script.bind(DB, "n1")
    script.event(SELECTED)
    assert (script.state("db"), script.cache.pods["db"].node) == ("Accepted", "n1")


@pytest.mark.parametrize("order", [1, -1], ids=["pod first", "claim first"])
@pytest.mark.parametrize(("scheduler", "node"), [(build.SCHEDULER, "n0"), ("batch", "")])
def test_the_standby_follows_announcements_for_its_own_schedulers_pods(order, scheduler, node):
    script = Script(nodes(2))
    for item in [version_of(DB, 0, schedulerName=scheduler), SELECTED][::order]:
        script.event(item)
    assert script.cache.pods["db"].node == node


def test_a_scheduler_that_has_called_is_followed_too():
    script = Script(nodes(2))
    script.allowed(known("p", schedulerName="batch"))
    script.event(version_of(DB, 0, schedulerName="batch"))
    script.event(SELECTED)
    assert script.cache.pods["db"].node == "n0"


@pytest.mark.parametrize(
    ("pod", "items", "expected"),
    [
        (DB, [SELECTED], ("Assumed", "n0", 660)),
        (DB, [claim("data")], (None, "", 0)),
        (DB, [BOUND], ("Offered", "", 30)),
        (failed("no"), [BOUND], (None, "", 0)),
        (version_of(DB, 0, schedulingGates=[{"name": "g"}]), [SELECTED], (None, "", 0)),
        (version_of(DB, 0, volumes=[]), [], (None, "", 0)),
    ],
)
def test_at_the_start_pods_whose_bind_may_be_due_are_adopted(pod, items, expected):
    script = Script([*nodes(2), known("first"), pod, *items])
    script.wait(0.001, step=0.001)
    assert (script.allowed(RIVAL) == HELD_BACK) == (expected[0] == "Offered")
    assert lasts(script) == expected


def test_a_pod_that_is_held_back_loses_its_own_offer():
    script = Script([*nodes(2), DB, RIVAL, claim("data")])
    script.allowed(RIVAL)
    assert (script.allowed(DB), script.state("db")) == (HELD_BACK, None)
    script.event(SELECTED)
    script.event(claim("data"))
    assert (script.allowed(RIVAL), script.state("rival")) == (HELD_BACK, None)
    reset = script.records.resets["rival"]
    assert (reset.reason, reset.at) == ("refused_again", script.now)


def test_a_preference_holds_nobody_back():
    script = Script([*nodes(2), claim("data")])
    script.allowed(known("db", "db", apart=[weighted(1, term("db"))], volumes=mounts("data")))
    assert script.allowed(RIVAL) == ["n0", "n1"]


@pytest.mark.parametrize(("bound_after", "measured"), [(0.1, ("ended", 0.1)), (0.5, ("timeout", 0.15))])
def test_filter_waits_for_an_earlier_bind_until_bind_wait_is_over(bound_after, measured):
    script = Script([*nodes(3), A, B], bind_wait=0.25)
    script.allowed(A)
    script.allowed(A)
    script.now += 0.1
    call = script.call(Filter(script.current(B), ["n0", "n1", "n2"]))
    assert call not in script.replies
    script.wait(bound_after, step=0.050001)
    script.bind(A, "n0")
    assert (script.measured("barrier"), list(script.replies[call])) == (
        [measured],
        ["n0"] * (measured[0] == "ended"),
    )


@pytest.mark.parametrize("options", [{"labels": GANG}, {"volumes": mounts("data")}])
def test_a_pod_whose_bind_cannot_be_undone_is_filtered_only_once_the_watch_has_reached_it(options):
    script = Script([*nodes(2), claim("data")], bind_wait=0.25)
    call = script.call(Filter(read(version_of(known("p", **options), 200)), ["n0", "n1"]))
    script.wait(0.4)
    assert str(script.replies[call]) == "the cache has not caught up with the API server yet"
    assert script.call(Filter(read(version_of(known("q"), 200)), ["n0"])) == {}


@pytest.mark.parametrize(
    ("others", "passed"),
    [
        ([], 3),
        ([known("mate", labels=GANG, apart=[term("job")])], 1),
        ([known("mate", labels=GANG, apart=[weighted(1, term("job"))])], 3),
        ([known("mate", labels=GANG, apart=[term("job")], ns="other")], 3),
        ([known("stranger", apart=[term("job")])], 3),
        ([known("owner", on="n0", extra=rules(apart=[term("job", maxPerDomain=2)]))], 1),
    ],
)
def test_a_member_of_a_gang_gets_one_node_only_if_a_rule_concerns_the_gang(others, passed):
    member = known("m", "job", labels=GANG)
    script = Script([*nodes(3), member, *others])
    reply = script.call(Filter(script.current(member), ["n0", "n1", "n2"]))
    assert list(reply.values()) == ["node(s) weren't the one chosen for this member of a pod group"] * (
        3 - passed
    )
    assert lasts(script, "m")[::2] == ("Assumed" if passed == 1 else "Offered", 30)


def test_refusals_are_counted_by_reason_and_end_an_offer():
    script = Script([*nodes(3), A])
    script.allowed(A)
    for i in range(2):
        script.event(known(f"w{i}", "web", on=f"n{i}"))
    assert script.allowed(A, ["n0", "n1", "n9"]) == []
    assert sorted(script.measured("refusals")) == [("anti_affinity", 2), ("unknown_node", 1)]
    reset = script.records.resets["a"]
    assert (script.state("a"), reset.reason, reset.at) == ("Waiting", "refused_again", script.now)


def test_a_node_that_only_the_request_has_is_judged_and_scored_by_its_labels():
    pod = known("p", near=[weighted(5, term("db", ZONE))], apart=[term("web", ZONE)])
    script = Script([*nodes(3), known("db", "db", on="n0"), known("web", "web", on="n1")])
    new = [read_node(raw(node(name, zone))) for name, zone in (("a", "z0"), ("b", "z1"))]
    refused = script.call(Filter(script.current(pod), ["a", "b", "n1", "n2"], new))
    assert refused == dict.fromkeys(["b", "n1"], "node(s) didn't match pod anti-affinity rules")
    assert script.call(Prioritize(script.current(pod), ["a", "n2"], new)) == {"a": 100, "n2": 0}


@pytest.mark.parametrize("watched", [CORE, ()])
def test_a_pod_cannot_be_judged_without_its_uid_or_a_namespace_that_matters(watched):
    picky = term("web", namespaceSelector={"matchLabels": {"team": "a"}})
    script = Script([*nodes(1), namespace("default"), known("o", on="n0", apart=[picky])], watched=watched)
    no_uid = "the pod has no metadata.uid, so it cannot be told from other pods"
    assert str(script.call(Filter(read(build.pod("p")), ["n0"]))) == no_uid
    unknown = "a namespaceSelector needs the labels of the unknown Namespace {}"
    assert script.allowed(known("p", "web", ns="new")) == unknown.format("new")
    for name in ("x", "y"):
        script.event(known(name, "web", on="n0", ns=name))
    assert script.allowed(known("q", apart=[picky])) == (["n0"] if watched else unknown.format("x, y"))


def test_every_pod_is_adopted_with_what_it_needs_to_follow_its_announcement():
    idle = known("idle", volumes=mounts("other"))
    script = Script([*nodes(2), idle, nominated("n1"), claim("other"), BOUND])
    script.wait(0.2)
    script.event(nominated("n1"))
    assert script.state("db") == "Offered"
    script.event(nominated("n0"))
    assert (script.state("db"), script.cache.pods["db"].node) == ("Assumed", "n0")


def test_an_announcement_is_dated_against_the_offer_also_once_the_pod_is_assumed():
    script = Script([*nodes(2), claim("data")])
    script.event(failed("earlier"))
    script.allowed(DB)
    script.event(SELECTED)
    script.event(failed("later"))
    script.event(claim("data"))
    assert script.state("db") == "Offered"


@pytest.mark.parametrize(
    ("earlier", "later", "passed"),
    [
        (A, B, HELD_BACK),
        (known("a", "db", apart=[term("db")]), B, ["n0"]),
        (known("a", "web", apart=[term("web")], ns="other"), B, ["n0"]),
    ],
)
def test_only_a_replicas_own_twins_crowd_it_out(earlier, later, passed):
    script = Script(nodes(1), bind_wait=0.25)
    script.allowed(earlier)
    script.wait(1)
    assert script.allowed(later) == passed


@pytest.mark.parametrize(
    ("owners_term", "rival", "held_back"),
    [
        (term("db", maxPerDomain=2), RIVAL, True),
        (term("db", maxPerDomain=2), known("p", "web"), False),
        (term("web", maxPerDomain=2), known("p", "web"), False),
        (term("db"), RIVAL, False),
    ],
)
def test_two_pods_with_no_terms_are_rivals_only_under_a_cap_that_counts_both(owners_term, rival, held_back):
    script = Script([*nodes(3), known("owner", on="n2", extra=rules(apart=[owners_term])), claim("data")])
    script.allowed(known("db", "db", volumes=mounts("data")))
    assert (script.allowed(rival) == HELD_BACK) == held_back


def test_match_all_is_met_by_a_single_partner():
    script = Script([*nodes(2), known("db", "db", on="n0")])
    assert script.allowed(known("p", extra=rules(near=[term("db", match="all")]))) == ["n0"]


def test_a_share_is_rounded_up():
    script = Script([*nodes(2), known("a", "db", on="n0"), known("b", "db", on="n1")])
    assert script.allowed(known("p", "db", extra=rules(apart=[term("db", maxPerDomain="1/2")]))) == [
        "n0",
        "n1",
    ]


def test_a_member_of_a_gang_is_held_back_while_a_rivals_node_is_unknown():
    member = known("m", "web", labels=GANG)
    script = Script([*nodes(3), A, member])
    script.allowed(A)
    assert script.allowed(member) == HELD_BACK


def test_a_known_node_stays_allowed_when_all_that_only_the_request_has_are_refused():
    pod = known("p", apart=[term("web", ZONE)])
    script = Script([*nodes(2), known("web", "web", on="n1"), pod])
    script.call(Filter(script.current(pod), ["a", "n0"], [read_node(raw(node("a", "z1")))]))
    assert script.state("p") == "Offered"


def test_a_strict_preference_sees_a_node_that_only_the_request_has():
    pod = known("p", extra=rules(near=[weighted(1, term("db", ZONE), strict=True)]))
    script = Script([*nodes(2), known("db", "db", on="n0"), pod])
    refused = script.call(Filter(script.current(pod), ["a", "n1"], [read_node(raw(node("a", "z0")))]))
    assert list(refused) == ["n1"]


def test_a_pod_that_no_rule_concerns_is_not_held_back():
    script = Script([*nodes(2), DB, claim("data")])
    script.allowed(DB)
    assert script.allowed(known("other", "other", apart=[term("other")])) == ["n0", "n1"]
