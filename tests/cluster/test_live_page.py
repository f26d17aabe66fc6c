"""The page follows a real API server."""

import json

import pytest
from playwright.sync_api import expect

from tests.harness.actors import Kubelets
from tests.harness.build import budget, loners, nodes, pod, term, workload
from tests.harness.client import pod_path
from tests.harness.extender import command
from tests.harness.processes import stays, wait_for
from tests.harness.proxy import answer

pytestmark = pytest.mark.xdist_group("browser")


def essence(scenario):
    return scenario and [
        scenario[key] for key in ("verdict", "summary", "pods", "workloads", "steps", "remedies")
    ]


def test_it_refreshes_itself_and_says_when_the_cache_cannot_be_trusted(stage, client, proxy, page):
    client.create(*nodes(1), *loners(2, on="n0"))
    outage = proxy.fail("GET", answer(503), times=1e9)
    page.goto(stage.start("--max-staleness=2", scheduler=False, ready=False).url)
    expect(page.get_by_role("alert")).to_contain_text("not synced")
    outage.times = 0
    expect(page.locator("#violations h2")).to_have_text("Broken rules 1")
    client.delete("web-0")
    expect(page.locator(".counts")).to_contain_text("0 broken rules")
    outage.times = 1e9
    expect(page.get_by_role("alert")).to_contain_text("stale")
    assert proxy.count("^(POST|PATCH|PUT)") == 0


def test_it_gives_the_commands_forecast_and_never_turns_green_for_want_of_budgets(
    stage, client, plane, proxy, page
):
    plane.controller_manager()
    client.create(*nodes(1), workload("Deployment", pod("web", "web"), 1), budget("web", minAvailable=1))
    extender = stage.start()
    with Kubelets(client):
        wait_for(lambda: "1/1" in plane.kubectl("get", "deploy").stdout)
    client.create(*nodes(3)[1:])
    wait_for(lambda: extender.metric("cache_objects", kind="nodes") == 3)
    for action in ("drain", "lose", "replace"):
        said = json.loads(
            command("what-if", action, "n0", "-ojson", f"--kubeconfig={proxy.kubeconfig}").stdout
        )
        url = f"{extender.url}/page/{action}?node=n0"
        wanted = essence(said["scenarios"][0])
        wait_for(
            lambda url=url, wanted=wanted: (
                essence(extender.pool.request("GET", url).json().get("scenario")) == wanted
            ),
            action,
        )
    page.goto(f"{extender.url}/#if=drain&node=n0")
    expect(page.locator("#verdict")).to_contain_text("Not ok")
    proxy.fail("GET .*poddisruptionbudgets", answer(503), times=1e9)
    expect(page.locator("#verdict")).to_contain_text("Unknown")


def test_an_answer_is_green_only_while_the_cluster_is_as_it_was(stage, client, plane, proxy, page):
    plane.controller_manager()
    client.create(*nodes(2), workload("Deployment", pod("web", "web", apart=[term("web")]), 2))
    extender = stage.start()
    with Kubelets(client):
        wait_for(lambda: "2/2" in plane.kubectl("get", "deploy").stdout)
    page.goto(f"{extender.url}/#resilience=1")
    expect(page.locator("#verdict")).to_have_class("good")

    outage = proxy.fail("GET", answer(503), times=1e9)
    expect(page.locator("#verdict")).to_have_class("unsure", timeout=20_000)
    outage.times = 0
    expect(page.locator("#verdict")).to_have_class("good")

    client.delete(next(iter(client.placements())))
    wait_for(lambda: "1/2" in plane.kubectl("get", "deploy").stdout)
    reply = extender.pool.request("GET", f"{extender.url}/page/resilience?")
    assert reply.headers.get("X-Freshness") or reply.json()["isFailing"]
    expect(page.locator("#verdict")).to_have_class("bad")


def test_a_label_that_nothing_reads_overtakes_no_forecast(stage, client):
    client.create(*nodes(2), *loners(1, on="n0"), pod("other", "other", on="n1"))
    extender = stage.start(scheduler=False)
    url = f"{extender.url}/page/lose?node=n0"
    wait_for(lambda: extender.pool.request("GET", url).status == 200)
    applied = extender.metric("events_total", resource="pods")
    done = []

    def relabel_and_ask():
        done.append(client.label(pod_path("other"), tick=str(len(done)), app=f"other-{len(done)}"))
        return "X-Freshness" not in extender.pool.request("GET", url).headers

    stays(relabel_and_ask, 3)
    assert extender.metric("events_total", resource="pods") > applied + 5


def test_an_open_group_stays_open_as_its_age_ticks(stage, client, page):
    client.create(*nodes(1), *(pod(f"p{i}", schedulerName="default-scheduler") for i in range(6)))
    page.goto(stage.start(scheduler=False).url)
    group = page.locator("#pending summary")
    expect(group).to_contain_text("It has waited unseen")
    group.click()
    expect(group).not_to_have_text(group.inner_text())
    expect(page.get_by_role("link", name="default/p0")).to_be_visible()
