import json
import random
import tracemalloc
from itertools import combinations
from unittest import mock

import pytest

from fairlog.audit.auditor import Auditor
from fairlog.engine.index.indexed_pass import IndexedPass
from fairlog.engine.pool import RULES, Pool
from fairlog_schemas.ledger import entry_hash
from fairlog_schemas.records import read_record
from tests.audit.ledgers import decided, job, parsed, queue, quotas, rechained, run, saved, verified
from tests.engine.scenarios import Scenario

EVENTS = [*queue(quotas=quotas(4)), job("a", 3), job("b", 3), {"type": "workload.finished", "name": "a"}]


def single_changes(lines, strangers, chance):
    """Every deletion, insertion and swap, and edits of every entry."""
    for place, line in enumerate(lines):
        before, after = lines[:place], lines[place + 1 :]
        yield f"delete {place}", before + after
        for other in (line, lines[place - 1], strangers[place], b"{}", json.dumps(EVENTS[0]).encode()):
            yield f"insert {other[:40]} at {place}", [*before, other, line, *after]
        for at in chance.sample(range(len(line)), 6):
            for new in (b"", bytes([line[at] ^ 1]), b" " + line[at : at + 1] if at else b"x"):
                yield f"edit byte {at} of {place} to {new}", [*before, line[:at] + new + line[at + 1 :], *after]
    for first, second in combinations(range(len(lines)), 2):
        swapped = list(lines)
        swapped[first], swapped[second] = lines[second], lines[first]
        yield f"swap {first} and {second}", swapped


@pytest.mark.parametrize("seed", range(2))
def test_every_single_edit_deletion_insertion_and_swap_is_caught(tmp_path, seed):
    lines, strangers = ([line for *_, line in Scenario(each).play(9)] for each in (seed, seed + 100))
    heads = [entry_hash(lines[-1])]
    assert verified(tmp_path, lines, heads=heads).result == "verified"
    for change, changed in single_changes(lines, strangers, random.Random(seed)):
        is_at_the_tail = changed[: len(lines) - 1] == lines[:-1]
        assert verified(tmp_path, changed, heads=heads if is_at_the_tail else []).result == "differs", change


def test_an_edit_of_any_byte_of_an_entry_is_caught(tmp_path):
    lines = decided([*queue()[1:], job("a", 1, actor="é"), {"type": "clock.ticked"}])
    for at in range(len(lines[2])):
        edited = lines[2][:at] + bytes([lines[2][at] ^ 1]) + lines[2][at + 1 :]
        assert verified(tmp_path, [*lines[:2], edited, lines[3]]).result == "differs", edited


def test_a_forged_decision_is_named_though_its_chain_was_recomputed(tmp_path):
    entries = parsed(decided(EVENTS))
    assert rechained(entries) == decided(EVENTS)
    entries[3]["decisions"][1]["cluster_queue"] = "other"
    result = run("verify", "--from", saved(tmp_path, rechained(entries)))
    assert result.exit_code == 1
    assert result.stdout.splitlines() == [
        f"DIFFERS: seq 4 of pool default ({tmp_path}/ledger.jsonl, line 4)",
        '  decisions: at decisions[1].cluster_queue it has "other", but deciding again gives "q"',
    ]


def test_dropping_any_decision_is_caught_at_its_entry(tmp_path):
    entries = parsed(line for *_, line in Scenario(3).play(25))
    for place, entry in enumerate(entries):
        for dropped in range(len(entry["decisions"])):
            forged = entry | {"decisions": [each for at, each in enumerate(entry["decisions"]) if at != dropped]}
            difference = verified(tmp_path, rechained([*entries[:place], forged, *entries[place + 1 :]])).difference
            assert (difference.check, difference.seq) == ("decisions", place + 1)


def test_a_head_outlives_growth_but_not_a_cut_or_a_rewrite(tmp_path):
    lines = decided(EVENTS)
    head = entry_hash(lines[4])
    grown = run("verify", "--head", head.upper(), "--from", saved(tmp_path, lines))
    assert grown.exit_code == 0
    assert "is seq 5 of pool default" in grown.stdout
    assert entry_hash(lines[-1]) in grown.stdout
    for other in (lines[:4], [], decided([*EVENTS[:3], job("a", 1), *EVENTS[4:]])):
        assert verified(tmp_path, other, heads=[head]).difference.check == "head"
    assert run("verify", "--head", head[:12], "--from", saved(tmp_path, lines)).exit_code == 2


def test_older_rules_are_decided_again_and_change_only_by_an_upgrade(tmp_path):
    upgraded = decided([*EVENTS[:4], {"type": "pool.upgraded", "rules": RULES}, *EVENTS[4:]], rules=1)
    assert [entry["rules"] for entry in parsed(upgraded)[3:5]] == [1, RULES]
    assert run("verify", "--from", saved(tmp_path, upgraded)).exit_code == 0
    newer, older = parsed(decided(EVENTS)), parsed(decided(EVENTS, rules=1))
    for entries, words in ((newer[:4] + older[4:], "never fall"), (older[:4] + newer[4:], "only pool.upgraded")):
        difference = verified(tmp_path, rechained(entries)).difference
        assert (difference.check, difference.seq, words in difference.message) == ("rules", 5, True)
    assert "later release" in verified(tmp_path, rechained(newer, rules=RULES + 1)).difference.message


def test_of_a_refusal_only_the_code_is_compared(tmp_path):
    def result(event, **rejection):
        (entry,) = parsed(decided([{"type": "clock.ticked"}], rules=1))
        entry |= {"event": event, "decisions": [{"type": "rejected", **rejection}]}
        return verified(tmp_path, rechained([entry])).result

    late = {"type": "workload.finished", "name": "gone"}
    assert result(late, reason="not_live", message="in other words") == "verified"
    assert result(late, reason="stale_uid", message="in other words") == "differs"
    assert result({"type": "clock.ticked"}, reason="unknown_type", message="forged") == "differs"
    assert result({"type": "pool.upgraded", "rules": 2}, reason="unknown_type", message="new then") == "verified"


def test_the_plain_pass_finds_an_admission_that_the_index_missed(tmp_path):
    with mock.patch.object(IndexedPass, "best_head", return_value=None):
        lines = decided(EVENTS)
        assert verified(tmp_path, lines).difference.check == "decisions"


def test_a_large_pool_has_a_sample_decided_by_the_plain_pass_unless_all_are_asked_for(tmp_path):
    lines = decided([*queue(quotas=quotas(1)), *(job(f"w{number}", 1) for number in range(200))])
    sampled, every = (verified(tmp_path, lines, plain=plain).pools[0].decided_plainly for plain in (False, True))
    assert 0 < sampled < every == len(lines)


def test_an_empty_file_or_an_absent_pool_is_no_pass(tmp_path):
    assert run("verify", "--from", saved(tmp_path, [])).exit_code == 2
    assert run("verify", "--pool", "other", "--from", saved(tmp_path, decided(EVENTS))).exit_code == 1


def test_a_ledger_behind_events_does_not_pass_for_events(tmp_path):
    events = [json.dumps(event).encode() for event in EVENTS]
    result = run("verify", "--from", saved(tmp_path, events + decided(EVENTS)))
    assert result.exit_code == 2
    assert "in a file of its own" in result.stderr


def test_memory_follows_live_state_and_not_history():
    pool, auditor = Pool("default"), Auditor()

    def held_bytes_after(events):
        for event in events:
            entry, line = pool.decide(read_record(json.dumps(event).encode()), None)
            auditor.check(entry, line)
        snapshot = tracemalloc.take_snapshot().filter_traces([tracemalloc.Filter(True, "*/fairlog/audit/*")])
        return sum(each.size for each in snapshot.statistics("filename"))

    def churn(numbers):
        for number in numbers:
            yield job(f"w{number}", 1, user=f"u{number}")
            yield {"type": "workload.finished", "name": f"w{number}"}

    tracemalloc.start()
    try:
        early = held_bytes_after([*queue(quotas=quotas(4)), *churn(range(100))])
        late = held_bytes_after(churn(range(100, 500)))
    finally:
        tracemalloc.stop()
    assert 0 < late < early + 10_000
