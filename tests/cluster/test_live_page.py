"""The page follows a real API server."""

import pytest
from playwright.sync_api import expect

from tests.harness.build import loners, nodes
from tests.harness.proxy import answer

pytestmark = pytest.mark.xdist_group("browser")


def test_it_refreshes_itself_and_says_when_the_cache_cannot_be_trusted(stage, client, proxy, page):
    client.create(*nodes(1), *loners(2, on="n0"))
    outage = proxy.fail("GET", answer(503), times=1e9)
    page.goto(stage.start("--max-staleness=2", scheduler=False, ready=False).url)
    expect(page.get_by_role("alert")).to_contain_text("not synced")
    outage.times = 0
    expect(page.locator("#violations h2")).to_have_text("Broken rules 2")
    client.delete("web-0")
    expect(page.locator("#violations h2")).to_have_text("Broken rules 0")
    outage.times = 1e9
    expect(page.get_by_role("alert")).to_contain_text("stale")
    assert proxy.count("^(POST|PATCH|PUT)") == 0
