"""A pool keeps its rules until it is upgraded, and under rules 2 applying an entry runs no rule."""

import gc
import json
import sys

import pytest

from fairlog.engine.pool import RULES, BrokenLedgerError, Pool
from tests.engine.driver import Driver, quota
from tests.engine.scenarios import Scenario, record_of


def test_an_upgrade_is_the_first_entry_under_the_new_rules_and_starts_what_they_allow():
    pool = Driver(rules=1, nodes=True)
    pool.nodes(large=8, small=4)
    pool.queue()
    pod_sets = [{"name": "front", "requests": {"cpu": 3}}, {"name": "back", "requests": {"cpu": 7}}]
    assert "admitted" not in pool.do("workload.submitted", "w", queue="a", pod_sets=pod_sets)
    entry, _ = pool.pool.decide(record_of({"type": "pool.upgraded", "rules": 2}), None)
    assert (entry.rules, [type(each).__name__ for each in entry.decisions]) == (2, ["Admitted"])
    assert Pool.restore(pool.pool.snapshot()).rules == 2


def test_an_upgrade_goes_only_forward_to_known_rules_and_alone():
    pool = Driver()
    assert pool.pool.rules == RULES
    assert pool.do("pool.upgraded", rules=RULES) == {}
    assert pool.rejection("pool.upgraded", rules=1)[0] == "invalid_field"
    assert pool.rejection("pool.upgraded", rules=RULES + 1)[0] == "unknown_rules"
    assert pool.rejection("batch", events=[{"type": "pool.upgraded", "rules": RULES}])[0] == "invalid_batch"


def test_a_follower_takes_the_ledgers_rules_and_refuses_a_change_without_an_upgrade():
    old, follower = Pool("default", rules=1), Pool("default")
    first, second = (old.decide(record_of({"type": "clock.ticked"}), None)[1] for _ in range(2))
    follower.apply(first)
    assert follower.rules == 1
    with pytest.raises(BrokenLedgerError, match="has rules 2"):
        follower.apply(json.dumps(json.loads(second) | {"rules": 2}).encode())


@pytest.mark.parametrize("seed", range(8))
def test_applying_an_entry_runs_no_rule(seed):
    lines = [line for _, _, line in Scenario(seed, churn=True, preemption=True, placement=seed % 2).play(150)]
    follower, files = Pool("default"), set()
    gc.collect()  # or a search that deciding left unfinished may be closed, and so run, while this watches
    sys.setprofile(lambda frame, *_: files.add(frame.f_code.co_filename))
    try:
        for line in lines:
            follower.apply(line)
    finally:
        sys.setprofile(None)
    assert any("/engine/apply/" in file for file in files)
    assert [file for file in files if "/engine/rules/" in file or "/engine/index/" in file] == []


@pytest.mark.parametrize("rules", [1, 2])
def test_only_rules_2_record_that_work_leaves_its_line(rules):
    pool = Driver(rules=rules)
    pool.queue(quotas=quota(0))
    pool.submit("w")
    decisions = pool.do("local_queue.deleted", "a")
    assert decisions.get("unqueued", {}).get("reason") == (None if rules == 1 else "no_local_queue")


@pytest.mark.parametrize("rules", [1, 2])
def test_only_rules_2_bound_the_resources_that_an_event_names(rules):
    pool = Driver(rules=rules)
    for count in (256, 257):
        pod_sets = [{"requests": {f"r{number}": 1 for number in range(count)}}]
        decisions = pool.send({"type": "workload.submitted", "name": f"w{count}", "pod_sets": pod_sets})
        assert [each["reason"] for each in decisions] == ["too_many_resources"] * (rules == 2 and count == 257)
