"""Ledgers that the first release writes are decided again, byte for byte, by today's engine."""

import json

from tests.engine.driver import time_at
from tests.engine.scenarios import BusyScenario
from tests.engine.test_cases import CASES

BUSY_SEEDS, BUSY_EVENTS = 8, 100


def events_of_the_cases():
    released_cases = [case for case, first_rules in (each.values for each in CASES) if first_rules == 1]
    for number, case in enumerate(released_cases):
        seconds = 0
        for step in case["steps"]:
            seconds = step.get("at", seconds)
            yield {"time": time_at(seconds), **step["event"], "pool": f"case-{number}"}


def decisions_verified(events, released, offline, tmp_path):
    text = "".join(json.dumps(event) + "\n" for event in events)
    written = offline("replay", "-", input=text, env=released, check=True, timeout=500).stdout
    (path := tmp_path / "ledger.jsonl").write_text(written)
    entries = list(map(json.loads, written.splitlines()))
    assert {entry["rules"] for entry in entries} == {1}
    found = json.loads(offline("verify", "-o", "json", "--from", path, check=True, timeout=500).stdout)
    assert found["unchecked"] == []
    assert sum(pool["seq"] for pool in found["pools"]) == len(entries) == text.count("\n")
    return {decision["type"] for entry in entries for decision in entry["decisions"]}


def test_its_ledgers_of_the_cases_verify(released, offline, tmp_path):
    assert {"admitted", "evicted", "rejected"} < decisions_verified(events_of_the_cases(), released, offline, tmp_path)


def test_its_ledgers_of_small_busy_clusters_verify(released, offline, tmp_path):
    events = (
        event | {"pool": f"busy-{seed}"}
        for seed in range(BUSY_SEEDS)
        for event, _, _ in BusyScenario(seed, rules=1).play(BUSY_EVENTS)
    )
    assert {"admitted", "evicted", "held", "reserved"} < decisions_verified(events, released, offline, tmp_path)
