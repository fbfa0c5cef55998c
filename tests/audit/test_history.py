import json

import pytest

from tests.audit.ledgers import EVERYTHING, decided, job, queue, run, saved


def story(*arguments, ledger=EVERYTHING):
    result = run("history", *arguments, "-o", "json", "--from", ledger)
    assert result.exit_code == 0, result.output
    return json.loads(result.stdout)


@pytest.mark.parametrize(
    ("arguments", "seqs"),
    [
        ("workload train", [8, 9, 10, 16, 19, 20, 24]),
        ("workload default/tune", [11, 12, 17, 18, 21]),
        ("workload build --pool lab", [3, 4]),
        ("node n2", [7, 12, 17, 18, 22, 25, 26, 27, 29, 31]),
        ("user u3", [17, 18, 22, 23]),
        ("user lead", [12, 16]),
        ("user u1 --changes", [5, 20]),
        ("queue research --changes", [3, 4, 12, 32]),
        ("queue root.u1 --pool lab", [3, 4, 5]),
        ("config --since 2026-01-05T11:00:00Z --at 27", [12, 20, 25, 27]),
    ],
)
def test_a_story_has_the_entries_that_concern_its_subject(arguments, seqs):
    assert [each["seq"] for each in story(*arguments.split())["items"]] == seqs


def test_it_says_who_changed_what_from_what_to_what_and_what_that_caused():
    assert run("history", "queue", "research", "--at", 12, "--limit", 1, "--from", EVERYTHING).stdout.splitlines() == [
        "2026-01-05T11:00:00Z  seq 12  cluster_queue.set research by lead",
        "    quotas[a100].resources.gpu.nominal: 4 -> 12",
        "    => default/tune admitted to research (attempt 1), flavor a100, on n2=1",
    ]
    update = story("workload", "train", "--at", "16")["items"][-1]["actions"]
    assert [(each["actor"], each["changes"]) for each in update] == [
        ("lead", [{"field": "priority", "before": "0", "after": "5"}])
    ]


def test_pages_join_up():
    whole, last = story("config"), story("config", "--limit", 4)
    earlier = story("config", "--at", last["earlier"])
    assert (earlier["items"] + last["items"], earlier["earlier"]) == (whole["items"], None)


def test_a_repeated_or_rejected_setting_is_no_change(tmp_path):
    def node(cpu):
        return {"type": "node.set", "name": "n", "capacity": {"cpu": cpu}}

    ledger = saved(tmp_path, decided([node(9), {"type": "pool.set", "nodes": True}, node(1), node("1000m"), node(2)]))
    items = story("node", "n", ledger=ledger)["items"]
    assert [(each["seq"], each["actions"][0]["changes"][0]["before"]) for each in items] == [
        (1, None),
        (3, None),
        (5, "1"),
    ]
    assert items[0]["decisions"][0]["type"] == "rejected"


def test_it_shows_no_payload_and_no_control_character(tmp_path):
    ledger = saved(tmp_path, decided([*queue(), job("a", 1, payload="private", actor="\x1b[2J")]))
    for output in ("table", "json"):
        shown = run("history", "workload", "a", "-o", output, "--from", ledger).stdout
        assert "admitted" in shown
        assert "private" not in shown
        assert "\x1b" not in shown


def test_every_decision_has_words_and_an_unknown_name_is_an_error():
    told = "".join(
        run("history", *each.split(), "--from", EVERYTHING).stdout
        for each in ("queue research", "config", "workload train", "user u1 --pool lab", "config --pool lab")
    )
    for words in ("reserved n", "no longer reserves", "room held until", "repeats seq 8", "a rule created", "a bug"):
        assert words in told
    missing = run("history", "workload", "nope", "--from", EVERYTHING)
    assert (missing.exit_code, "never appears" in missing.stderr) == (1, True)


@pytest.mark.parametrize(
    "command", ["history workload w", "explain w", "explain w --timeline", "get workloads --state ended"]
)
def test_why_work_ended_is_told_as_its_executor_gave_it(tmp_path, command):
    ending = {"type": "workload.finished", "name": "w", "outcome": "failed", "reason": "out of \x1b[31mmemory"}
    ledger = saved(tmp_path, decided([*queue(), job("w", 1), ending]))
    assert "out of \\x1b[31mmemory" in run(*command.split(), "--from", ledger).stdout
