"""One system for all the tests of each browser. Each test has a pool of its own.

The scope is the package because Playwright keeps an event loop running, which would break the async tests after it.
"""

import uuid
from concurrent.futures import ThreadPoolExecutor
from contextlib import contextmanager
from types import SimpleNamespace

import pytest
from playwright.sync_api import expect, sync_playwright

from fairlog.engine.pool import Pool
from tests.dashboard.browsers import chromium, firefox
from tests.dashboard.browsing import PATIENCE_S, VIEWPORT, Api, Tab
from tests.projector.test_live_projector import System
from tests.readmodel.projecting import decided
from tests.support.commands import Spawner
from tests.support.servers import delete_topics
from tests.support.waiting import eventually


@pytest.fixture(scope="package", params=[chromium, firefox])
def browser(request):
    expect.set_options(timeout=PATIENCE_S * 1000)
    with sync_playwright() as playwright, request.param(playwright) as one:
        yield one


@pytest.fixture(scope="package")
def page(browser):
    """The tests share it, as a new window costs more than most of them. It trusts any certificate."""
    with browser.new_context(viewport=VIEWPORT, timezone_id="Asia/Kolkata", ignore_https_errors=True) as context:
        yield context.new_page()


@contextmanager
def spawner(kafka, redis_url, folder):
    prefix = f"test-{uuid.uuid4().hex[:12]}"
    settings = {"KAFKA": kafka, "REDIS": redis_url, "TOPIC_PREFIX": prefix, "PARTITIONS": 1, "HOME": folder}
    spawn = Spawner({f"FAIRLOG_{name}": str(value) for name, value in settings.items()}, folder / "logs")
    try:
        yield spawn
    finally:
        spawn.stop_all()
        delete_topics(kafka, prefix)


@pytest.fixture(scope="package")
def system(page, kafka, session_redis_url, tmp_path_factory):
    """`first_sight` is the front page's text before there was any event."""
    with spawner(kafka, session_redis_url, tmp_path_factory.mktemp("dashboard")) as spawn:
        scheduler, projector, api = spawn("scheduler"), spawn("projector"), Api(spawn)
        eventually(api.is_current, PATIENCE_S, interval_s=0.5)
        with Tab(page, api) as tab:
            tab.open()
            first_sight = page.inner_text("main")
        assert tab.errors == []
        yield SimpleNamespace(api=api, scheduler=scheduler, projector=projector, spawn=spawn, first_sight=first_sight)


@pytest.fixture(scope="package")
def unscheduled(kafka, session_redis_url, tmp_path_factory):
    """A system with no scheduler, whose ledger the tests write. Both browsers share it."""
    with spawner(kafka, session_redis_url, tmp_path_factory.mktemp("past")) as spawn:
        spawn("projector")
        api = Api(spawn, "--read-timeout", 600)  # its long timelines must not fail on a loaded machine
        eventually(api.is_current, PATIENCE_S, interval_s=0.5)
        yield SimpleNamespace(api=api, log=System(spawn.settings))


@pytest.fixture
def old_pool(unscheduled, tab):
    """`old_pool(name, (time, events), ...)` gives a pool a past, its events a second apart, and turns the tab to it."""

    def write(name, *parts):
        if name not in tab.api.seqs():
            pool = Pool(name)
            lines = [line for time, events in parts for line in decided(events, pool, int(time.timestamp() * 1000))]
            with ThreadPoolExecutor() as thread:  # this one's event loop is Playwright's
                thread.submit(unscheduled.log.append, name, lines).result()
            eventually(lambda: tab.api.seqs().get(name) == len(lines), PATIENCE_S)

    tab.api = unscheduled.api
    return write


@pytest.fixture
def api(system):
    return system.api


@pytest.fixture
def tab(page, api):
    """It fails any test in which the console got an error, or a request went to another origin."""
    with Tab(page, api) as tab:
        yield tab
    assert tab.errors == []
    assert [url for url in tab.requests if not url.startswith((f"{tab.api.origin}/", "data:", "blob:"))] == []
