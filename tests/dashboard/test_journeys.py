"""What people come to the dashboard for."""

import json
import re

from playwright.sync_api import expect

from tests.dashboard.browsing import job, one_queue, queue


def test_an_empty_system_says_how_to_begin_and_a_pool_appears_with_its_first_event(system, tab):
    assert "Nothing is scheduled yet" in system.first_sight
    assert "fairlog apply" in system.first_sight
    tab.open(pool="new")
    expect(tab.page.locator("main")).to_contain_text(re.compile('no pool "new"|Nothing is scheduled'))
    system.api.send("new", {"type": "pool.set"})
    expect(tab.card("Queues")).to_contain_text("No queues yet")
    for name, text in {
        "Workloads": "No workloads yet",
        "Nodes": "This pool has no nodes",
        "People": "No users hold anything",
        "Usage": "No usage in this period",
    }.items():
        tab.page.get_by_role("navigation").get_by_role("link", name=name).click()
        expect(tab.page.locator("main")).to_contain_text(text)


def test_a_job_waits_says_why_starts_when_the_quota_is_raised_and_waits_again_in_the_past(api, tab):
    page, title = tab.page, tab.page.get_by_role("heading", level=1)
    api.send("journey", *one_queue(gpus=4), job("first", 3))
    tab.open(pool="journey")
    waiting = tab.card("Longest waits")
    expect(waiting).to_contain_text("Nothing is waiting")

    submitted_seq = api.send("journey", job("train", 2))
    expect(waiting).to_contain_text("It needs 2 gpu of flavor a100")
    waiting.get_by_role("link", name="train").click()
    expect(title).to_have_text("default/train waiting")
    expect(tab.card("Why it waits")).to_contain_text("1 free of the 2 that it needs")
    expect(tab.card("Why it waits").get_by_role("row").last).to_contain_text("first")

    remedy = tab.card("What would start it").get_by_role("listitem").filter(has_text="nominal quota")
    remedy.get_by_text("The event that does it").click()
    event = json.loads(remedy.locator("pre").inner_text())
    api.send(event["pool"], event | {"actor": "operator"})
    expect(title).to_have_text(re.compile("default/train (admitted|running)"))
    api.send("journey", {"type": "workload.started", "name": "train"})
    expect(title).to_have_text("default/train running")
    expect(tab.card("Timeline").locator(".pill").first).to_have_text("waiting")
    expect(tab.card("Timeline").locator(".pill").last).to_have_text("running")

    page.get_by_role("link", name="Changes").click()
    newest = page.locator(".story > li").first
    expect(newest).to_contain_text("cluster_queue.set vision by operator")
    expect(newest).to_contain_text("nominal 4 → 5")
    expect(newest).to_contain_text("train admitted in vision")
    page.go_back()

    expect(title).to_have_text("default/train running")
    page.get_by_role("slider").press("ArrowLeft")
    page.get_by_role("slider").press("ArrowLeft")
    expect(page).to_have_url(re.compile(f"at={submitted_seq}$"))
    expect(title).to_have_text("default/train waiting")
    expect(page.get_by_role("status")).to_contain_text("You are looking at the past")
    assert tab.requests.count(f"{api.origin}/") == 1, "all of that came without a reload"

    page.get_by_role("navigation").get_by_role("link", name="Queues").click()
    page.reload()
    expect(tab.row("vision")).to_contain_text("3 of 4")
    page.get_by_role("link", name="Back to now").click()
    expect(tab.row("vision")).to_contain_text("5 of 5")
    expect(page.get_by_role("status")).not_to_contain_text("past")


def test_a_time_is_typed_in_the_browsers_zone(api, tab):
    api.send("zone", *one_queue(gpus=4))
    tab.open("queues", pool="zone")
    tab.page.get_by_label("Go to a time").fill("2020-01-05T14:30:10")
    tab.page.get_by_role("button", name="Go").click()
    expect(tab.page).to_have_url(re.compile("at=2020-01-05T09%3A00%3A10.999Z"))
    expect(tab.page.locator("main")).to_contain_text("had no entry by")
    tab.page.get_by_role("link", name="Back to now").click()
    expect(tab.row("vision")).to_contain_text("0 of 4")
    tab.forgive("404")


def test_bars_limits_and_usage_show_who_holds_what(api, tab):
    limits = [{"users": ["u1"], "max_resources": {"gpu": 6}}, {"groups": ["staff"], "max_workloads": 3}]
    api.send(
        "shares",
        *one_queue(gpus=4),
        queue("vision", 4, cohort="lab"),
        queue("speech", 8, cohort="lab"),
        {"type": "limits.set", "cluster_queue": "vision", "limits": limits},
        job("large", 6),
        job("small", "500m", user="u2", groups=["staff"]),
        job("limited", 1),
        job("late", 8, user="u3"),
    )
    tab.open("queues", pool="shares")
    expect(tab.row("lab")).to_contain_text("6.5 of 12")
    expect(tab.row("speech")).to_contain_text("2.5 lent")
    expect(tab.row("vision")).to_contain_text("2.5 borrowed")
    used, borrowed = (tab.row("vision").locator(f".fill.{kind}").bounding_box() for kind in ("used", "borrowed"))
    assert round(used["width"] / borrowed["width"], 1) == 4 / 2.5

    tab.row("vision").get_by_role("link").click()
    expect(tab.card("First in line")).to_contain_text("late")

    tab.open("people", pool="shares")
    expect(tab.page.get_by_role("row").filter(has_text="at the limit")).to_contain_text("6 of 6")
    tab.page.get_by_label("Show").select_option("Groups")
    expect(tab.page.get_by_role("table")).to_contain_text("1 of 3")

    tab.open("usage", pool="shares", by="user")
    expect(tab.card("Totals").locator("td:first-child")).to_have_text(["u1", "u2"])
    expect(tab.page.locator(".legend li")).to_have_text(["u1", "u2"])
    assert tab.page.locator(".column").last.locator("span").first.bounding_box()["height"] > 0


def test_a_search_has_a_link_and_pages(api, tab):
    page, names = tab.page, tab.page.locator("td:first-child")
    api.send("search", *one_queue(gpus=1), *(job(f"job-{n:02}", 1) for n in range(55)), job("job", 1, namespace="x"))
    tab.open("workloads", pool="search")
    page.get_by_role("link", name="Next page").click()
    expect(names).to_have_text([*(f"job-{n}" for n in range(50, 55)), "x/job"])
    page.get_by_label("Name contains").press_sequentially(" job-0")
    page.get_by_label("State").select_option("Waiting")
    wanted = [f"job-0{n}" for n in range(1, 10)]
    expect(names).to_have_text(wanted)
    page.reload()
    expect(names).to_have_text(wanted)
    page.get_by_label("Name contains").fill("x/j")
    expect(names).to_have_text(["x/job"])

    api.send("search", job("refused", 1, priority_class="missing"), status=422)
    page.get_by_label("Name contains").fill("refused")
    page.get_by_role("link", name="in the whole ledger").click()
    expect(tab.card("History")).to_contain_text("Rejected")
    tab.forgive("404")
