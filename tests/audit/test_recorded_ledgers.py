"""Whatever a release has written must open and verify for ever."""

import json
from typing import get_args

import pytest

from fairlog.engine.pool import RULES, Pool
from fairlog_schemas.decisions import AnyDecision
from fairlog_schemas.events import AnyEvent
from tests.audit.ledgers import FIXTURES, parsed, run


@pytest.mark.parametrize("rules", range(1, RULES + 1))
def test_the_ledger_of_every_version_of_the_rules_opens_and_verifies(rules):
    path = FIXTURES / f"rules-{rules}.jsonl"
    lines, pools = path.read_bytes().splitlines(), {}
    for line, entry in zip(lines, parsed(lines), strict=True):
        pools.setdefault(entry["pool"], Pool(entry["pool"])).apply(line)
    result = run("verify", "--from", path, "-o", "json")
    assert result.exit_code == 0, result.output
    reports = json.loads(result.stdout)["pools"]
    assert {each["pool"]: each["head"] for each in reports} == {name: pool.head for name, pool in pools.items()}
    assert reports[0]["failures"] == [{"seq": 27, "kind": "pass_failed"}, {"seq": 28, "kind": "internal_error"}]
    assert "seq 27 (pass_failed), seq 28 (internal_error)" in run("verify", "--from", path).stdout


def test_the_latest_uses_every_event_and_decision():
    entries = parsed((FIXTURES / f"rules-{RULES}.jsonl").read_bytes().splitlines())
    accepted = [each["event"] for each in entries if "rejected" not in [one["type"] for one in each["decisions"]]]
    events = {inner["type"] for event in accepted for inner in [event, *event.get("events", ())]}
    decisions = {decision["type"] for entry in entries for decision in entry["decisions"]}
    assert events == {kind.__struct_config__.tag for kind in get_args(AnyEvent)}
    assert decisions == {kind.__struct_config__.tag for kind in get_args(AnyDecision)}
