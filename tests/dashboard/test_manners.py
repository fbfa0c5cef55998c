"""How the dashboard behaves, whatever it shows."""

import re
from collections import Counter
from urllib.parse import urlsplit

import pytest
from playwright.sync_api import expect

from tests.dashboard.browsing import Api, job, one_queue

MARKUP = "<img src=x onerror=alert(1)><b>&amp;\"'#?%/</b>"
LATER = {"from": "2140-01-01T00:00:00Z", "until": "2140-01-02T00:00:00Z"}
TOKEN = "a-token-only-for-this-test"


@pytest.fixture(scope="module")
def marked_up_pages(system):
    """Every page, of a pool in which all that may be any text is markup."""
    pod_sets = [{"name": "main", "requests": {MARKUP: 2, "constructor": 1}}]
    work = {"user": MARKUP, "groups": [MARKUP], "tags": {MARKUP: MARKUP}, "payload": MARKUP, "pod_sets": pod_sets}
    events = [
        {"type": "pool.set", "nodes": True},
        {"type": "topology.set", "name": "net", "levels": [MARKUP]},
        {"type": "budget.set", "name": MARKUP, "user": MARKUP, "hours": {MARKUP: 1000}},
        {"type": "window.set", "name": MARKUP, "users": [MARKUP], "reason": MARKUP, "nodes": [MARKUP], **LATER},
        {"type": "cluster_queue.set", "name": MARKUP},
        {"type": "local_queue.set", "name": "main", "cluster_queue": MARKUP},
        {"type": "limits.set", "cluster_queue": MARKUP, "limits": [{"groups": [MARKUP], "max_workloads": 5}]},
        {"type": "node.set", "name": MARKUP, "capacity": {MARKUP: 3, "constructor": 3}, "labels": {MARKUP: MARKUP}},
        job("runs", 0, **work),
        job("waits", 0, **work),
    ]
    system.api.send("markup", *(event | {"actor": MARKUP} for event in events))
    named = [("workload", "runs"), ("workload", "waits"), ("queue", MARKUP), ("node", MARKUP), ("budget", MARKUP)]
    return [
        *((page, {}) for page in ("", "workloads", "queues", "nodes", "people", "usage", "changes")),
        *((page, {"name": name}) for page, name in named),
        ("people", {"show": "groups"}),
        ("nodes", {"show": "list"}),
        ("racks", {}),
        ("budgets", {}),
        ("calendar", {"month": "2140-01"}),
    ]


def test_markup_stays_text_on_every_page_and_every_page_fits_a_phone(tab, marked_up_pages):
    tab.page.set_viewport_size({"width": 360, "height": 720})
    for page, parameters in marked_up_pages:
        tab.open(page, pool="markup", **parameters)
        expect(tab.page.locator("main")).to_contain_text(MARKUP)
        assert tab.page.locator("main img").count() == 0, page
        assert "cannot be shown" not in tab.page.inner_text("main"), page
        assert not re.search(r"NaN|undefined|\bnull\b|\[object", tab.page.inner_text("body")), page
        assert tab.page.evaluate("() => document.documentElement.scrollWidth") <= 360, page

    tab.open("nodes", pool="markup")
    tab.page.locator(".heat-map a").hover()
    expect(tab.page.locator("#tip strong")).to_have_text(MARKUP)
    tab.page.locator(".heat-map a").click()
    expect(tab.page.get_by_role("heading", level=1)).to_contain_text(MARKUP)
    expect(tab.card("Capacity")).to_contain_text("2 of 3")


def test_a_large_heat_map_is_one_tab_stop_and_the_arrow_keys_move_in_it(api, tab):
    page = tab.page
    nodes = [{"type": "node.set", "name": f"n{n:04}", "capacity": {"gpu": 8}} for n in range(1523)]
    fleet = [{"type": "pool.set", "nodes": True}, {"type": "batch", "events": nodes}, *one_queue(gpus=100)]
    api.send("fleet", *fleet, job("half", 4))
    tab.open("nodes", pool="fleet")
    expect(page.locator(".heat-map a")).to_have_count(1523)
    focused = page.locator(":focus")
    page.get_by_label("Resource").press("Tab")
    expect(focused).to_have_accessible_name("n0000, 50% of gpu")
    expect(focused).to_have_css("outline-style", "solid")
    first = focused.bounding_box()
    page.keyboard.press("ArrowDown")
    below = focused.bounding_box()
    assert below["x"] == first["x"]
    assert below["y"] > first["y"]

    page.keyboard.press("End")
    api.send("fleet", {"type": "node.cordoned", "name": "n1522"})
    expect(focused).to_have_accessible_name("n1522, 0% of gpu, cordoned")
    expect(page.locator(".heat-map [tabindex='0']")).to_have_count(1)
    page.keyboard.press("Enter")
    expect(page.get_by_role("heading", level=1)).to_have_text("n1522 cordoned")


def test_updates_keep_the_focus_and_the_scroll_and_a_busy_pool_causes_no_more_requests(api, tab):
    page = tab.page
    api.send("busy", *one_queue(gpus=1), *(job(f"job-{n:02}", 1) for n in range(40)))
    tab.open("workloads", pool="busy")
    link = page.get_by_role("link", name="job-30")
    link.focus()
    assert page.evaluate("() => scrollY") > 0
    top = link.bounding_box()["y"]
    api.send("busy", {"type": "workload.updated", "name": "job-20", "priority": 7})
    expect(tab.row("job-20")).to_contain_text("waiting #1 in line")
    assert link.bounding_box()["y"] == top

    # Its row moves to the top, past all the others.
    raised = {"type": "workload.updated", "name": "job-30", "priority": 9}
    api.send("busy", raised, {"type": "workload.finished", "name": "job-00"})
    expect(page.locator("td").first).to_have_text("job-30")
    expect(link).to_be_focused()

    tab.requests.clear()
    api.send("busy", *({"type": "workload.updated", "name": "job-01", "priority": n} for n in range(1, 201)))
    expect(tab.row("job-01").locator(".number").first).to_have_text("200")
    asked = Counter(urlsplit(url).path for url in tab.requests)
    assert 1 <= asked["/v1/pools/busy/workloads"] <= asked["/v1/pools"] + 1
    assert asked["/v1/pools/busy/stream"] == 0

    page.wait_for_event("request", lambda request: request.url.endswith("/v1/pools"))
    tab.requests.clear()
    for _ in range(2):
        page.wait_for_event("request", lambda request: request.url.endswith("/v1/pools"))
    assert sum("/workloads" in url for url in tab.requests) <= 1, "a quiet pool is not asked again and again"


def test_the_theme_follows_the_system_until_it_is_switched(browser, tab):
    def is_dark():
        colour = tab.page.evaluate("() => getComputedStyle(document.body).backgroundColor")
        return int(re.findall(r"\d+", colour)[0]) < 128

    tab.open("no-such-page")
    expect(tab.page.locator("main")).to_contain_text("There is no such page")
    is_system_dark = browser.browser_type.name == "firefox"
    assert is_dark() == is_system_dark
    tab.page.get_by_role("button", name="light and dark").press("Enter")
    tab.page.reload()
    tab.settle()
    assert is_dark() != is_system_dark


def test_it_says_that_it_is_stale_while_no_projector_runs(system, tab):
    system.api.send("stale", *one_queue(gpus=1))
    tab.open("queues", pool="stale")
    expect(tab.page.locator(".pulse")).to_have_text("Live")
    system.projector.pause()
    try:
        expect(tab.page.get_by_role("status")).to_contain_text("This data may be stale. No projector")
        expect(tab.page.locator(".pulse")).to_have_text("Stale")
    finally:
        system.projector.resume()
    expect(tab.page.locator(".pulse")).to_have_text("Live")


def test_it_asks_for_a_token_puts_ones_own_work_first_and_says_when_the_api_is_gone(system, tab, tmp_path):
    page, identity = tab.page, tmp_path / "identity.yaml"
    identity.write_text(f"tokens: [{{user: u2, token: {TOKEN}}}]")
    system.api.send("guarded", *one_queue(gpus=1), *(job(f"job-{n}", 1) for n in range(6)), job("own", 1, user="u2"))
    tab.api = Api(system.spawn, "--identity", identity)
    tab.open(pool="guarded")
    page.get_by_label("Token").fill("a-token-that-nobody-has")
    page.keyboard.press("Enter")
    expect(page.get_by_role("alert")).to_contain_text(re.compile("token", re.IGNORECASE))
    page.get_by_label("Token").fill(f" {TOKEN} ")
    page.keyboard.press("Enter")
    first_waiting = tab.card("Your work").get_by_role("listitem").first
    expect(first_waiting).to_contain_text("own")
    page.get_by_role("button", name="Sign out").click()
    page.get_by_label("Token").fill(TOKEN)
    page.keyboard.press("Enter")
    expect(first_waiting).to_contain_text("own")
    assert not any(TOKEN in url for url in tab.requests)

    tab.api.child.stop()
    expect(page.get_by_role("status")).to_contain_text("This data may be stale. The API does not answer.")
    expect(first_waiting).to_contain_text("own")
    page.goto("about:blank")
    tab.forgive("401")
    tab.forgive("net::ERR_")
