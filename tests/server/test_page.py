"""The page, in a real browser."""

import pytest
from playwright.sync_api import expect, sync_playwright

from tests.harness import tools
from tests.harness.build import HOST, known, node, nodes, term

pytestmark = pytest.mark.xdist_group("browser")
expect.set_options(timeout=60_000)


@pytest.fixture(scope="module")
def browser():
    path = tools.system("chromium", "chromium-browser", "google-chrome", package="chromium")
    with sync_playwright() as playwright:
        yield playwright.chromium.launch(executable_path=path, args=["--disable-gpu", "--disable-quic"])


@pytest.fixture
def visit(browser, start_extender):
    page, problems = browser.new_page(), []
    page.on("pageerror", problems.append)
    page.on("dialog", problems.append)
    page.on(
        "request", lambda request: request.url.startswith("http://127.0.0.1") or problems.append(request.url)
    )

    def visit(snapshot):
        page.goto(start_extender(f"--snapshot={snapshot}").url)
        return page

    yield visit
    page.close()
    assert problems == []


def test_from_a_waiting_pod_to_its_blocker(visit):
    page = visit(tools.ROOT / "examples/cluster.yaml")
    expect(page.locator("#domains h3")).to_have_text(["zone-a (2)", "zone-b (2)", "zone-c (2)"])
    expect(page.locator("#violations a")).to_have_text(["shop/cache-0", "shop/cache-1"])
    page.locator("#waiting").get_by_text("shop/web-5").click()
    expect(page.locator("#summary")).to_have_text("shop/web-5: 0 of 6 nodes allowed")
    expect(page.get_by_role("button", name="node-c2: ruled out")).to_be_visible()
    page.get_by_role("button", name="node-b1: refused").click()
    page.locator("#detail").get_by_role("link", name="shop/web-2").click()
    expect(page.locator("#placement")).to_have_text("Bound on node-b1")
    page.get_by_label("Group nodes by").select_option(HOST)
    expect(page.locator("#domains h3")).to_have_count(6)
    page.get_by_placeholder("namespace/name").fill("shop/absent")
    page.keyboard.press("Enter")
    expect(page.get_by_role("alert")).to_contain_text("no unfinished pod shop/absent")


def test_names_and_labels_stay_text(visit, write):
    markup = "<img src=x onerror=alert(1)>"
    page = visit(
        write([node(markup, markup), known(markup, markup, on=markup), known("p", apart=[term(markup)])])
    )
    page.get_by_role("link", name="default/p").click()
    page.get_by_role("button", name=f"{markup}: refused").click()
    expect(page.locator("#detail a")).to_have_text(f"default/{markup}")
    assert page.locator("img").count() == 0


def test_five_thousand_nodes(visit, write):
    running = [known(f"w{i}", "web", on=f"n{i}") for i in range(0, 5000, 2)]
    page = visit(write([*nodes(5000), *running, known("p", apart=[term("web")])]))
    page.get_by_role("link", name="default/p").click()
    expect(page.locator("#domains .refused")).to_have_count(2500)
    page.locator('button[value="n4998"]').click()
    expect(page.locator("#detail a")).to_have_text("default/w4998")
