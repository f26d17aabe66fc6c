"""The page, in a real browser."""

import pytest
from playwright.sync_api import expect

from tests.harness import tools
from tests.harness.build import HOST, budget, known, node, nodes, owned_by, replicas, term, weighted

pytestmark = pytest.mark.xdist_group("browser")
SHOP = tools.ROOT / "examples/cluster.yaml"


@pytest.fixture
def visit(page, start_extender):
    def visit(snapshot, address=""):
        page.extender = start_extender(f"--snapshot={snapshot}")
        page.goto(f"{page.extender.url}/#{address}")
        return page

    return visit


def title(page):
    return page.get_by_role("heading", level=1)


def test_from_the_first_screen_to_a_blocker_and_back(visit):
    page = visit(SHOP)
    expect(page.locator(".counts span")).to_have_text(
        ["1 pending pod", "2 broken rules", "0 unreadable pods"]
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
    expect(page.locator("main")).to_contain_text("Add one more node like node-a1")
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
    expect(page.locator("#age")).to_contain_text("Data from")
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
    expect(page.locator("#verdict")).to_contain_text("It sticks at n1")
    expect(page.locator("#plot circle")).to_have_count(2)
    expect(page.locator("#plot circle.stuck")).to_have_count(1)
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
    expect(title(page)).to_have_text("6 nodes")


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
    expect(page.locator("#detail")).to_contain_text("and 10 more")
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
