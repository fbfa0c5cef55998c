import json

from tests.engine.test_cases import CASES
from tests.support.waiting import eventually


def outcomes(ledger):
    """Less what depends on the clock, and the ticks that a live scheduler adds."""
    entries = [entry for entry in map(json.loads, ledger.splitlines()) if "id" in entry["event"]]
    return {
        (entry["pool"], entry["event"]["id"]): [each | {"spans": None} for each in entry["decisions"]]
        for entry in entries
    }


def test_the_acceptance_cases_are_decided_live_as_replay_decides_them(fairlog, spawn, tmp_path):
    cases = [case for (case, _), *_ in CASES if not any("at" in step for step in case["steps"])]
    events = [
        {"id": f"step-{index}", **step["event"], "pool": f"case-{number}"}
        for number, case in enumerate(cases)
        for index, step in enumerate(case["steps"])
    ]
    file = tmp_path / "cases.jsonl"
    file.write_text("".join(f"{json.dumps(event)}\n" for event in events))
    expected = outcomes(fairlog("replay", file).stdout)
    spawn("scheduler")
    fairlog("publish", file)
    eventually(lambda: len(outcomes(fairlog("ledger").stdout)) == len(expected))
    assert outcomes(fairlog("ledger").stdout) == expected
