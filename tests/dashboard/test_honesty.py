"""Cases in which a page could mislead."""

import asyncio
import csv
import re
from concurrent.futures import ThreadPoolExecutor
from contextlib import suppress
from datetime import UTC, datetime, timedelta

import httpx
from playwright.sync_api import expect

from fairlog.log.publisher import publish
from fairlog.settings import Settings
from fairlog_schemas.codec import encode
from fairlog_schemas.records import read_record
from tests.dashboard.browsing import Tab, job, node, one_queue, queue
from tests.support.waiting import eventually

UTC_TIME = re.compile(r"\d\dT\d\d:\d\d")


def limits(*each):
    return {"type": "limits.set", "cluster_queue": "vision", "limits": list(each)}


def gpus_for(kind, name, gpus):
    return {kind: [name], "max_resources": {"gpu": gpus}}


def first_cells(tab):
    return tab.page.locator("main table").first.locator("td:first-child")


def test_a_node_lists_what_runs_on_it_however_much_has_finished_since(api, tab):
    gang = job("gang", 0, user="alice", pod_sets=[{"count": 3, "requests": {"gpu": 3}}])
    short = [event for n in range(30) for event in (job(f"s{n}", 1), {"type": "workload.finished", "name": f"s{n}"})]
    api.send("occupied", {"type": "pool.set", "nodes": True}, node("a", 7), node("b", 3), *one_queue(99), gang, *short)
    tab.open("node", pool="occupied", name="a")
    expect(tab.card("On this node").locator("td")).to_have_text(["gang", "admitted", "alice", "vision", "6 gpu"])


def test_it_says_that_nothing_is_decided_while_the_scheduler_hangs(system, tab):
    system.api.send("stalled", *one_queue(gpus=1))
    tab.open("workloads", pool="stalled")
    expect(tab.page.locator(".pulse")).to_have_text("Live")
    system.scheduler.pause()
    try:
        with suppress(httpx.ReadTimeout):
            event = job("late", 1, pool="stalled")
            httpx.post(f"{system.api.origin}/v1/events", json=event, timeout=3, trust_env=False)
        expect(tab.page.get_by_role("status")).to_contain_text("not being decided. A scheduler has yet to take 1 event")
        expect(tab.page.locator(".pulse")).to_have_text("Stalled")
    finally:
        system.scheduler.resume()
    expect(tab.row("late")).to_contain_text("admitted")
    expect(tab.page.locator(".pulse")).to_have_text("Live")


def test_a_part_that_rests_after_a_slow_answer_says_that_it_is_behind(api, tab):
    page, title, slowed = tab.page, tab.page.get_by_role("heading", level=1), []
    api.send("slow", *one_queue(gpus=1), job("train", 2))
    tab.open("workload", pool="slow", name="train")
    page.route(re.compile(r"explanation\?workload=train&quick=true$"), lambda route: slowed.append(route), times=1)
    api.send("slow", {"type": "workload.updated", "name": "train", "active": False})
    tab.wait_for(lambda: slowed)
    page.wait_for_timeout(3000)
    slowed[0].continue_()
    expect(title).to_have_text("default/train suspended")
    api.send("slow", {"type": "workload.cancelled", "name": "train"})
    mark = page.locator(".page > .answer > .behind")
    expect(mark).to_contain_text("may be behind")
    mark.get_by_role("button", name="Update now").click()
    expect(title).to_have_text("default/train cancelled")
    expect(mark).to_have_count(0)


def test_scans_that_never_end_leave_room_for_quick_answers_and_are_dropped_by_a_hidden_tab(api, tab):
    page, scans = tab.page, []
    api.send("scans", *one_queue(gpus=1), job("first", 1), job("train", 1))
    page.route(re.compile(r"/history|timeline=true|explanation\?workload=[^&]*$"), lambda route: scans.append(route))
    page.goto(f"{api.origin}/#/workload?pool=scans&name=train")
    expect(tab.card("Why it waits")).to_contain_text("It needs 1 gpu")
    api.send("scans", {"type": "workload.updated", "name": "train", "priority": 77})
    expect(tab.card("Details")).to_contain_text("77")
    assert len(scans) == 2
    page.evaluate("""() => [true, false].forEach((value) => {
        Object.defineProperty(document, "hidden", { value, configurable: true });
        document.dispatchEvent(new Event("visibilitychange"));
    })""")
    tab.wait_for(lambda: len(scans) == 4)  # they are asked anew, so they were dropped


def test_a_long_wait_in_a_pool_of_6000_is_explained_in_two_tabs_and_holds_up_no_other_pool(tab, old_pool):
    """The timeline asks the rules about the job after each later entry, so it is the slow part."""
    start = datetime(2020, 1, 1, tzinfo=UTC)
    old_pool("crowded", (start, [*one_queue(gpus=1), *(job(f"job-{n}", 1, priority=n) for n in range(6000))]))
    old_pool("quiet", (start, [*one_queue(gpus=1), job("first", 1), job("second", 1)]))
    with tab.page.context.new_page() as other, Tab(other, tab.api) as second:
        for each in (tab, second):
            each.page.goto(f"{tab.api.origin}/#/workload?pool=crowded&name=job-1")
            each.wait_for(lambda each=each: any("timeline=true" in url for url in each.requests))
        for each in (tab, second):
            expect(each.card("Why it waits")).to_contain_text("It needs 1 gpu")
            expect(each.card("Details")).to_contain_text("Place in line5,999")
        second.open("workload", pool="quiet", name="second")
        expect(second.card("Timeline")).to_contain_text("waiting")
    assert second.errors == []


def test_a_waits_page_leads_with_a_flavor_that_could_help_and_links_to_what_its_timeline_left_out(api, tab):
    def with_a_gap(route):
        found = route.fetch().json()
        route.fulfill(json=found | {"timeline": [spell | {"code": "left_out"} for spell in found["timeline"]]})

    quotas = [{"flavor": name, "resources": {"gpu": {"nominal": gpus}}} for name, gpus in (("none", 0), ("a100", 1))]
    flavors = [{"type": "flavor.set", "name": "none"}, queue("vision", 1) | {"quotas": quotas}]
    api.send("gaps", *one_queue(gpus=1), *flavors, job("first", 1), job("train", 1))
    tab.page.route(re.compile("brief=true"), with_a_gap)
    tab.open("workload", pool="gaps", name="train")
    expect(tab.card("Why it waits").locator("li").first).to_contain_text("of flavor a100")
    (link := tab.page.get_by_role("link", name="Show all of it")).click()
    expect(link).to_have_count(0)
    expect(tab.card("Timeline")).to_contain_text("of flavor a100")


def test_usage_covers_the_period_that_it_names_in_the_readers_zone(tab, old_pool):
    """One GPU has been held for 70 days. The tab is in India, which has no summer time."""
    start = datetime.now(UTC) - timedelta(days=70)
    old_pool("default", (start, [*one_queue(gpus=4), job("long", 1, user="=1+1")]))
    tab.open("usage", range="month", by="user")
    expect(tab.card("Totals")).to_contain_text("720 gpu hours in all")
    assert len({round(span.bounding_box()["height"]) for span in tab.page.locator(".column span").all()}) == 1
    with tab.page.expect_download() as download:
        tab.page.get_by_role("button", name="Download CSV").click()
    (row,) = csv.DictReader(download.value.path().read_text("utf-8-sig").splitlines())
    assert (row["user"], row["resource"], float(row["hours"])) == ("'=1+1", "gpu", 720)

    tab.page.get_by_label("Period").select_option("Last month")
    expect(tab.page.locator(".period")).to_have_text(re.compile(r"From \w+ 1, \d+, 00:00:00 GMT\+5:30 to \w+ 1, "))
    tab.page.get_by_label("Period").select_option("Between two dates")
    for label, days in [("From", 10), ("To", 12)]:
        tab.page.get_by_label(label, exact=True).fill(f"{start + timedelta(days):%Y-%m-%d}")
    expect(tab.card("Totals")).to_contain_text("72 gpu hours in all")
    expect(tab.page.locator(".column")).to_have_count(72)


def test_odd_values_are_shown_as_they_are(api, tab):
    cpu_only = [
        {"type": "cluster_queue.set", "name": "capped", "max": {"cpu": 8}},
        {"type": "local_queue.set", "name": "capped", "cluster_queue": "capped"},
        job("c1", 0, queue="capped", pod_sets=[{"requests": {"cpu": 6}}]),
    ]
    api.send("odd", *one_queue(gpus=1), queue("speech", 1), *cpu_only, job("neg", 2, priority=-12345))
    tab.open(pool="odd")
    expect(tab.row("capped")).to_contain_text("Holds 6 cpu, and no gpu")
    tab.open("workloads", pool="odd")
    expect(tab.row("neg")).to_contain_text("-12,345")


def test_changes_name_whose_limit_mark_rejections_and_are_filtered(api, tab):
    page, entries = tab.page, tab.page.locator(".story > li")
    api.send("changes", *one_queue(gpus=1), queue("speech", 1, actor="dave"), limits(gpus_for("users", "u2", 16)))
    api.send("changes", limits(gpus_for("users", "u9", 1), gpus_for("users", "u2", 32)) | {"actor": "gina"})
    looped = {"type": "cohort.set", "name": "lab", "parent": "lab"}
    api.send("changes", {"type": "batch", "events": [queue("speech", 99), looped]}, status=422)
    tab.open("changes", pool="changes")
    expect(entries.first).to_contain_text("rejected None of this was applied")
    expect(entries.nth(1)).to_contain_text(re.compile(r"limits\[user u2\]\S* 16 → 32"))
    page.get_by_label("Kind").select_option("Limits")
    expect(entries).to_have_count(2)
    api.send("changes", {"type": "budget.set", "name": "grant", "user": "u2", "hours": {"gpu": 1}})
    page.get_by_label("Kind").select_option("Budget")
    expect(entries).to_contain_text(["budget.set grant"])
    page.get_by_label("Kind").select_option("Any kind")
    page.get_by_label("Queue", exact=True).fill("speech")
    expect(entries).to_contain_text(["rejected", "by dave"])
    page.get_by_label("By user").fill("dave")
    expect(entries).to_have_count(1)
    for label, day in [("To", "2020-01-01"), ("From", "2999-01-01")]:
        page.get_by_label(label, exact=True).fill(day)
        expect(entries).to_have_count(0)
        page.get_by_label(label, exact=True).fill("")
        expect(entries).to_have_count(1)


def test_a_malformed_change_is_listed_as_rejected_under_every_filter_that_it_fits(system, tab):
    seq = system.api.send("malformed", *one_queue(gpus=1))
    malformed = [queue("vision", -4), limits(gpus_for("users", "u1", "lots"))]
    with ThreadPoolExecutor() as thread:  # straight to Kafka, as the API would refuse them
        records = [read_record(encode(each | {"pool": "malformed", "actor": "erin"})) for each in malformed]
        thread.submit(asyncio.run, publish(Settings.from_environment(system.spawn.settings), records)).result()
    eventually(lambda: system.api.seqs()["malformed"] == seq + 2)
    refused = tab.page.locator(".story .refused")
    both = [
        re.compile(r"limits.set vision by erin.*Rejected: .*lots"),
        re.compile(r"queue.set vision by erin.*Rejected"),
    ]
    for filters, found in [
        ({}, both),
        ({"user": "erin"}, both),
        ({"queue": "vision"}, both),
        ({"type": "limits"}, both[:1]),
    ]:
        tab.open("changes", pool="malformed", **filters)
        expect(refused).to_contain_text(found)
        expect(refused).to_have_count(len(found))


def test_people_shows_who_is_held_by_what_and_who_is_over_a_limit(api, tab):
    page, others = tab.page, [gpus_for("users", "bob", 2), gpus_for("groups", "staff", 1)]
    work = [job("a", 3, user="ann"), job("b", 3, user="bob"), job("c", 1, user="cat", groups=["staff"])]
    unfit = [job(f"x{n}", 1, user="bob") | {"pod_sets": [{"requests": {"tpu": n}}]} for n in range(1, 9)]  # at no limit
    api.send("held", *one_queue(gpus=99), limits(*others), *unfit, *work, job("d", 1, user="cat", groups=["staff"]))
    api.send("held", limits(gpus_for("users", "ann", 2), *others))
    tab.open("people", pool="held")
    expect(tab.row("ann")).to_contain_text("over the limit")
    expect(tab.row("cat")).to_contain_text(re.compile("held.*staff"))
    page.get_by_role("link", name="2 users held by a limit").click()
    expect(first_cells(tab)).to_have_text(["bob", "cat"])
    expect(tab.row("bob")).to_contain_text("to 2 gpu")


def test_nodes_are_listed_sorted_and_filtered_and_keep_their_names(api, tab):
    page, names = tab.page, [f"gke-production-europe-west4-a3-megagpu-pool-{end}" for end in "abc"]
    fleet = [node(names[0], 1), node(names[1], 8, schedulable=False), node(names[2], 4)]
    api.send("listed", {"type": "pool.set", "nodes": True}, *fleet, {"type": "node.cordoned", "name": names[0]})
    tab.open("nodes", pool="listed")
    expect(page.locator(".tile").first).to_contain_text("1 cordoned, 1 unschedulable")
    expect(page.locator(".heat-map .closed b")).to_have_text([names[0]])
    expect(page.locator(".heat-map .unready b")).to_have_text([names[1]])
    assert page.locator(".heat-map b").first.evaluate("name => name.scrollWidth <= name.clientWidth")
    page.get_by_label("Show as").select_option("List")
    page.get_by_label("Sort by").select_option("Most free")
    expect(first_cells(tab)).to_have_text([names[1], names[2], names[0]])
    page.get_by_label("State").select_option("Open")
    expect(first_cells(tab)).to_have_text([names[2]])


def test_a_page_says_where_it_is_begins_at_its_top_and_leads_back(api, tab):
    page, position = tab.page, tab.page.locator(".pager > span")
    api.send("pages", *one_queue(gpus=0), {"type": "batch", "events": [job(f"job-{n:03}", 1) for n in range(160)]})
    tab.open("workloads", pool="pages")
    for link, first, last in [
        ("Next page", 51, 100),
        ("Next page", 101, 150),
        ("Previous", 51, 100),
        ("Previous", 1, 50),
    ]:
        page.get_by_role("link", name=link).click()
        expect(position).to_have_text(f"{first}\N{EN DASH}{last} of 160")
        expect(first_cells(tab).first).to_have_text(f"job-{first - 1:03}")
        expect(first_cells(tab).first).to_be_in_viewport()


def test_a_search_finds_part_of_a_name_in_any_case_and_a_cohorts_work(api, tab):
    tree = [queue("vision", 9, cohort="lab"), {"type": "cohort.set", "name": "lab", "parent": "org"}]
    work = [job("Eval-1001", 1, user="u1@lab.org"), job("b", 1, user="u2"), job("c", 1, user="u20", queue="none")]
    api.send("loose", *one_queue(gpus=9), *tree, *work)
    for filters, found in [
        ({"q": "eval"}, ["Eval-1001"]),
        ({"user": "u1"}, ["Eval-1001"]),
        ({"user": "u2"}, ["b"]),
        ({"queue": "org"}, ["Eval-1001", "b"]),
    ]:
        tab.open("workloads", pool="loose", **filters)
        expect(first_cells(tab)).to_have_text(found)


def test_a_preempted_job_says_so_first_and_its_past_is_in_one_zone(api, tab):
    page, preempting = tab.page, queue("vision", 1, preemption={"within_queue": "LowerPriority"})
    seq = api.send(
        "evicted", *one_queue(gpus=1), preempting, job("low", 1), {"type": "workload.started", "name": "low"}
    )
    api.send("evicted", job("urgent", 1, priority=9), {"type": "workload.released", "name": "low"})
    tab.open("workload", pool="evicted", name="low")
    first = page.locator(".stack > .card").first
    expect(first).to_contain_text(re.compile("It was preempted.*by urgent under the rule"))
    expect(first.get_by_role("link", name="urgent")).to_be_visible()
    expect(tab.card("Timeline").get_by_role("link", name="urgent")).to_be_visible()
    expect(tab.card("Timeline").locator("li").last.locator(".pill")).to_have_text("waiting")

    tab.open("workload", pool="evicted", name="low", at=seq)
    expect(tab.card("At that moment")).to_contain_text("GMT+5:30")
    assert not UTC_TIME.search(page.inner_text("main"))
    page.goto(f"{api.origin}/#/workloads?pool=evicted&at=2999-01-01T00:00:00+00:00")
    expect(page.get_by_role("status")).to_contain_text("Jan 1, 2999, 05:30:00")
    expect(tab.row("low")).to_be_visible()
