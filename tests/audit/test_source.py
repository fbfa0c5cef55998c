import gzip
import json

import pytest

from fairlog.audit.moments import read_moment
from fairlog.audit.source import Origin, pool_at
from fairlog.errors import FairlogError, InputError
from fairlog_schemas.ledger import entry_hash
from tests.audit.ledgers import EVERYTHING, decided, job, queue, run, saved
from tests.formats.test_kubernetes import NODE
from tests.formats.test_yunikorn import QUEUES

LINES = EVERYTHING.read_bytes().splitlines()
SAVED_AS = {
    "gzip": gzip.compress,
    "windows": lambda data: b"\xef\xbb\xbf" + data.replace(b"\n", b"\r\n"),
    "powershell": lambda data: data.decode().replace("\n", "\r\n").encode("utf-16"),
    "blank lines": lambda data: b"\n" * 9 + data.replace(b"\n", b"\n\n").rstrip(),
}


@pytest.mark.parametrize("way", SAVED_AS)
def test_a_ledger_reads_the_same_however_it_was_saved(tmp_path, way):
    (tmp_path / "copy").write_bytes(SAVED_AS[way](EVERYTHING.read_bytes()))
    assert run("verify", "--from", tmp_path / "copy").output == run("verify", "--from", EVERYTHING).output


def test_standard_input_may_hold_a_ledger_or_events(offline):
    assert entry_hash(LINES[-1]) in offline("verify", "--from", "-", input=EVERYTHING.read_text(), check=True).stdout
    broken = offline("usage", "--from", "-", input='{"type": "clock.ticked"}\n{oops}\n')
    assert (broken.returncode, "standard input, line 2" in broken.stderr) == (2, True)


def test_from_takes_several_files_either_way_and_events_go_on_from_a_ledger(tmp_path):
    ledger, first, second = saved(tmp_path, decided(queue())), tmp_path / "a.jsonl", tmp_path / "b.jsonl.gz"
    first.write_text(json.dumps(job("a", 1)))
    second.write_bytes(gzip.compress(json.dumps(job("b", 1)).encode()))
    head = entry_hash(decided([*queue(), job("a", 1), job("b", 1)])[-1])
    assert head in run("verify", "--from", ledger, first, second, "-o", "json").stdout
    assert head in run("verify", f"--from={ledger}", first, "--from", second).stdout
    assert "before any file of events" in run("verify", "--from", first, ledger).stderr
    assert "put it before --from" in run("history", "workload", "--from", ledger, "a").stderr


def test_a_damaged_file_is_named(tmp_path):
    (tmp_path / "cut.gz").write_bytes(gzip.compress(EVERYTHING.read_bytes())[:-200])
    assert "cut.gz is damaged or cut short" in run("usage", "--from", tmp_path / "cut.gz").stderr
    assert "ledger.jsonl, line 3" in run("usage", "--from", saved(tmp_path, LINES[:2] + LINES[3:])).stderr


@pytest.mark.parametrize(
    ("at", "seq"),
    [
        ("7", 7),
        ("2026-01-05T10:00:00Z", 11),
        ("2026-01-05T11:59:59+01:00", 11),
        ("2026-01-05T11:00Z", 13),
        ("2027-01-01", 32),
    ],
)
async def test_a_pool_is_rebuilt_as_of_a_seq_or_a_time(at, seq):
    pool = await pool_at(Origin((str(EVERYTHING),)), "default", read_moment(at))
    assert (pool.seq, pool.head) == (seq, entry_hash(LINES[seq - 1]))


@pytest.mark.parametrize(
    ("pool", "at", "words"),
    [("default", "33", "ends at seq 32"), ("default", "2026-01-05", "had no entry by"), ("x", "1", "has no entries")],
)
async def test_a_moment_outside_the_ledger_is_an_error(pool, at, words):
    with pytest.raises(FairlogError, match=words):
        await pool_at(Origin((str(EVERYTHING),)), pool, read_moment(at))


@pytest.mark.parametrize("text", ["2026-01-05T09:00:00", "2026-02-30", "yesterday", "-1", "", "\udcff"])
def test_an_ambiguous_moment_is_refused(text):
    with pytest.raises(InputError, match="with its zone"):
        read_moment(text)


@pytest.mark.parametrize("text", [NODE, QUEUES], ids=["a node", "queues.yaml"])
async def test_a_file_that_goes_on_from_a_ledger_keeps_the_settings_that_it_cannot_express(tmp_path, text):
    ledger = saved(tmp_path, decided([{"type": "pool.set", "eviction_grace_s": 7}]))
    (tmp_path / "later.yaml").write_text(text)
    pool = await pool_at(Origin((str(ledger), str(tmp_path / "later.yaml"))), "default")
    assert (pool.state.catalog.settings.nodes, pool.eviction_grace_s) == (True, 7)
