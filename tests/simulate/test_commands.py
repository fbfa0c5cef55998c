"""`simulate` and `whatif` as a user runs them, and the page that they write."""

import gzip
import json

import pytest

from tests.simulate.support import Page, report, run
from tests.support.commands import ROOT
from tests.support.waiting import eventually

EXAMPLES = ROOT / "examples"
HISTORY = [EXAMPLES / "cluster.yaml", EXAMPLES / "jobs.jsonl"]
WALLS = EXAMPLES / "no-borrowing.yaml"
MARKUP = "<img src=x onerror=alert(1)>\x1b[2J</svg>&amp;"


def test_whatif_gives_the_same_from_events_and_from_their_exported_ledger(tmp_path):
    exported = tmp_path / "ledger.jsonl.gz"
    exported.write_bytes(gzip.compress(run("replay", *HISTORY).stdout_bytes))
    found = report("whatif", "--policy", WALLS, "--from", *HISTORY)
    assert found == report("whatif", "--policy", WALLS, "--from", exported)
    changes = {team["name"]: team["change"]["mean_wait_s"] for team in found["runs"][1]["teams"]}
    assert changes == {"language": 0, "robotics": -5, "vision": pytest.approx((2100 + 1800 - 590) / 3, abs=0.001)}
    assert report("simulate", exported, "--policy", WALLS)["runs"][0]["wait_s"] == found["runs"][1]["wait_s"]


def test_a_folder_is_one_policy_and_each_policy_runs_with_each_strategy(tmp_path):
    (tmp_path / "1.yaml").write_bytes(HISTORY[0].read_bytes())
    (tmp_path / "2.yaml").write_bytes(WALLS.read_bytes())
    strategies = "--strategy", "BestEffortFIFO", "--strategy", "StrictFIFO"
    runs = report("simulate", EXAMPLES / "week.csv", "-p", HISTORY[0], "-p", tmp_path, *strategies)["runs"]
    assert [bool(each["evictions"]) for each in runs] == [True, True, False, False]
    assert runs[2]["wait_s"] != runs[3]["wait_s"]


def test_names_full_of_markup_stay_text_on_the_page_and_in_the_terminal(tmp_path):
    path, html = tmp_path / "<b>.csv", tmp_path / "report.html"
    path.write_text(
        f"name,user,submit,runtime,cpu\nx,u1,0,100,1\ny,u1,0,100,2\n{MARKUP},{MARKUP},0,9,1\nz,u1,{MARKUP},1,1"
    )
    strategies = "--strategy", "StrictFIFO", "--strategy", "BestEffortFIFO"
    result = run("simulate", path, "--capacity", "cpu=2", *strategies, "--html", html)
    page = Page(html)
    assert "\\x1b[2J" in result.stdout
    assert "\x1b" not in result.stdout
    assert MARKUP in page.texts
    assert not page.all("img") + page.all("b") + page.all("script")
    assert [value for _, each in page.elements for key, value in each.items() if key in ("src", "href")] == ["data:,"]


def test_the_charts_draw_the_runs_figures(tmp_path):
    path, html = tmp_path / "jobs.csv", tmp_path / "report.html"
    path.write_text("user,submit,runtime,cpu\nu1,0,80,4\nu2,0,80,2\n")
    run("simulate", path, "--capacity", "cpu=4", "--html", html)
    page = Page(html)
    used, waiting = ([point.split(",")[1] for point in line["points"].split()] for line in page.all("polyline"))
    assert used == ["12.0"] * 80 + ["116.0"] * 80  # full, and then half
    assert waiting == ["12.0"] * 80 + ["220.0"] * 80
    assert [bar["width"] for bar in page.all("rect")] == ["88.0%", "0.0%"]


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        (["simulate", HISTORY[0]], "is no trace"),
        (["simulate", EXAMPLES / "week.csv", "--capacity", "32"], "write it like cpu=512"),
        (["simulate", EXAMPLES / "week.csv", "--policy", HISTORY[1]], "holds no configuration"),
        (["simulate", EXAMPLES / "week.csv", "--html", "jobs.csv"], "ends in .html"),
        (["simulate", EXAMPLES / "week.csv", "--from", *HISTORY], "not both"),
        (["simulate", EXAMPLES / "week.csv", "--policy", WALLS], "no job of"),
        (["whatif", "--from", EXAMPLES / "week.csv"], "fairlog simulate TRACE"),
        (["whatif", "--from", HISTORY[0]], "has had no workloads"),
    ],
)
def test_bad_input_is_one_line_that_names_the_cure(arguments, message):
    result = run(*arguments, status=2)
    assert message in result.stderr
    assert (result.stdout, result.stderr.count("\n")) == ("", 1)


def test_whatif_reruns_the_live_ledger(fairlog, spawn):
    spawn("scheduler")
    fairlog("publish", *HISTORY, check=True)
    eventually(lambda: "navigate" in fairlog("ledger").stdout)
    found = json.loads(fairlog("whatif", "-p", HISTORY[0], "-p", WALLS, "-o", "json", check=True).stdout)
    as_it_was, unchanged, walls = found["runs"]
    assert unchanged["change"] == {"sooner": 0, "later": 0, "same": 6, "mean_wait_s": 0}
    assert (as_it_was["evictions"], walls["evictions"], walls["still_waiting"]) == ({"preempted": 1}, {}, 3)
