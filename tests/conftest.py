import json
import os
from types import SimpleNamespace

import pytest
from hypothesis import HealthCheck, settings

from tests.harness import build
from tests.harness.extender import Extender
from tests.harness.tools import Unavailable, system

settings.register_profile(
    "seeded",
    derandomize=True,
    database=None,
    deadline=None,
    max_examples=200,
    suppress_health_check=list(HealthCheck),
)
settings.load_profile("seeded")


def _skip_when_unavailable():
    try:
        return (yield)
    except Unavailable as error:
        pytest.skip(str(error))


@pytest.hookimpl(wrapper=True)
def pytest_runtest_setup():
    return (yield from _skip_when_unavailable())


@pytest.hookimpl(wrapper=True)
def pytest_runtest_call():
    return (yield from _skip_when_unavailable())


@pytest.hookimpl(wrapper=True)
def pytest_runtest_makereport():
    report = yield
    if report.skipped and os.environ.get("CI") == "true":
        report.outcome, report.longrepr = (
            "failed",
            f"Under CI=true a skip is a failure. {report.longrepr[-1]}",
        )
    return report


@pytest.fixture
def start_extender(tmp_path):
    started = []

    def start(*flags, **options):
        started.append(Extender(tmp_path, *flags, **options))
        return started[-1]

    yield start
    for extender in started:
        extender.stop()
        print(extender.log[-6000:])
        assert "Traceback" not in extender.log or getattr(extender, "may_raise", False)


@pytest.fixture
def write(tmp_path):
    """Writes API objects as a List, or text or bytes as they are, and returns the path."""

    def write(content, name="snapshot.json"):
        if isinstance(content, list):
            content = json.dumps(build.listing(content))
        path = tmp_path / name
        path.parent.mkdir(parents=True, exist_ok=True)
        path.write_bytes(content.encode() if isinstance(content, str) else content)
        return path

    return write


@pytest.fixture(scope="module")
def browser():
    from playwright.sync_api import expect, sync_playwright

    expect.set_options(timeout=60_000)
    path = system("chromium", "chromium-browser", "google-chrome", package="chromium")
    with sync_playwright() as playwright:
        yield playwright.chromium.launch(executable_path=path, args=["--disable-gpu", "--disable-quic"])


@pytest.fixture
def page(browser):
    """A script error, a dialog or a request that leaves loopback fails the test."""
    page, problems = browser.new_page(), []
    page.on("pageerror", problems.append)
    page.on("dialog", problems.append)
    page.on(
        "request", lambda request: request.url.startswith("http://127.0.0.") or problems.append(request.url)
    )
    yield page
    page.close()
    assert problems == []


def pytest_configure(config):
    config.addinivalue_line("markers", "accuracy: a long play in real time, which only `make accuracy` runs")
    config.addinivalue_line("markers", "images: the images that a test on real nodes needs besides busybox")


def pytest_collection_modifyitems(config, items):
    if "FORECAST_SEEDS" in os.environ:
        return
    long = [item for item in items if item.get_closest_marker("accuracy")]
    items[:] = [item for item in items if not item.get_closest_marker("accuracy")]
    config.hook.pytest_deselected(items=long)
    if hasattr(config, "workeroutput"):
        config.workeroutput["deselected"] = [item.nodeid for item in long]


@pytest.hookimpl(optionalhook=True)
def pytest_testnodedown(node):
    """pytest-xdist does not pass on what its workers deselect."""
    if deselected := getattr(node, "workeroutput", {}).get("deselected"):
        stats = node.config.pluginmanager.get_plugin("terminalreporter").stats
        stats["deselected"] = [SimpleNamespace(nodeid=nodeid) for nodeid in deselected]
