"""A pool's first entry fixes its rules, however its engine comes to be made again."""

import json

import pytest

from fairlog.engine.pool import Effort, Pool
from fairlog.scheduler.pools import Pools
from fairlog_schemas.ledger import Source
from tests.engine.scenarios import record_of
from tests.scheduler.helpers import jsonl, setup, submitted

SOURCE = Source("0123456789abcdef", 0, 0)


def older_ledger():
    pool = Pool("default", rules=1)
    return [pool.decide(record_of(event), 0)[1] for event in setup("default")]


@pytest.mark.parametrize("from_a_snapshot", [False, True])
def test_a_restart_and_an_error_of_the_engine_keep_the_rules(monkeypatch, from_a_snapshot):
    pools, decide = Pools({}), Pool.decide
    for line in older_ledger():
        pools.apply("default", line)
    if from_a_snapshot:
        pools = Pools(pools.snapshot())
    assert pools.decide(record_of(submitted("default", "a")), 0, SOURCE, False)[0].rules == 1

    def fail_in_the_pass(*arguments, effort, **options):
        decided = decide(*arguments, effort=effort, **options)
        if effort is Effort.SCHEDULE:
            raise RuntimeError("a bug")
        return decided

    monkeypatch.setattr(Pool, "decide", fail_in_the_pass)
    entry = json.loads(pools.decide(record_of(submitted("default", "b")), 0, SOURCE, False)[1])
    assert (entry["rules"], entry["decisions"][-1]["type"]) == (1, "pass_failed")


def test_a_restored_pool_keeps_its_rules_and_a_new_one_gets_the_newest(fairlog, spawn, tmp_path):
    (path := tmp_path / "ledger.jsonl").write_bytes(b"\n".join(older_ledger()))
    fairlog("restore", path, check=True)
    spawn("scheduler")
    fairlog("publish", "-", input=jsonl(setup("new")), check=True)
    for pool, rules in {"default": 1, "new": Pool("new").rules}.items():
        sent = fairlog("submit", "a", "--pool", pool, "--queue", "main", "--cpu", 1, "-o", "json", check=True)
        assert f'"rules":{rules}' in "".join(sent.stdout.split())
