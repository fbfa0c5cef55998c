"""Choosing and upgrading the version of the rules, with no server."""

import json

import pytest

from fairlog.engine.pool import RULES
from tests.simulate.support import report, run, said, submitted
from tests.support.commands import ROOT

SCATTERED = ROOT / "tests/fixtures/scheduling/reclaim-scattered-victims.jsonl"  # only rules 2 start `mine`
UPGRADED = {"type": "pool.upgraded", "rules": 2, "actor": "root"}


@pytest.fixture
def ledger(tmp_path):
    """`ledger(rules, *more_events)` is the path of SCATTERED's ledger."""

    def ledger(rules, *events, first=SCATTERED):
        (more := tmp_path / "more.jsonl").write_text("".join(json.dumps(event) + "\n" for event in events))
        (path := tmp_path / "ledger.jsonl").write_text(run("replay", "--rules", rules, first, more).stdout)
        return path

    return ledger


def entries(path):
    return [json.loads(line) for line in path.read_text().splitlines()]


def admitted(path):
    return [one["workload"] for entry in entries(path) for one in entry["decisions"] if one["type"] == "admitted"]


@pytest.mark.parametrize(("rules", "starts"), [(1, False), (2, True)])
def test_replay_decides_under_the_rules_given(ledger, rules, starts):
    path = ledger(rules)
    assert {entry["rules"] for entry in entries(path)} == {rules}
    assert ("default/mine" in admitted(path)) == starts
    assert [pool["rules"] for pool in report("get", "pools", "--from", path)["items"]] == [rules]


@pytest.mark.parametrize("command", ["replay -", "simulate", "whatif", "advise", "upgrade"])
@pytest.mark.parametrize("rules", [0, RULES + 1])
def test_an_unknown_version_is_refused(command, rules):
    assert f"knows rules 1 to {RULES}" in run(*command.split(), "--rules", rules, status=2).stderr


@pytest.mark.parametrize(
    ("events", "options", "evictions"),
    [([], [], [0, 0]), ([], ["--rules", 2], [0, 2]), ([UPGRADED], [], [2, 2]), ([UPGRADED], ["--rules", 1], [2, 0])],
)
def test_whatif_follows_the_history_unless_it_is_given_rules(ledger, events, options, evictions):
    after_the_grace = {"type": "clock.ticked", "time": "2027-01-01T00:00:00Z"}
    runs = report("whatif", *options, "--from", ledger(1, *events, after_the_grace))["runs"]
    assert [sum(each["evictions"].values()) for each in runs] == evictions


def test_a_history_in_which_nothing_was_held_for_any_time_is_shown(ledger, tmp_path):
    timeless = [json.loads(line) | {"time": "2026-01-05T09:00:00Z"} for line in SCATTERED.read_text().splitlines()]
    (path := tmp_path / "timeless.jsonl").write_text("\n".join(map(json.dumps, timeless)))
    assert "rules 2" in run("whatif", "--rules", 2, "--from", ledger(1, first=path)).stdout


def test_work_that_only_the_older_rules_strand_is_explained_by_those(ledger):
    path = ledger(1, first=SCATTERED.with_name("podset-order-flavors.jsonl"))
    (omission,) = report("simulate", "--from", path)["runs"][0]["left_out"]
    assert "needs" in omission["first"]
    assert report("simulate", "--rules", 2, "--from", path)["runs"][0]["left_out"] == []


def test_a_dry_run_of_an_upgrade_says_what_would_start_and_be_evicted(ledger):
    tried = report("upgrade", "--dry-run", "--from", path := ledger(1))
    assert sorted(each["outcome"] for each in tried["effects"]) == ["evicted", "evicted", "held"]
    assert "default/mine would be admitted" in run("upgrade", "--dry-run", "--from", path).stdout
    assert "add --dry-run" in run("upgrade", "--from", path, status=2).stderr
    assert "has no entries" in run("upgrade", "--pool", "typo", "--dry-run", "--from", path, status=1).stderr
    assert "cannot go back" in run("upgrade", "--rules", 1, "--dry-run", "--from", ledger(2), status=1).stderr


def test_other_dry_runs_keep_the_pool_under_its_own_rules(ledger, tmp_path):
    (tick := tmp_path / "tick.jsonl").write_text('{"type": "flavor.set", "name": "new"}')
    assert "nothing would be admitted" in run("apply", tick, "--dry-run", "--from", ledger(1)).stdout


def test_history_tells_of_an_upgrade_and_of_work_that_leaves_its_line(ledger):
    way = {"type": "local_queue.set", "name": "side", "cluster_queue": "small"}
    events = [UPGRADED, {"type": "cluster_queue.set", "name": "small", "max_workloads": 0}, way]
    events += [submitted("w", "side", 1), said("updated", "w", queue="nowhere")]
    path = ledger(1, *events)
    assert "pool.upgraded rules 2 by root" in run("history", "config", "--from", path).stdout
    assert "default/w left its line: no_local_queue" in run("history", "workload", "w", "--from", path).stdout


def test_verify_says_how_many_entries_the_plain_pass_decided(ledger):
    crowd = [submitted(f"w{number}", "nowhere", 1) for number in range(300)]
    count = len(entries(path := ledger(2, *crowd)))
    assert report("verify", "--from", path)["pools"][0]["decided_plainly"] < count
    assert f"The plain pass decided {count} entries again." in run("verify", "--plain", "--from", path).stdout
