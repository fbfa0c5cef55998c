"""One system and one browser for all of these tests. Each test has a pool and a tab of its own.

The scope is the package because Playwright keeps an event loop running, which would break the async tests after it.
"""

import uuid
from types import SimpleNamespace

import pytest
from playwright.sync_api import expect, sync_playwright

from tests.dashboard.browsing import PATIENCE_S, QUIET_FLAGS, Api, Tab, chromium
from tests.support.commands import Spawner
from tests.support.servers import delete_topics, require
from tests.support.waiting import eventually


@pytest.fixture(scope="package")
def browser():
    [path] = require(chromium)
    expect.set_options(timeout=PATIENCE_S * 1000)
    with sync_playwright() as playwright, playwright.chromium.launch(executable_path=path, args=QUIET_FLAGS) as one:
        yield one


@pytest.fixture(scope="package")
def system(browser, kafka, session_redis_url, tmp_path_factory):
    """`first_sight` is the front page's text before there was any event."""
    prefix, folder = f"test-{uuid.uuid4().hex[:12]}", tmp_path_factory.mktemp("dashboard")
    settings = {"KAFKA": kafka, "REDIS": session_redis_url, "TOPIC_PREFIX": prefix, "PARTITIONS": 1, "HOME": folder}
    spawn = Spawner({f"FAIRLOG_{name}": value for name, value in settings.items()}, folder / "logs")
    try:
        scheduler, projector, api = spawn("scheduler"), spawn("projector"), Api(spawn)
        eventually(api.is_current, PATIENCE_S, interval_s=0.5)
        with browser.new_page() as page:
            tab = Tab(page, api)
            tab.open()
            first_sight = page.inner_text("main")
        assert tab.errors == []
        yield SimpleNamespace(api=api, scheduler=scheduler, projector=projector, spawn=spawn, first_sight=first_sight)
    finally:
        spawn.stop_all()
        delete_topics(kafka, prefix)


@pytest.fixture
def api(system):
    return system.api


@pytest.fixture
def tab(browser, api):
    """It fails any test in which the console got an error, or a request went to another origin."""
    with browser.new_page(viewport={"width": 1280, "height": 720}, timezone_id="Asia/Kolkata") as page:
        tab = Tab(page, api)
        yield tab
    assert tab.errors == []
    assert [url for url in tab.requests if not url.startswith((f"{tab.api.origin}/", "data:", "blob:"))] == []
