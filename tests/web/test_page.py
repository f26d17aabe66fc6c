"""The page, in a real browser."""

import re

import pytest
from playwright.sync_api import expect

from tests.harness import tools
from tests.harness.build import (
    HOST,
    UNREADY,
    ZONE,
    budget,
    deployed,
    known,
    node,
    nodes,
    owned_by,
    replicas,
    service,
    term,
    weighted,
)
from tests.harness.extender import command
from tests.mover.test_steps import released

pytestmark = pytest.mark.xdist_group("browser")
PLATFORM = tools.ROOT / "examples/platform.yaml"
SHOP = tools.ROOT / "examples/cluster.yaml"


@pytest.fixture
def visit(page, start_extender):
    def visit(snapshot, address=""):
        page.extender = start_extender(f"--snapshot={snapshot}", "--no-budgets")
        page.goto(f"{page.extender.url}/#{address}")
        return page

    return visit


def title(page):
    return page.get_by_role("heading", level=1)


def test_from_the_first_screen_to_a_blocker_and_back(visit):
    page = visit(SHOP)
    expect(page.locator(".counts .bad")).to_have_text(
        ["1 pending pod", "1 workload at risk", "1 broken rule"]
    )
    expect(page.locator("#domains h3")).to_have_text(["zone-a (2)", "zone-b (2)", "zone-c (2)"])
    page.locator("#pending").get_by_text("shop/web-5").click()
    expect(title(page)).to_have_text("shop/web-5: 0 of 6 nodes allowed")
    expect(page.locator("main")).to_contain_text("Fix: tolerate dedicated=batch:NoSchedule")
    page.get_by_role("link", name="node-b1: refused").click()
    page.get_by_label("Group nodes by").select_option(HOST)
    expect(page.locator("#domains h3")).to_have_count(6)
    page.locator("#detail").get_by_role("link", name="shop/web-2").click()
    expect(page.locator("#placement")).to_contain_text("Bound on node-b1")
    expect(page.locator("#domains .own")).to_contain_text("node-b1")
    for step in (page.go_back, page.reload):
        step()
        expect(page.locator("#detail h2")).to_have_text("node-b1")
        expect(page.locator("#domains h3")).to_have_count(6)
        expect(page).to_have_title(f"shop/web-5 at node-b1 by {HOST} · affinity-extender")


def test_search_leads_to_pods_workloads_nodes_and_forecasts(visit):
    page = visit(SHOP)
    for text, link, heading in (
        ("cache-0", "shop/cache-0", "shop/cache-0: 4 of 6 nodes allowed"),
        ("WEB", "shop/Deployment/web", "shop/Deployment/web: 5 of 6 ready"),
        ("a1", "node-a1", "Node node-a1"),
    ):
        page.get_by_role("searchbox").fill(text)
        expect(title(page)).to_have_text(f"Search: {text}")
        page.get_by_role("link", name=link, exact=True).click()
        expect(title(page)).to_have_text(heading)
    expect(page.get_by_role("row", name="cpu")).to_contain_text("1.5 of 4")
    page.get_by_text("What if this node is drained?").click()
    expect(page.locator("main")).to_contain_text("Add 2 more nodes like node-a1")
    page.get_by_text("affinity-extender", exact=True).click()
    page.get_by_role("link", name="zone-a").click()
    page.get_by_text("What if zone-a is lost?").click()
    expect(page.get_by_role("row", name="Deployment/web")).to_contain_text("5 → 3")


def test_a_violation_shows_every_conflict_at_once_and_unreadable_rules_count(visit, write):
    others = [
        known("rival", "rival", on="n0"),
        known("far", "db", on="n1"),
        known("odd", on="n1", extra="nonsense: 1"),
    ]
    page = visit(
        write(
            [
                node("n0", unschedulable=True),
                node("n1"),
                *others,
                known("p", on="n0", apart=[term("rival")], near=[term("db")]),
            ]
        )
    )
    expect(page.locator("#unreadable")).to_contain_text("default/odd")
    page.locator("#violations a").first.click()
    expect(page.locator("#broken p")).to_have_text(["It is too far from:", "It conflicts with:"])
    expect(page.locator("#broken a")).to_have_text(["default/far", "default/rival"])


def test_it_says_when_the_server_is_down_and_recovers_alone(visit):
    page = visit(SHOP, "pod=shop/web-5")
    expect(page.locator("#age")).to_contain_text("A snapshot")
    page.get_by_role("link", name="node-b1: refused").click()
    page.extender.stop()
    expect(page.get_by_role("alert")).to_contain_text(
        "The server does not answer. What you see may be out of date"
    )
    page.locator("#detail").get_by_role("link", name="shop/web-2").click()
    expect(title(page)).to_have_text("shop/web-2")
    expect(page.locator(".node")).to_have_count(0)
    page.extender.start()
    expect(title(page)).to_contain_text("shop/web-2: 1 of 6")
    expect(page.get_by_role("alert")).to_be_hidden()


def fits_the_phone(page):
    page.set_viewport_size({"width": 375, "height": 700})
    return page.evaluate(
        "[...document.querySelectorAll('html, main *')]"
        ".every((each) => each.getBoundingClientRect().right <= 376)"
    )


def test_resilience_leads_to_its_forecast_and_back_by_keyboard_on_a_phone(visit, write):
    together = replicas(0, 3, app="api", cpu="1")
    page = visit(write([*nodes(6), *together, *replicas(0, 1, 2)]), "resilience=1")
    expect(page.locator("#verdict")).to_contain_text("1 of 2 workloads would go down")
    expect(page.locator("tbody tr").first).to_contain_text("ReplicaSet/api")
    assert fits_the_phone(page)
    page.get_by_role("link", name="down, 0 left").focus()
    page.keyboard.press("Enter")
    expect(title(page)).to_have_text("What if z0 is lost?")
    expect(title(page)).to_be_focused()
    expect(page.get_by_role("row", name="ReplicaSet/api").first).to_contain_text("outage")
    assert fits_the_phone(page)
    page.go_back()
    expect(title(page)).to_have_text("Resilience")


def test_an_upgrade_is_plotted_and_its_cure_has_a_command(visit, write):
    guarded = [*replicas(1, 2), budget("web", minAvailable=2)]
    page = visit(write([*nodes(3), *guarded]), "if=replace")
    expect(page.locator("#verdict")).to_contain_text("It sticks at n1, after 1 of 3 nodes")
    expect(page.locator("#timeline .replaced")).to_have_count(1)
    expect(page.locator("#timeline .stuck")).to_have_count(1)
    expect(page.locator("pre").first).to_contain_text("kubectl -n default patch pdb web")
    assert fits_the_phone(page)


def test_large_workloads_are_counted_whole_and_hide_no_other(visit, write):
    waiting = [known(f"big-{i}", "big", cpu="500", meta=owned_by("ReplicaSet", "big")) for i in range(600)]
    page = visit(write([*nodes(3), *waiting, known("small", cpu="500")]))
    page.locator("#pending summary").click()
    expect(page.locator("#pending")).to_contain_text("and 595 more")
    expect(page.locator("#pending").get_by_role("link", name="default/small")).to_be_visible()
    page.get_by_role("link", name="ReplicaSet/big").click()
    expect(page.locator(".card h2").first).to_have_text("Pending: 600 replicas")


def test_back_restores_a_search_whose_results_show_each_pods_state(visit):
    page = visit(SHOP)
    page.get_by_role("searchbox").fill("web-5")
    expect(title(page)).to_have_text("Search: web-5")
    expect(page.locator("main li")).to_have_text("shop/web-5pending")
    page.go_back()
    expect(page.get_by_role("searchbox")).to_have_value("")
    expect(title(page)).to_have_text("What needs attention")


def test_a_name_that_is_no_pod_gets_our_own_words(visit):
    page = visit(SHOP, "pod=shop/")
    expect(page.get_by_role("alert")).to_have_text("no unfinished pod shop/ is known")


def test_a_link_on_another_site_opens_it_and_that_sites_script_gets_nothing(page, start_extender):
    url = start_extender(f"--snapshot={SHOP}").url
    page.route(
        "http://127.0.0.2/",
        lambda route: route.fulfill(
            content_type="text/html", body=f'<a href="{url}/#pod=shop/web-5">wiki</a>'
        ),
    )
    page.goto("http://127.0.0.2/")
    assert (
        page.evaluate("url => fetch(url).then(() => 'read', () => 'refused')", url + "/violations")
        == "refused"
    )
    page.get_by_text("wiki").click()
    expect(title(page)).to_contain_text("shop/web-5: 0 of 6")


def test_names_and_labels_stay_text(visit, write):
    markup = "<img src=x onerror=alert(1)>"
    page = visit(
        write([node(markup, markup), known(markup, markup, on=markup), known("p", apart=[term(markup)])]),
        "pod=default/p",
    )
    page.get_by_role("link", name=f"{markup}: refused").click()
    expect(page.locator("#detail li a")).to_have_text(f"default/{markup}")
    page.get_by_text("See the node").click()
    expect(title(page)).to_have_text(f"Node {markup}")
    assert page.locator("img").count() == 0


def test_scores_have_reasons_and_long_lists_say_how_many_more(visit, write):
    crowd = [known(f"w{i}", "web", on="n0") for i in range(60)]
    pod = known("p", apart=[term("web"), weighted(5, term("db"))])
    page = visit(write([*nodes(4), *crowd, known("db", "db", on="n1"), pod]), "pod=p&at=n0")
    page.get_by_role("link", name="and 10 more").click()
    expect(page.locator("#detail li a")).to_have_count(60)
    page.get_by_role("link", name="n2: allowed").click()
    expect(page.locator("#detail")).to_contain_text(
        "No allowed node has a higher sum. It ties with 1 other node."
    )


def test_five_thousand_nodes_by_keyboard_and_on_a_phone(visit, write):
    running = [known(f"w{i}", "web", on=f"n{i}") for i in range(0, 5000, 2)]
    page = visit(write([*nodes(5000), *running, known("p", apart=[term("web")])]), "pod=default/p")
    expect(page.locator("#domains .refused")).to_have_count(2500)
    page.get_by_label("Group nodes by").focus()
    for key in ("Tab", "ArrowRight", "Enter"):
        page.keyboard.press(key)
    expect(page.locator("#detail h2")).to_be_focused()
    page.keyboard.press("Tab")
    expect(page.locator(":focus")).to_have_text("default/w1002")
    page.set_viewport_size({"width": 375, "height": 700})
    page.locator('[title="n4998: refused"]').click()
    expect(page.locator("#detail li a")).to_have_text("default/w4998")
    expect(page.locator("#detail h2")).to_be_in_viewport()
    assert page.evaluate("document.documentElement.scrollWidth") <= 375


def test_an_outage_is_red_in_the_timeline_and_the_provider_is_a_choice(visit, write):
    items = [
        *nodes(2),
        *deployed(0, app="one"),
        service("one"),
        *deployed(0, 1),
        budget("web", maxUnavailable=1),
    ]
    page = visit(write(items), "if=replace")
    expect(page.locator(".band").first).to_contain_text("default/Deployment/one")
    expect(page.locator(".band").first.locator(".outage").first).to_be_visible()
    expect(page.locator(".band").nth(1).locator(".outage")).to_have_count(0)
    expect(page.locator("#cures")).to_contain_text("Cure: ")
    page.get_by_label("Provider").select_option("eks")
    expect(page.get_by_label("Provider")).to_have_value("eks")
    expect(page.locator("#timeline")).to_be_visible()


def test_nothing_that_is_wrong_looks_well(visit, write):
    rivals = [known(name, name, on=f"n{i}") for i, name in enumerate("abc")]
    others = [known("sick", on="n0", status=UNREADY), known("p", apart=[term(name) for name in "abc"])]
    page = visit(write([*nodes(3), node("shut", unschedulable=True), *rivals, *others]))
    expect(page.locator("#age")).to_have_text("A snapshot that does not say when it was taken")
    expect(page.get_by_role("link", name="shut: 0 pods, cordoned")).to_be_visible()
    for address, words in {
        "pod=sick": "This pod is not ready",
        "pod=p&at=gone": "There is no node gone",
        "if=constructor&node=n0": "What if n0 is drained?",
    }.items():
        page.goto(f"{page.extender.url}/#{address}")
        expect(page.locator("main")).to_contain_text(words)
    page.goto(f"{page.extender.url}/#pod=p")
    expect(page.get_by_role("link", name="1 node", exact=True)).to_have_count(4)


def test_single_replicas_alone_are_not_green(visit, write):
    page = visit(write([*nodes(2), *deployed(0)]), "resilience=1")
    expect(page.locator("#verdict")).to_have_class("unsure")


def test_search_finds_pools_puts_pending_pods_first_and_shows_the_rest(visit, write):
    running = [known(f"web-{i}", on="n0") for i in range(12)]
    page = visit(write([node("n0", labels={"pool": "small"}), *running, known("web-waiting")]), "q=web")
    expect(page.locator("main li").first).to_have_text("default/web-waitingpending")
    page.get_by_role("link", name="and 3 more").click()
    expect(page.locator("main li")).to_have_count(13)
    page.get_by_role("searchbox").fill("pool=small")
    page.get_by_role("link", name="pool=small").click()
    expect(title(page)).to_have_text("pool=small: 1 node")


def test_escape_closes_the_sheet_and_back_keeps_a_group_open(visit, write):
    waiting = [known(f"big-{i}", "big", cpu="500", meta=owned_by("ReplicaSet", "big")) for i in range(6)]
    page = visit(write([*nodes(3), *waiting]))
    page.locator("#pending summary").click()
    page.get_by_role("link", name="default/big-0").click()
    page.get_by_role("link", name="n1: ruled out").click()
    expect(page.locator("#detail h2")).to_have_text("n1")
    page.keyboard.press("Escape")
    expect(page.get_by_role("link", name="n1: ruled out")).to_be_focused()
    page.evaluate("history.go(-3)")
    expect(page.get_by_role("link", name="default/big-0")).to_be_visible()


def test_room_that_is_held_for_a_nominated_pod_names_that_pod_in_both_views(visit, write):
    nominee = known("nominee", cpu="3", status={"nominatedNodeName": "n0"})
    page = visit(write([node("n0", cpu="4"), nominee, known("p", cpu="2")]), "pod=p&at=n0")
    expect(page.locator("#detail")).to_contain_text("default/nominee")
    page.get_by_text("See the node").click()
    expect(title(page)).to_have_text("Node n0")
    expect(page.locator("main")).to_contain_text("default/nominee")


def test_on_a_phone_close_is_on_the_screen_however_long_the_sheet(visit, write):
    crowd = [known(f"w{i}", "web", on="n0") for i in range(60)]
    page = visit(write([*nodes(2), *crowd, known("p", apart=[term("web")])]), "pod=p")
    page.set_viewport_size({"width": 375, "height": 700})
    page.get_by_role("link", name="n0: refused").click()
    expect(page.locator("#close")).to_be_in_viewport()


def test_a_workload_can_be_grouped_by_another_label(visit):
    page = visit(SHOP, "workload=shop/Deployment/web")
    expect(page.locator("main")).to_contain_text("zone-a")
    page.locator("#key").select_option(HOST)
    expect(page.locator(".card h2").filter(has_text="node-a1")).to_have_count(1)


def terminal(*words):
    """Its sentences, without their labels."""
    lines = command(*words, f"--snapshot={PLATFORM}").stdout.splitlines()
    return [
        line.strip().split(". ", 1)[-1] if line.startswith("  ") else line
        for line in lines
        if "   " not in line.strip()
    ]


@pytest.mark.parametrize(
    ("address", "words"),
    [
        ("if=replace", ["what-if", "replace"]),
        ("if=replace&provider=eks", ["what-if", "replace", "--provider=eks"]),
        (f"if=lose&key={ZONE}&domain=zone-b", ["what-if", "lose", "-l", f"{ZONE}=zone-b"]),
        ("resilience=1", ["resilience", "-A"]),
    ],
)
def test_the_page_says_what_the_terminal_says_and_each_cure_once(visit, address, words):
    page = visit(PLATFORM, address)
    expect(page.locator("#cures")).to_contain_text("Cure")
    shown = page.locator("main").inner_text()
    first, *others = [line for line in terminal(*words) if "see -o wide" not in line]
    assert first.partition(" ok ")[2] in shown
    assert [line for line in others if line not in shown] == []
    assert [line for line in others if line.startswith("kubectl") and shown.count(line) > 1] == []


@pytest.mark.parametrize(("provider", "outages", "late"), [("gke", 7, 2), ("eks", 3, 1)])
def test_the_timeline_says_who_is_down_when(visit, provider, outages, late):
    page = visit(PLATFORM, f"if=replace&provider={provider}")
    expect(page.locator(".band:has(.outage)")).to_have_count(outages)
    expect(page.locator(".step:has(.timed-out)")).to_have_count(late)
    expect(page.locator(".step").first).to_contain_text(re.compile(r"node-a1.*0:02:00 to .*14 ready pods"))
    expect(page.locator(".tick").first).to_have_text("0:00:00")
    expect(page.locator("#timeline .legend")).to_contain_text("outage")
    assert min(bar.bounding_box()["width"] for bar in page.locator(".step .track span").all()) > 12
    assert fits_the_phone(page)


def test_where_it_sticks_is_at_the_top_and_the_guard_can_be_switched_on(visit):
    page = visit(PLATFORM, "if=replace&provider=eks")
    expect(page.locator("#sticks li")).to_have_text(
        [re.compile("data/orders-1 is blocked: the budget orders-primary")]
    )
    expect(page.locator("#causes")).to_contain_text("Once node-a2 is past")
    page.get_by_label("Provider").select_option("gke")
    expect(page.locator("#summary")).to_contain_text("provider gke")
    page.get_by_label("With the guard").click()
    expect(page.locator("#verdict")).to_have_class("good")
    expect(page.locator(".band:has(.outage)")).to_have_count(0)


def test_resilience_keeps_every_zone_on_the_screen_and_shows_its_causes(visit):
    page = visit(PLATFORM, "resilience=1")
    page.set_viewport_size({"width": 1280, "height": 800})
    expect(page.get_by_role("columnheader", name="zone-c")).to_be_in_viewport(ratio=1)
    expect(page.get_by_role("row", name="Deployment/guard")).to_contain_text("fails closed")
    assert page.evaluate("document.documentElement.scrollWidth") <= 1280


def case(name):
    return next((tools.ROOT / "tests/data/cases" / name).glob("cluster.*"))


@pytest.mark.parametrize(
    ("name", "address", "phrases"),
    [
        ("page-mixed", "workload=shop/Deployment/sick", ["2 of 5 ready"]),
        ("page-mixed", "pod=shop/both-0&at=node-a1", ["Blockers (2)"]),
        ("page-mixed", "", ["blog: topology spread of app=sp", "shop: topology spread of app=sp"]),
        ("page-mixed", "", ["? unreachable", "! not ready", "C cordoned"]),
        ("page-mixed", "node=node-c3", ["This node is not ready"]),
        ("page-dated", "pod=shop/web-new", ["Terminating, and blocking until gone"]),
        ("page-never-made", "", ["StatefulSet/quota lacks 3 of its pods: the ResourceQuota q refuses"]),
        ("page-never-made", "q=quota", ["StatefulSet/quota lacks 3 of its pods"]),
        ("page-never-made", "workload=shop/StatefulSet/quota", ["0 of 3 ready", "lacks 3"]),
    ],
)
def test_answers_that_were_untrue(visit, name, address, phrases):
    page = visit(case(name), address)
    for phrase in phrases:
        expect(page.locator("main")).to_contain_text(re.compile(re.escape(phrase).replace(r"\ ", " ?")))


def test_a_large_cluster_leads_with_what_needs_attention_and_finds_a_node_by_name(visit, write):
    held = released(deployed(0, 1))
    held[2]["metadata"]["annotations"]["affinity-extender/release"] = '{"by":"guard","at":1,"available":1}'
    page = visit(write([*nodes(300), *held, *deployed(5, 5, app="api"), known("p", apart=[term("api")])]))
    expect(page.locator("#held")).to_contain_text("n0 waits for the replacement of:default/web-0")
    expect(page.locator("#at-risk")).to_contain_text("Deployment/api")
    expect(page.locator("#domains")).to_be_hidden()
    page.locator("#pending").get_by_text("default/p").click()
    page.get_by_label("Find a node").fill("n5")
    page.keyboard.press("Enter")
    expect(page.locator("#detail")).to_contain_text("Blockers (2)")


def test_every_list_leads_on_and_back_keeps_the_place_within_it(visit, write):
    page = visit(write([*nodes(1), *deployed(*[0] * 70)]), "workload=default/Deployment/web")
    page.get_by_role("link", name="and 20 more").click()
    last = page.get_by_role("link", name="default/web-9", exact=True)
    last.click()
    expect(title(page)).to_contain_text("default/web-9:")
    page.go_back()
    expect(last).to_be_in_viewport()
