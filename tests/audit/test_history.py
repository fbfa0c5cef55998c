import json

import pytest

from tests.audit.ledgers import EVERYTHING, INPUTS, decided, job, queue, run, saved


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
        ("user u3", [2, 3, 4, 12, 17, 18, 22, 23, 32]),
        ("user lead", [12, 16]),
        ("user u1 --changes", [2, 3, 4, 5, 12, 20, 32]),
        ("queue research --changes", [2, 3, 4, 5, 12, 20, 32]),
        ("queue root.u1 --pool lab", [1, 3, 4, 5]),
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


def seqs(arguments, ledger):
    return [each["seq"] for each in story(*arguments.split(), ledger=ledger)["items"]]


@pytest.mark.parametrize(
    ("subject", "expected"), [("queue cs1", [1, 2, 3, 4]), ("user ana", [1, 2, 3, 4]), ("user mallory", [3, 4])]
)
def test_a_story_has_the_changes_above_its_subject(subject, expected):
    assert seqs(f"{subject} --changes", INPUTS / "quota-story.jsonl") == expected
    assert seqs(f"{subject} --changes --at 3", INPUTS / "quota-story.jsonl") == expected[:-1]


def limits(cohort, **cpus):
    """`user_u1=4` limits that user. `any` stands for `*`."""
    owners = [(*name.replace("any", "*").split("_"), cpu) for name, cpu in cpus.items()]
    written = [{f"{kind}s": [name], "max_resources": {"cpu": cpu}} for kind, name, cpu in owners]
    return {"type": "limits.set", "cohort": cohort, "limits": written}


def test_a_story_leaves_out_what_never_bound_its_subject(tmp_path):
    events = [
        *queue(cohort="old"),
        job("a", 1, groups=["g"]),
        limits("old", user_u2=1),  # 5: another's
        limits("old", user_u2=1, user_any=9),
        limits("old", user_u2=2, user_any=9),  # 7: another's
        limits("old", user_u2=2, user_any=9, group_g=5),
        limits("elsewhere", user_any=1, group_any=1),
        {"type": "cluster_queue.set", "name": "sibling", "cohort": "old"},  # 10
        {"type": "cohort.set", "name": "new", "parent": "top"},
        {"type": "cluster_queue.set", "name": "q", "cohort": "new"},
        {"type": "cohort.set", "name": "old", "max": {"cpu": 1}},  # 13: after the queue has left
        limits("top", group_any=7),
    ]
    ledger = saved(tmp_path, decided(events))
    assert seqs("user u1", ledger) == [2, 3, 4, 6, 8, 11, 12, 14]
    assert seqs("group g", ledger) == [2, 3, 4, 8, 11, 12, 14]
    assert seqs("queue q --changes", ledger) == [2, 3, 5, 6, 7, 8, 11, 12, 14]
    last = story("user", "u1", "--limit", 3, ledger=ledger)
    assert (last["total"], seqs(f"user u1 --at {last['earlier']}", ledger)) == (8, [2, 3, 4, 6, 8])


def test_limits_are_shown_by_whose_they_are_and_every_rejected_change_is_marked():
    changes = INPUTS / "limit-changes.jsonl"
    told = [
        line.split("  ", 2)[-1].strip()
        for line in run("history", "config", "--pool", "lab", "--from", changes).stdout.splitlines()
    ]
    assert told[told.index("limits.set lab by frank") :][:5] == [
        "limits.set lab by frank",
        "limits[user u9].max_resources.gpu: 1",
        "limits.set lab by gina",
        "limits[user u2].max_resources.gpu: 16 -> 32",
        "REJECTED limits.set lab by erin",
    ]
    items = story("config", "--pool", "lab", ledger=changes)["items"]
    assert ([each["seq"] for each in items if each.get("rejected")], len(items)) == ([2, 4, 8], 9)
    assert seqs("user u1 --pool lab", changes) == [5, 8]


@pytest.mark.parametrize(
    "event",
    [
        {"type": "flavor.set", "name": "f", "colour": "red"},
        {"type": "pool.set", "nodes": "many"},
        {"type": "limits.set", "cohort": 7, "limits": [3, {"users": "u1"}]},
        {"type": "batch", "events": [None, {"type": "priority_class.set", "name": "p"}]},
    ],
)
def test_a_change_that_fits_no_schema_is_in_the_story_of_the_configuration(tmp_path, event):
    (episode,) = story("config", ledger=saved(tmp_path, decided([event, job("a", "lots")])))["items"]
    assert (episode["seq"], episode["rejected"]) == (1, True)


def test_reordered_groups_and_a_second_limit_for_a_name_are_changes(tmp_path):
    twice = limits("c", group_b=1, group_a=1)
    twice["limits"].append({"groups": ["a"], "max_workloads": 2})
    ledger = saved(tmp_path, decided([limits("c", group_a=1, group_b=1), twice]))
    assert [tuple(each.values()) for each in story("config", ledger=ledger)["items"][1]["actions"][0]["changes"]] == [
        ("limits.group_order", "[a, b]", "[b, a]"),
        ("limits[group a, again (2)].max_workloads", None, "2"),
    ]


def test_damage_after_the_moment_does_not_stop_a_story(tmp_path):
    lines = decided([*queue(), job("a", 1), job("b", 1), job("c", 1)])
    ledger = saved(tmp_path, lines[:4] + lines[5:])
    assert seqs("queue q --at 3", ledger) == [2, 3]
    assert run("history", "queue", "q", "--from", ledger).exit_code == 2


def test_explain_says_who_set_the_limit_and_the_cap_that_bind(tmp_path):
    repeat = {"type": "cohort.set", "name": "cs", "actor": "eve", "max": {"gpu": 2}, "weight": 2}
    (later := tmp_path / "later.jsonl").write_text(json.dumps(repeat))
    told = run("explain", "j", "--quick", "--from", INPUTS / "quota-story.jsonl", later).stdout
    assert "set by mallory at 2026-01-02T00:00:00Z (seq 3)" in told
    assert "set by mallory at 2026-01-02T00:00:01Z (seq 4)" in told
    assert "eve" not in told.split()
