"""Racks, budgets, recent usage and windows."""

import re
from datetime import UTC, datetime, timedelta

from playwright.sync_api import expect

from tests.dashboard.browsing import job, node, one_queue, queue


def test_racks_show_their_free_room_and_lead_to_their_nodes(api, tab):
    page, racks = tab.page, {"a": "r1", "b": "r1", "c": "r10", "d": "r10"}
    fleet = [node(name, 8, labels={"zone": "z", "rack": rack, "host": name}) for name, rack in racks.items()]
    topology = {"type": "topology.set", "name": "net", "levels": ["zone", "rack", "host"]}
    work = job("train", 0, pod_sets=[{"requests": {"gpu": 3}, "node_selector": {"host": "c"}}])
    closed = {"type": "node.cordoned", "name": "a"}
    api.send("racks", {"type": "pool.set", "nodes": True}, topology, *fleet, *one_queue(99), work, closed)
    tab.open("nodes", pool="racks")
    page.get_by_role("link", name="Racks").click()
    cells = page.locator("td")
    expect(cells).to_have_text(["z / r10", "2", "0", "gpu13 free of 16", "z / r1", "2", "1", "gpu8 free of 16"])
    page.get_by_label("Level").select_option("zone")
    expect(cells).to_have_text(["z", "4", "1", "gpu21 free of 32"])
    page.get_by_label("Level").select_option("rack")
    page.get_by_role("link", name="z / r1", exact=True).click()
    expect(page.locator(".heat-map b")).to_have_text(["a", "b"])


def test_a_budget_burns_down_and_recent_usage_ranks_people(tab, old_pool):
    """Two GPUs have been held since March 2 at 00:00 in the tab's zone, and the page is of ten days later."""
    page, start = tab.page, datetime(2020, 3, 1, 18, 30, tzinfo=UTC)
    budget = {"type": "budget.set", "name": "grant", "user": "u1", "hours": {"gpu": 960}, "period": "month"}
    remembering = {"type": "pool.set", "usage_half_life_s": 10**7}
    ordered = queue("vision", 4, order_by_usage="user")
    setup = [remembering, *one_queue(4), ordered, budget | {"utc_offset_s": 19_800}]
    running = {"type": "batch", "events": [*setup, job("long", 2), job("small", 1, user="u2")]}
    old_pool("budgets", (start, [running]), (start + timedelta(days=10, seconds=-1), [{"type": "clock.ticked"}]))
    tab.open("budgets", pool="budgets", at="2020-03-11T18:29:59.999Z")
    expect(tab.row("grant")).to_contain_text(re.compile("480 spent480 left of 960Mar 2[12].*Apr 1, 00:00:00"))
    tab.row("grant").get_by_role("link").click()
    expect(page.locator(".column")).to_have_count(31)
    heights = page.locator(".column").evaluate_all(
        "all => all.map(({ children: [a, b] }) => parseFloat(a.style.height) + parseFloat(b.style.height))"
    )
    assert [round(10 * height) for height in heights] == [max(0, 960 - 48 * day) for day in range(31)]

    tab.open("shares", pool="budgets", within="vision", at=2)
    expect(page.locator("td:first-child")).to_have_text(["u2 user", "u1 user"])
    expect(tab.row("u2").locator(".number").first).to_have_text("1")
    expect(tab.row("u1")).to_contain_text(re.compile(r"46\d(\.\d)? gpu"))


def test_windows_lie_on_the_days_of_the_readers_zone(api, tab):
    page, window = tab.page, {"type": "window.set", "nodes": ["n"]}
    course = {"name": "course", "groups": ["students"], "from": "2140-03-07T20:00:00Z", "until": "2140-03-07T22:00:00Z"}
    repair = {"name": "repair", "reason": "new fans", "from": "2140-03-30T06:30:00Z", "until": "2140-04-01T06:30:00Z"}
    api.send("windows", {"type": "pool.set", "nodes": True}, node("n", 1), window | course, window | repair)
    tab.open("calendar", pool="windows", month="2140-03")
    busy_days = page.locator(".days li:has(.window)")
    dash = "\N{EN DASH}"
    expect(busy_days).to_have_text([f"8course 01:30{dash}03:30", f"30repair 12:00{dash}24:00", "31repair all day"])
    assert busy_days.first.bounding_box()["x"] == page.get_by_text("Tue", exact=True).bounding_box()["x"]
    page.get_by_role("link", name="Later").click()
    expect(busy_days).to_have_text([f"1repair 00:00{dash}12:00"])
    expect(tab.card("Windows").locator("tbody tr")).to_contain_text(["group students", "new fans"])
