"""`explain` and the dry runs, on files and on a live pool."""

import asyncio
import json

import pytest
from click.testing import CliRunner

from fairlog.audit.source import Origin
from fairlog.cli.main import main
from fairlog.explain.asking import ask
from fairlog.settings import Settings
from tests.explain.support import at, flat, job, queue
from tests.support.waiting import eventually

HISTORY = [
    queue("a", 4, preemption={"within_queue": "LowerPriority"}),
    job("low", 4, time=at(0), user="\x1b[31mred"),
    job("high", 4, time=at(100), priority=1),
    {"type": "workload.released", "name": "low", "time": at(110)},
    job("refused", 1, priority_class="none"),
    {"type": "workload.updated", "name": "low", "active": False, "time": at(200)},
    {"type": "workload.updated", "name": "low", "active": True, "time": at(500)},
    {"type": "workload.finished", "name": "high", "time": at(600)},
    job("w", 2, time=at(700)),
    *(job("twice", 1, namespace=namespace) for namespace in ("x", "y")),
]


def lines(*events):
    return "".join(json.dumps(event) + "\n" for event in flat(events))


@pytest.fixture
def run(tmp_path):
    """In this process, on the history above."""
    (tmp_path / "history.jsonl").write_text(lines(*HISTORY))

    def invoke(*arguments, **options):
        return CliRunner().invoke(main, [*arguments, "--from", str(tmp_path / "history.jsonl")], **options)

    return invoke


def test_the_timeline_accounts_for_every_moment_and_names_the_preemptor(run):
    found = json.loads(run("explain", "low", "--timeline", "-o", "json").stdout)
    assert [(each["code"], each["duration_ms"] // 1000) for each in found["timeline"]] == [
        ("admitted", 100),
        ("evicting", 10),
        ("quota", 90),
        ("suspended", 300),
        ("quota", 100),
        ("admitted", 100),
    ]
    assert [(each["by"], each["rule"], each["time"]) for each in found["evictions"]] == [
        ("default/high", "within_queue", at(100))
    ]


@pytest.mark.parametrize(
    ("arguments", "summary"),
    [
        (["high"], f"default/high succeeded at {at(600)}"),
        (["low", "--at", at(105)], "default/low was preempted by default/high"),
        (["low", "--at", "6"], "default/low is waiting: it needs 4 cpu"),
        (["refused"], "default/refused was rejected at seq 7 (unknown_priority_class)"),
        (["twice", "-n", "y"], "y/twice will never start as things are: LocalQueue y/a does not exist"),
    ],
)
def test_the_first_line_answers_for_any_state_and_moment(run, arguments, summary):
    assert run("explain", *arguments).stdout.startswith(summary)


@pytest.mark.parametrize(
    ("arguments", "status", "message"),
    [
        (["hihg"], 1, "did you mean default/high?"),
        (["twice"], 2, "x/twice and y/twice"),
        (["a/b/c"], 2, "is no workload's name"),
        (["x/twice", "-n", "y"], 2, "not in namespace y"),
        (["w", "--pool", "other"], 1, "other"),
        (["w", "--at", "99"], 1, "ends at seq"),
        (["w", "--remedy", "9"], 2, "has no remedy 9"),
    ],
)
def test_a_question_without_an_answer_gets_its_cause(run, arguments, status, message):
    result = run("explain", *arguments, *(["--at", "2020-01-01"] if "other" in arguments else []))
    assert (result.exit_code, message in result.stderr) == (status, True), result.output


def test_what_users_wrote_cannot_drive_the_terminal(run):
    assert r"\x1b[31mred" in run("explain", "w").stdout


def test_dry_runs_say_who_would_be_evicted_and_what_would_be_rejected(run):
    urgent = run("submit", "urgent", "-q", "a", "--cpu", "4", "--priority", "9", "--dry-run")
    assert "default/low would be preempted by default/urgent" in urgent.stdout
    assert "default/urgent would be admitted to ClusterQueue a with flavor f once" in urgent.stdout
    as_json = json.loads(run("submit", "s", "-q", "a", "--cpu", "9", "--dry-run", "-o", "json").stdout)
    assert "would never start" in as_json["effects"][0]["message"]
    again = run("submit", "w", "--cpu", "1", "--dry-run")
    assert (again.exit_code, "already_live" in again.stderr) == (1, True)

    drained = run("apply", "-", "--dry-run", input=lines(queue("a", 4, stop_policy="HoldAndDrain")))
    assert "default/low would be evicted because its queue was set to HoldAndDrain" in drained.stdout
    refused = run("apply", "-", "--dry-run", input=lines({"type": "pool.set", "nodes": True}, job("n", 1, priority=9)))
    assert (refused.exit_code, "work_is_running" in refused.stderr, "would be preempted" in refused.stdout) == (
        1,
        True,
        False,
    )


@pytest.mark.parametrize("arguments", [["submit", "--cpu", "1"], ["apply", "-"]])
def test_nothing_is_sent_for_real_on_the_strength_of_a_file(run, arguments):
    result = run(*arguments, input=lines(queue("b")))
    assert (result.exit_code, "add --dry-run" in result.stderr) == (2, True)


def test_a_live_pool_is_explained_without_its_history_and_a_remedy_starts_the_work(
    fairlog, spawn, stack_env, monkeypatch
):
    spawn("scheduler"), spawn("projector")
    events = [queue("a", 4, preemption={"within_queue": "LowerPriority"}), {"type": "pool.set", "eviction_grace_s": 0}]
    events += [job("low", 4), job("high", 4, priority=1), [{"type": "clock.ticked"}] * 10_000]
    fairlog("publish", "-", input=lines(*events), check=True)
    for name, value in stack_env.items():
        monkeypatch.setenv(name, value)
    eventually(lambda: "high" in fairlog("get", "workloads").stdout, interval_s=0.5)

    def explained_from_a_snapshot():
        read = []
        found = asyncio.run(ask(Origin(settings=Settings.from_environment(), advance=read.append), "default", "low"))
        return found.seq == 10_006 and sum(read) <= 6 and found

    assert [each.by for each in eventually(explained_from_a_snapshot, interval_s=1).evictions] == ["default/high"]

    remedy = fairlog("explain", "low", "--remedy", "1", check=True).stdout
    assert "default/low would be admitted" in fairlog("apply", "-", "--dry-run", input=remedy, check=True).stdout
    assert "default/s would wait" in fairlog("submit", "s", "-q", "a", "--cpu", "1", "--dry-run", check=True).stdout
    assert "seq 10007" in fairlog("apply", "-", input=remedy, check=True).stdout
    found = json.loads(fairlog("explain", "low", "--timeline", "-o", "json", check=True).stdout)
    assert [each["code"] for each in found["timeline"]][-2:] == ["quota", "admitted"]
