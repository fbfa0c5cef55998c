"""`advise` on cases whose best answer is known: worked out by hand, or by trying every one."""

import json
import random
from collections import Counter

import pytest

from fairlog.simulate.advice.advising import Wishes, advise
from fairlog.simulate.advice.subjects import HistorySubject, TraceSubject
from fairlog.simulate.fitting import Fit
from fairlog.simulate.policy import Policy, read_policy
from fairlog.simulate.studies import study_trace
from fairlog.simulate.trace_run import run_trace
from tests.simulate.support import Page, history_of, job, policy, queue, report, run, teams, trace
from tests.support.commands import ROOT

HOUR, DAY = 3600, 86_400
WEEK, CLUSTER = ROOT / "examples/week.csv", ROOT / "examples/cluster.yaml"


def daily(*jobs, days=range(3)):
    return [each | {"submit_ms": each["submit_ms"] + day * DAY * 1000} for day in days for each in jobs]


def advised(jobs, today, *, capacity=None, as_history=False, **wishes):
    subject = TraceSubject.of(jobs, today, capacity or {}, None)
    if as_history:
        lines = []
        run_trace(jobs, Fit(jobs, today, {}, None), watch=lambda _, line: lines.append(line))
        subject = HistorySubject.of(history_of(lines), Policy("today"), is_sizing="wait_p95_s" in wishes)
    return advise(subject, Wishes(**{"by": "queue", "budget_s": 500, "workers": 1} | wishes))[0]


def nominals(suggestion):
    queues = (event for event in suggestion.events if event["type"] == "cluster_queue.set")
    return {each["name"]: each["quotas"][0]["resources"]["cpu"]["nominal"].milli // 1000 for each in queues}


# Team a uses ten times the hours, but b needs three times the room.
SPIKY = [job(0, 3000, 1, queue="a")] * 2 + [job(0, 100, 1, queue="b")] * 6
WALLS = policy(*teams(queue("a", 6), queue("b", 2)))


@pytest.mark.parametrize("as_history", [False, True])
def test_it_finds_the_only_quotas_under_which_nobody_waits(as_history):
    advice = advised(trace(*daily(*SPIKY)), WALLS, vary=["quotas"], as_history=as_history)
    (best,) = advice.suggestions
    assert (nominals(best), best.later.mean_wait_s, best.holds) == ({"a": 2, "b": 6}, 0, True)
    assert (advice.earlier_jobs, advice.later.runs[0].jobs, advice.later.runs[0].wait_s.mean) == (16, 8, 75)


def test_it_finds_the_best_of_all_quotas_and_strategies():
    rng = random.Random(0)
    rows = sorted(
        (rng.randrange(4000), rng.randrange(50, 400), rng.choice((1, 1, 2, 3)), rng.choice("aab")) for _ in range(90)
    )
    jobs = [job(*row, queue=name, limit_s=400) for *row, name in rows]

    def split(a, first, second):
        return policy(*teams(queue("a", a, strategy=first), queue("b", 12 - a, strategy=second)))

    strategies = ("StrictFIFO", "BestEffortFIFO", "Backfill")
    every = [split(a, first, second) for a in range(3, 10) for first in strategies for second in strategies]
    least_s = min(each.wait_s.mean for each in study_trace(trace(*jobs[:60]), every).report.runs)
    advice = advised(trace(*jobs), split(3, "StrictFIFO", "StrictFIFO"), vary=["quotas", "strategy"])
    assert advice.suggestions[0].earlier.mean_wait_s == least_s


def test_teams_that_are_busy_at_different_hours_are_told_to_lend_and_need_not_evict():
    jobs = trace(*daily(*[job(0, HOUR, 1, queue="a")] * 8, *[job(2 * HOUR, HOUR, 1, queue="b")] * 8))
    (best,) = advised(jobs, WALLS).suggestions
    assert (best.later.mean_wait_s, best.later.lost_share) == (0, 0)
    assert [(each["cohort"], "preemption" in each) for each in best.changes] == [("shared", False)] * 2


def test_a_team_that_floods_the_only_queue_gets_a_queue_of_its_own():
    day = [*[job(0, 1000, 1, user="heavy")] * 20, job(1, 10, 1, user="light")]
    best = advised(trace(*daily(*day), cpu=4), Policy("today"), by="user").suggestions[0]
    assert {"heavy", "light"} <= nominals(best).keys()
    assert (best.holds, sum(nominals(best).values())) == (True, 4)


def test_short_waits_are_never_bought_by_shutting_a_job_out():
    day = [job(0, 10, 5, queue="a"), *[job(0, 1000, 1, queue="b")] * 8]
    assert nominals(advised(trace(*daily(*day)), WALLS, vary=["quotas"]).suggestions[0]) == {"a": 5, "b": 3}


def test_it_says_when_nothing_beats_today():
    advice = advised(trace(*daily(*SPIKY)), policy(*teams(queue("a", 2), queue("b", 6))))
    assert (advice.conclusion, advice.suggestions, advice.ran_out_of_time) == ("Nothing beats today.", [], False)
    assert len(advice.tried) > 10


def test_a_policy_whose_rules_make_all_its_queues_has_nothing_to_vary():
    rules = {"type": "placement.set", "rules": [{"name": "user", "create": True}]}
    today = policy({"type": "cohort.set", "name": "root"}, rules)
    jobs = trace(*daily(job(0, 10, 1, user="u1"), job(0, 10, 1, user="u2")), cpu=1)
    assert advised(jobs, today, by="user").conclusion == "Nothing beats today."


def test_it_says_when_a_gain_does_not_last():
    swapped = [each | {"queue": "b" if each["queue"] == "a" else "a"} for each in SPIKY]
    advice = advised(trace(*daily(*SPIKY, days=[0, 1]), *daily(*swapped, days=[2])), WALLS, vary=["quotas"])
    assert advice.conclusion.startswith("Nothing beats today: what gained in the earlier part did not")
    assert advice.suggestions[0].verdict == "longer waits and less fairness"


def test_with_no_time_left_it_still_reports_on_today():
    advice = advised(trace(*daily(*SPIKY)), WALLS, budget_s=0)
    assert (advice.ran_out_of_time, len(advice.tried), advice.later.runs[0].jobs) == (True, 1, 8)
    assert advice.conclusion.endswith("a larger --budget may do better.")


def needed(advice):
    return {each.kind: each.needed for each in advice.suggestions[0].hardware}


def machines(count):
    nodes = ({"type": "node.set", "name": f"n{number}", "capacity": {"cpu": 2}} for number in range(count))
    return policy({"type": "pool.set", "nodes": True}, *nodes)


@pytest.mark.parametrize(
    ("today", "options", "expected"),
    [
        (Policy("today"), {"capacity": {"cpu": 64_000, "memory": 1000}}, {"cpu of flavor machine": 5}),
        (policy(*teams(queue("a", 1))), {"workers": 2}, {"cpu of flavor f": 5}),
        (policy(*teams(queue("a", 2))), {"as_history": True}, {"cpu of flavor f": 5}),
        (policy({"type": "cluster_queue.set", "name": "a"}), {"capacity": {"cpu": 9000}}, {"cpu": 5}),
        (machines(2), {}, {"nodes with 2 cpu": 3}),
        (machines(9), {"as_history": True}, {"nodes with 2 cpu": 3}),
    ],
)
def test_ten_jobs_of_an_hour_need_five_processors_to_start_within_an_hour(today, options, expected):
    advice = advised(trace(*daily(*[job(0, HOUR, 1)] * 10)), today, wait_p95_s=HOUR, **options)
    assert (needed(advice), advice.suggestions[0].holds) == (expected, True)


@pytest.mark.parametrize("as_history", [False, True])
def test_later_jobs_wait_for_the_earlier_ones_that_still_run(as_history):
    jobs = trace(*(job(60 * number, DAY, 1) for number in range(12)))
    advice = advised(jobs, policy(*teams(queue("a", 12))), wait_p95_s=HOUR, as_history=as_history)
    (least,) = advice.suggestions
    assert (needed(advice), least.holds, least.later.p95_wait_s) == ({"cpu of flavor f": 8}, False, DAY - 480)
    assert (advice.later.runs[0].start, advice.later.runs[0].hours) == ("1970-01-01T00:08:00Z", {"cpu": 96})


def test_hardware_on_which_later_jobs_cannot_run_is_not_enough():
    jobs = trace(*(job(HOUR * number, 60, 16 if number > 6 else 1) for number in range(9)), cpu=8)
    advice = advised(jobs, Policy("today"), wait_p95_s=HOUR)
    assert advice.suggestions[0].verdict.startswith("2 jobs cannot run; of the others")
    assert advice.conclusion.endswith("it is not enough for the later part.")


def test_each_kind_of_gpu_is_sized_by_itself_and_holds_the_largest_job():
    def asking(gpus, name):
        return job(0, HOUR, 0, gpu_types=(name,)) | {"requests": {"gpu": gpus * 1000}}

    quotas = [{"flavor": name, "resources": {"gpu": {"nominal": 4}}} for name in ("a100", "h100", "t4")]
    flavors = ({"type": "flavor.set", "name": each["flavor"]} for each in quotas)
    jobs = trace(*daily(asking(9, "h100"), *[asking(1, "a100")] * 3))
    advice = advised(jobs, policy(*flavors, queue("q", 0) | {"quotas": quotas}), wait_p95_s=1)
    assert needed(advice) == {"gpu of flavor a100": 3, "gpu of flavor h100": 9, "gpu of flavor t4": 0}


def racked(racks, size, **fields):
    def node(rack, slot):
        labels = {"shelf": f"r{rack}", "asset": f"{rack}/{slot}", "topology.kubernetes.io/zone": f"z{rack}"}
        capacity = {"gpu": 2, "memory": 2**30 - 1024 * slot}
        name = "-".join([*fields.values(), f"r{rack}", str(slot)])
        return {"type": "node.set", "name": name, "capacity": capacity, "labels": labels | fields}

    return [node(rack, slot) for slot in range(size) for rack in range(racks)]


RACKS = [
    {"type": "topology.set", "name": "t", "levels": ["shelf"]},
    {"type": "pool.set", "nodes": True, "topology": "t"},
]


def on_gpus(count, *types):
    return [job(0, HOUR, 0, gpu_types=types) | {"requests": {"gpu": 2000}}] * count


@pytest.mark.parametrize(("nodes", "racks"), [(4, [3, 1]), (10, [3, 3, 3, 1])])
def test_the_racks_of_one_model_are_one_kind_that_grows_and_shrinks_rack_by_rack(nodes, racks):
    advice = advised(trace(*daily(*on_gpus(nodes))), policy(*RACKS, *racked(2, 3)), wait_p95_s=1)
    assert needed(advice) == {"nodes with 2 gpu, 1 memory Gi": nodes}
    in_racks = Counter(each["labels"]["shelf"] for each in advice.suggestions[0].events if each["type"] == "node.set")
    assert sorted(in_racks.values(), reverse=True) == racks
    assert sum(each.endswith(": removed") for each in advice.suggestions[0].differences) == max(0, 6 - nodes)


@pytest.mark.parametrize("as_history", [False, True])
def test_nodes_of_one_size_are_two_kinds_if_jobs_tell_them_apart(as_history):
    today = policy(*RACKS, *racked(2, 1, hw="a100"), *racked(2, 1, hw="h100"))
    jobs = trace(*daily(*on_gpus(1, "a100"), *on_gpus(3, "h100")))
    found = needed(advised(jobs, today, wait_p95_s=1, as_history=as_history))
    assert found == {"nodes with 2 gpu, 1 memory Gi (hw=a100)": 1, "nodes with 2 gpu, 1 memory Gi (hw=h100)": 3}


def test_flavors_of_one_model_in_two_zones_are_one_kind():
    flavors = [{"type": "flavor.set", "name": zone, "node_labels": {"gpu": "a100", "zone": zone}} for zone in "ab"]
    quotas = [{"flavor": zone, "resources": {"gpu": {"nominal": 2}}} for zone in "ab"]
    advice = advised(trace(*daily(*on_gpus(4))), policy(*flavors, queue("q", 0) | {"quotas": quotas}), wait_p95_s=1)
    assert needed(advice) == {"gpu of flavors a, b": 8}


def test_the_chart_of_hardware_puts_what_meets_the_goal_below_its_line(tmp_path):
    run("advise", WEEK, "-p", CLUSTER, "--wait-p95", "20m", "--workers", 1, "--html", tmp_path / "a.html")
    page = Page(tmp_path / "a.html")
    (goal,) = [float(each["y1"]) for each in page.all("line") if each.get("class") == "goal"]
    today, least = ({each["class"]: each for each in page.all("circle")}[name] for name in ("run0", "run1"))
    assert float(today["cy"]) < goal < float(least["cy"])
    assert float(today["cx"]) < float(least["cx"])


def test_it_says_when_no_hardware_would_do():
    advice = advised(
        trace(*daily(*[job(0, HOUR, 1)] * 3)), policy(*teams(queue("a", 4, max_workloads=1))), wait_p95_s=1
    )
    assert (advice.suggestions, "A cap or a limit" in advice.conclusion) == ([], True)


def test_the_files_that_it_writes_give_the_figures_that_it_reports(tmp_path):
    today, earlier, html = tmp_path / "today", tmp_path / "earlier.csv", tmp_path / "advice.html"
    today.mkdir()
    for name, source in (("1.yaml", CLUSTER), ("2.yaml", ROOT / "examples/no-borrowing.yaml")):
        (today / name).write_bytes(source.read_bytes())
    header, *rows = WEEK.read_text().splitlines(keepends=True)
    earlier.write_text("".join([header, *rows[:60]]))
    found = report("advise", WEEK, "-p", today, "--vary", "borrowing", "--out", tmp_path / "out", "--html", html)
    assert found["suggestions"]
    for each in found["suggestions"]:
        path = tmp_path / "out" / f"{each['name']}.yaml"
        assert report("simulate", earlier, "-p", path)["runs"][0]["wait_s"]["mean"] == each["earlier"]["mean_wait_s"]
        assert "rejected" not in run("replay", path).stdout
    dots = Page(html).all("circle")
    assert len(dots) == 2 * len(found["tried"])
    named = [(each["cx"], each["cy"], each["r"]) for each in dots if each["class"] != "tried"]
    assert len(set(named)) == len(named)


def test_what_it_prints_for_a_history_is_read_as_a_policy_of_that_pool(tmp_path):
    events, printed = tmp_path / "events.jsonl", tmp_path / "printed.yaml"
    jobs, lines = trace(*daily(*SPIKY)), []
    run_trace(jobs, Fit(jobs, WALLS, {}, None), watch=lambda entry, _: lines.append((entry.time, bytes(entry.event))))
    events.write_text("\n".join(json.dumps(json.loads(event) | {"time": time, "pool": "lab"}) for time, event in lines))
    text = run("advise", "--vary", "quotas", "--pool", "lab", "--from", events).stdout
    assert "# cluster_queue b: quotas[f].resources.cpu.nominal from 2 to 6\n" in text
    printed.write_text("\n".join(line for line in text.splitlines() if line.startswith(("#", "- "))))
    assert {each.record.pool for each in read_policy(str(printed), None, print).statements} == {"lab"}
    assert report("whatif", "-p", printed, "--pool", "lab", "--from", events)["runs"][1]["wait_s"]["max"] == 0


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        (["--wait-p95", "60"], "--wait-p95 '60' is no length of time"),
        (["--wait-p95", "1h", "--vary", "quotas"], "leave out --vary"),
        (["-p", CLUSTER, "-p", CLUSTER], "put these files in a folder"),
        (["--out", ROOT / "examples"], "is not empty"),
        (["-p", ROOT / "examples/no-borrowing.yaml"], "none of the earlier jobs can run"),
    ],
)
def test_bad_input_names_the_cure(arguments, message):
    assert (
        message in run("advise", WEEK, *arguments, *["--capacity", "gpu=32"] * ("-p" not in arguments), status=2).stderr
    )
