"""Each fault strikes in the middle of a burst. docs/faults.md says what should happen."""

import signal
import sys
import threading
import time
from concurrent.futures import ThreadPoolExecutor
from functools import partial

import pytest

from extender.runtime.core import MAX_BINDS
from tests.harness.build import HOST, known, loners, nodes, pod, term
from tests.harness.client import pod_path
from tests.harness.control_plane import answers
from tests.harness.extender import command
from tests.harness.processes import stays, wait_for
from tests.harness.proxy import after, answer, lose_reply, lose_request

SIZE = 30
BINDS, WATCHES = "POST .*/binding", "watch=true"
READS = r"GET /api/v1/namespaces/default/pods/"


@pytest.fixture
def burst(stage, client, proxy):
    """Starts a burst, and returns when a third of it is bound and the rest is still to come."""

    def begin(*flags, **options):
        client.create(*nodes(SIZE))
        extender = stage.start("--max-staleness=4", *flags, **options)
        client.create(*loners(SIZE // 3))
        client.wait_placed(SIZE // 3)
        return extender

    return begin


def rest(client):
    client.create(*loners(SIZE - SIZE // 3, start=SIZE // 3))


def rest_in_flight(client, proxy):
    """Returns the gate that holds their Bindings."""
    gate = threading.Event()
    fault = proxy.fail(BINDS, after(gate), times=5)
    rest(client)
    wait_for(lambda: fault.hits == 5)
    return gate


def test_the_api_server_is_killed(burst, stage, client, plane, proxy):
    extender = burst()
    gate = rest_in_flight(client, proxy)
    plane.apiserver.stop()
    gate.set()
    wait_for(lambda: not extender.ready)
    assert "stale" in extender.filter(known("x"), ["n0"])["Error"]
    assert "stale" in extender.bind(known("x"), "n0")
    assert extender.get("/healthz").status == 200
    plane.apiserver.start()
    plane.wait_ready()
    stage.ends_well(SIZE)


@pytest.mark.parametrize("expired", [False, True], ids=["replayed", "410 in the stream"])
def test_pods_are_deleted_and_made_again_while_the_watch_is_down(burst, stage, client, proxy, expired):
    extender = burst()
    outage = proxy.fail(WATCHES, answer(503), times=1e9)
    proxy.expire_watches() if expired else proxy.cut_watches()
    lists = proxy.fail(r"GET /api/v1/\w+\?", answer(503), times=1e9)
    client.each(client.delete, [f"web-{i}" for i in range(5)])
    client.create(*loners(5))
    rest(client)
    wait_for(lambda: outage.hits + lists.hits > 6)
    outage.times = lists.times = 0
    stage.ends_well(SIZE)
    assert bool(extender.metric("relists_total")) == expired


def test_a_continue_token_expires(burst, stage, client, proxy):
    client.create(*(pod(f"other{i}", schedulerName="other") for i in range(510)))
    extender = burst()
    fault = proxy.fail("continue=", answer(410), times=2)
    wait_for(lambda: proxy.expire_watches() or fault.hits, interval=0.5)
    rest(client)
    wait_for(lambda: extender.metric("relists_total", resource="pods"))
    stage.ends_well(SIZE)


@pytest.mark.parametrize(
    "fault", [answer(429, **{"Retry-After": "1"}), answer(500), answer(503)], ids=[429, 500, 503]
)
def test_the_server_answers_with_errors(burst, stage, client, proxy, fault):
    burst()
    faults = [proxy.fail(pattern, fault, times=4) for pattern in (BINDS, WATCHES, READS, "PATCH")]
    proxy.cut_watches()
    rest(client)
    stage.ends_well(SIZE)
    assert faults[0].hits == 4


def test_a_throttled_request_is_made_again_no_sooner_than_the_server_asks(stage, client, proxy):
    _, first, *_ = client.create(*nodes(1), *loners(1), *(pod(f"p{i}", on="n0") for i in range(510)))
    times = {pattern: [] for pattern in (r"/pods\?.*continue=", r"/nodes\?.*watch=true", BINDS)}

    def throttle_once(exchange, seen):
        seen.append(time.monotonic())
        exchange.relay() if len(seen) > 1 else answer(429, **{"Retry-After": "2"})(exchange)

    for pattern, seen in times.items():
        proxy.fail(pattern, partial(throttle_once, seen=seen), times=2)
    extender = stage.start(scheduler=False)
    assert extender.bind(first, "n0") == ""
    wait_for(lambda: all(len(seen) == 2 for seen in times.values()))
    assert all(second - first >= 2 for first, second in times.values())
    assert proxy.count(r"GET /api/v1/pods\?(?!.*(watch|continue))") == 1

    extender.stop()  # Or one of its requests could meet the fault that is meant for the command.
    encodings = []
    proxy.fail(
        r"GET (?!.*watch=true)",
        lambda exchange: (encodings.append(exchange.headers["Accept-Encoding"]), answer(429)(exchange)),
    )
    assert command("explain", "p0", f"--kubeconfig={proxy.kubeconfig}").returncode == 0
    assert encodings == ["gzip"]


def test_a_watch_that_trickles_is_stale(stage, client, proxy):
    client.create(*nodes(2))
    extender = stage.start("--max-staleness=4")
    client.create(pod("warm"))
    client.wait_node("warm")
    proxy.trickle = 0.5
    client.create(*(pod(f"p{i}") for i in range(60)))
    client.create(pod("db", "db", on="n0"))
    client.create(pod("shy", apart=[term("db")], nodeSelector={HOST: "n0"}))
    wait_for(lambda: not extender.ready)
    assert "stale" in extender.filter(known("x"), ["n0"])["Error"]
    proxy.trickle = 0
    stage.ends_well(62)


def test_a_relist_that_outlasts_the_limit_ends_and_hands_nothing_over(stage, client, proxy):
    client.create(*nodes(10), *(pod(f"p{i}", on=f"n{i % 10}", schedulerName="other") for i in range(510)))
    extender, gate = stage.start("--max-staleness=2", scheduler=False), threading.Event()
    fault = proxy.fail("continue=", after(gate))
    wait_for(lambda: proxy.expire_watches() or fault.hits, interval=0.5)
    wait_for(lambda: not extender.ready)
    stays(
        lambda: extender.filter(known("x"), ["n0"])["Error"] and answers(extender.status_url + "/leasez"), 18
    )
    gate.set()
    stage.in_step()
    assert extender.metric("relists_total", resource="pods") == 1


def test_a_server_that_may_not_read_claims_says_so_until_it_may_and_commands_cope(
    stage, client, plane, account
):
    released = [
        (["namespaces", "nodes", "pods"], ["list", "watch"]),
        (["pods"], ["get"]),
        (["pods/binding"], ["create"]),
        (["pods/status"], ["patch"]),
    ]
    rules = [{"apiGroups": [""], "resources": resources, "verbs": verbs} for resources, verbs in released]
    client.patch("/apis/rbac.authorization.k8s.io/v1/clusterroles/affinity-extender", {"rules": rules})
    for binding in ("affinity-scheduler", "affinity-scheduler-volumes", "affinity-extender-preemption"):
        plane.kubectl("delete", "clusterrolebinding", binding, "--ignore-not-found")
    client.create(*nodes(3), *loners(4))
    done = command("explain", "web-0", f"--kubeconfig={account.kubeconfig}")
    assert (done.returncode, done.stderr) == (0, "")
    extender = stage.start(kubeconfig=account.kubeconfig, ready=False)
    lacking = "lacks the right to list and watch persistentvolumeclaims"
    wait_for(lambda: "list and watch persistentvolumeclaims" in extender.log)
    wait_for(lambda: lacking in extender.filter(known("x"), ["n0"])["Error"])
    assert not extender.ready
    storage = ["persistentvolumeclaims", "persistentvolumes", "storageclasses"]
    rules.append({"apiGroups": ["", "storage.k8s.io"], "resources": storage, "verbs": ["list", "watch"]})
    client.patch("/apis/rbac.authorization.k8s.io/v1/clusterroles/affinity-extender", {"rules": rules})
    stage.ends_well(3)
    wait_for(lambda: "create and patch on events" in extender.log)


@pytest.mark.parametrize(
    "last_words", [b'{"type":"ADDED","object":{"metad', b'{"type":"ADDED","obj\n'], ids=["cut", "garbled"]
)
def test_an_event_is_truncated(burst, stage, client, proxy, last_words):
    extender = burst()
    gate = rest_in_flight(client, proxy)
    proxy.cut_watches(last_words)
    gate.set()
    stage.ends_well(SIZE)
    assert extender.metric("watch_failures_total")


def test_a_connection_goes_silent(burst, stage, client, proxy):
    extender = burst()
    wait_for(
        lambda: proxy.silence_watches() or extender.metric("watch_failures_total", resource="pods"),
        interval=0.2,
    )
    rest(client)
    stage.ends_well(SIZE)


def test_a_quiet_cluster_is_not_a_stale_one(stage):
    extender = stage.start("--max-staleness=4", scheduler=False)
    stays(lambda: extender.ready, 9)
    assert extender.metric("watch_failures_total") == 0


@pytest.fixture
def account(plane, proxy):
    """The extender as the manifests' ServiceAccount, with its token in a file."""

    class Account:
        path = plane.directory / "token"
        kubeconfig = plane.write_kubeconfig("account", proxy.url, {"tokenFile": str(path)})

        def grant(self):
            plane.kubectl("apply", "-k", "manifests/base")

        def rotate(self):
            self.path.write_text(
                plane.kubectl("create", "token", "affinity-extender", "-n", "affinity-system").stdout
            )

    account = Account()
    account.grant()
    account.rotate()
    return account


def test_the_token_is_rotated(burst, stage, client, proxy, account):
    burst(kubeconfig=account.kubeconfig)
    old = account.path.read_text().strip()
    account.rotate()
    # The server would go on taking the old one for a while.
    proxy.fail(
        "",
        lambda exchange: (
            answer(401)(exchange) if old in exchange.headers["Authorization"] else exchange.relay()
        ),
        1e9,
    )
    rest(client)
    stage.ends_well(SIZE)


def test_permissions_are_taken_away_and_given_back(burst, stage, client, plane, account):
    extender = burst(kubeconfig=account.kubeconfig)
    plane.kubectl("delete", "clusterrolebinding", "affinity-extender")
    rest(client)
    wait_for(lambda: not extender.ready)
    wait_for(lambda: 'cannot watch resource "pods"' in extender.log)
    account.grant()
    stage.ends_well(SIZE)


@pytest.mark.parametrize(
    "fault", [lose_reply, lose_request, answer(504), answer(409)], ids=["after", "before", 504, 409]
)
def test_binds_fail(burst, stage, client, proxy, fault):
    extender = burst()
    proxy.fail(BINDS, fault, times=8)
    rest(client)
    stage.ends_well(SIZE)
    assert (extender.metric("resets_total", reason="bind_failed") > 0) == (fault is not lose_reply)


def test_an_unknown_outcome_keeps_its_reservation_and_the_lost_binding_can_never_land(stage, client, proxy):
    _, first, second = client.create(*nodes(1), *loners(2))
    extender, late = stage.start(scheduler=False), []
    proxy.fail(BINDS, lambda exchange: (late.append(exchange), exchange.hang_up()))
    reads = proxy.fail(READS, answer(503), times=1e9)
    assert extender.bind(first, "n0")
    wait_for(lambda: reads.hits > 3)
    assert extender.allowed(second, ["n0"]) == []
    assert extender.get("/explain/default/web-0").json()["placement"]["state"] == "Reserved on n0"
    reads.times = 0
    wait_for(lambda: extender.allowed(second, ["n0"]))
    assert extender.bind(second, "n0") == ""
    assert late[0].forward().status == 409
    late[0].upstream.close()
    assert client.placements() == {"web-0": None, "web-1": "n0"}
    assert (
        extender.get("/explain/default/web-0").json()["placement"]["lastReset"]["previously"]
        == "Reserved on n0"
    )


def test_pods_are_deleted_and_made_again_in_mid_bind(burst, stage, client, proxy):
    burst()
    gate = rest_in_flight(client, proxy)
    wait_for(lambda: sum(map(bool, client.placements().values())) == SIZE - 5)
    held = [name for name, node in client.placements().items() if not node]
    client.each(client.delete, held)
    client.create(*(each for each in loners(SIZE) if each["metadata"]["name"] in held))
    gate.set()
    stage.ends_well(SIZE)


def test_binds_are_repeated_and_checked_with_no_filter_before(stage, client, proxy):
    *_, first, second, third = client.create(*nodes(2), *loners(3))
    extender = stage.start(scheduler=False)
    assert extender.bind(first, "n0") == extender.bind(first, "n0") == ""
    assert "already bound" in extender.bind(first, "n1")
    assert "anti-affinity" in extender.bind(second, "n0")
    assert extender.bind(third, "n1") == ""
    assert "gone" in extender.bind(known("web-1", uid="another"), "n1")
    stage.ends_well(2)


def change_as_the_binding_is_sent(client, proxy, name, **metadata):
    change = {"metadata": metadata}
    proxy.fail(BINDS, lambda exchange: (client.patch(pod_path(name), change), exchange.relay()))


def test_a_change_that_no_rule_can_see_does_not_fail_a_bind(stage, client, proxy):
    _, waiting = client.create(*nodes(1), *loners(1))
    extender = stage.start(scheduler=False)
    change_as_the_binding_is_sent(client, proxy, "web-0", annotations={"note": "new"})
    assert extender.bind(waiting, "n0") == ""
    assert proxy.count(BINDS) == 2
    stage.ends_well(1)


def test_a_pod_that_is_relabelled_after_its_check_is_not_bound_on_the_old_labels(stage, client, proxy):
    *_, first, waiting = client.create(*nodes(2), *loners(1), pod("p"))
    extender = stage.start(scheduler=False)
    assert extender.bind(first, "n0") == ""
    change_as_the_binding_is_sent(client, proxy, "p", labels={"app": "web"})
    assert "409" in extender.bind(waiting, "n0")
    assert "nodeName" not in client.pod("p")["spec"]
    assert extender.allowed(client.pod("p"), ["n0", "n1"]) == ["n1"]
    assert extender.bind(waiting, "n1") == ""
    stage.ends_well(2)


def test_catching_up_never_writes_to_or_binds_a_namesake(stage, client):
    _, old = client.create(*nodes(1), pod("p"))
    client.delete("p")
    (new,) = client.create(pod("p"))
    extender = stage.start(scheduler=False)
    assert extender.allowed(old, ["n0"]) == ["n0"]
    assert "uid" in extender.bind(old, "n0").lower()
    assert client.pod("p") == new


def test_the_extender_is_killed(burst, stage, client, proxy):
    extender = burst()
    gate = rest_in_flight(client, proxy)
    extender.stop()
    gate.set()
    stage.restart_extender()
    stage.ends_well(SIZE)


def test_sigterm_finishes_the_binds_in_flight(stage, client, proxy):
    _, first = client.create(*nodes(1), *loners(1))
    extender, gate = stage.start(scheduler=False), threading.Event()
    fault = proxy.fail(BINDS, after(gate))
    with ThreadPoolExecutor() as pool:
        bind = pool.submit(extender.bind, first, "n0")
        wait_for(lambda: fault.hits)
        extender.child.send_signal(signal.SIGTERM)
        stays(lambda: extender.alive, 3)
        gate.set()
        assert bind.result() == ""
    assert (extender.child.wait(60), client.placements()) == (0, {"web-0": "n0"})
    assert f"Bound pod=default/web-0 uid={first['metadata']['uid']} node=n0" in extender.log


def test_the_scheduler_is_killed(burst, stage, client, proxy):
    burst()
    gate = rest_in_flight(client, proxy)
    stage.scheduler.stop()
    stage.start_scheduler()
    gate.set()
    stage.ends_well(SIZE)


def test_slow_binds_starve_neither_filter_nor_probes(stage, client, proxy):
    count, gate = MAX_BINDS + 80, threading.Event()
    client.create(*nodes(count), *loners(count))
    proxy.fail(BINDS, after(gate), times=1e9)
    extender = stage.start()
    wait_for(lambda: "binds are in flight already" in extender.log, interval=0.2)
    assert len(extender.allowed(known("plain"), ["n0"])) == 1
    assert answers(extender.url + "/readyz")
    gate.set()
    stage.ends_well(count)


POISONED = """
from extender.cli.main import main
from extender.lifecycle import informers
put = informers._put_pod
informers._put_pod = lambda context, pod: 1 / 0 if "poison" in pod.labels else put(context, pod)
main()
"""


def test_an_informer_that_raises_fails_healthz_and_recovers(burst, stage, client):
    extender = burst(program=[sys.executable, "-c", POISONED])
    extender.may_raise = True
    client.create(pod("poison", labels={"poison": "yes"}, schedulerName="other"))
    rest(client)
    wait_for(lambda: extender.get("/healthz").status == 503)
    client.delete("poison")
    stage.ends_well(SIZE)
    wait_for(lambda: extender.get("/healthz").status == 200)
