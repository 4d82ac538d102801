import importlib.util
import shutil

import pytest

from tests.support.command import recur  # noqa: F401
from tests.support.world import World

if not all(map(importlib.util.find_spec, ("jinja2", "starlette", "uvicorn"))):
    collect_ignore_glob = ["test_*.py"]

QUIET = [
    "--disable-gpu",
    "--disable-quic",
    "--no-first-run",
    "--disable-background-networking",
    "--disable-component-update",
    "--disable-sync",
]


@pytest.fixture
def small_world(tmp_path):
    """On SQLite alone, for what has nothing to do with the store."""
    world = World(str(tmp_path / "state.db"), tmp_path)
    world.sync("schedules: {backup: {every: day, at: '02:00', command: 'true'}}")
    yield world
    world.close()


@pytest.fixture
def serve():
    """Starts dashboards on a world's state and clock."""
    from tests.web.serving import Dashboard

    started = []

    def start(world, **config):
        started.append(Dashboard(world, **config))
        return started[-1]

    yield start
    for dashboard in started:
        dashboard.stop()


@pytest.fixture(scope="module")
def browser():
    program = shutil.which("chromium") or shutil.which("chromium-browser")
    if not program:
        pytest.skip("there is no chromium on PATH")
    with pytest.importorskip("playwright.sync_api").sync_playwright() as driver:
        yield driver.chromium.launch(executable_path=program, args=QUIET)


@pytest.fixture
def open_page(browser):
    """A test fails if a script does, or if the policy has to block anything."""
    contexts, complaints = [], []

    def open_page(link, latency_ms=0, **options):
        contexts.append(browser.new_context(**options))
        page = contexts[-1].new_page()
        page.on("pageerror", complaints.append)
        page.on("console", lambda said: "Security Policy" in said.text and complaints.append(said.text))
        if latency_ms:
            network = contexts[-1].new_cdp_session(page)
            network.send("Network.enable")
            unlimited = {"offline": False, "downloadThroughput": -1, "uploadThroughput": -1}
            network.send("Network.emulateNetworkConditions", unlimited | {"latency": latency_ms})
        page.goto(link)
        return page

    yield open_page
    for context in contexts:
        context.close()
    assert complaints == []
