import json
import os

import pytest
from hypothesis import HealthCheck, settings

from tests.harness import build
from tests.harness.extender import Extender
from tests.harness.tools import Unavailable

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
