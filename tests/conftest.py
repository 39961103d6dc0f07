import os

import pytest
from hypothesis import settings

from app.speech.graph import FULL_WEIGHT, SAFE_WEIGHT
from tests.support.pipeline import Pipeline
from tests.support.servers import running_servers
from tests.support.site import Site

pytest.register_assert_rewrite("tests.support.browser")
settings.register_profile("repeatable", deadline=None, derandomize=True, database=None)
settings.load_profile("repeatable")
# No server lives long enough to repay the optimising compiler, which takes a core while it warms up.
os.environ["_JAVA_OPTIONS"] = "-XX:TieredStopAtLevel=1"


def pytest_collection_modifyitems(items):
    """Ruff bans the mocking libraries, but cannot see a fixture."""
    if patching := [item.nodeid for item in items if "monkeypatch" in getattr(item, "fixturenames", ())]:
        raise pytest.UsageError(f"Use the real thing, not monkeypatch: {', '.join(patching)}")


@pytest.fixture(scope="session")
def servers():
    with running_servers(
        kafka_properties="log.flush.interval.messages=1000000\n"
    ) as running:  # No test cuts the power.
        yield running


@pytest.fixture(scope="session")
def pipeline(servers):
    """Every stage and the API, shared by the tests that do it no harm."""
    with Pipeline(servers, apart=["transcribe", "detect-language", "operate"]) as shared:
        yield shared.start()


@pytest.fixture(scope="module", params=[SAFE_WEIGHT, FULL_WEIGHT], ids=["without VNNI", "with VNNI"])
def rounding(request):
    """Of Whisper's weights. Processors differ in it, and any of them can run both."""
    return request.param


@pytest.fixture
def site():
    with Site() as serving:
        yield serving
