"""The archives that releases have written stay whole for every later one."""

import asyncio
import random
import tarfile
from pathlib import Path

import pytest

from fairlog.audit.source import Origin
from fairlog.engine.pool import Pool
from tests.archive.histories import History, answer, archived, questions, verified
from tests.engine.scenarios import record_of

RECORDED = sorted((Path(__file__).parents[1] / "fixtures/archives").glob("*.tar.xz"))


class Recorded(History):
    def __init__(self, lines):
        self.random, self.written, self.pool = random.Random(0), lines, Pool("default")
        decisions = [each for line in lines for each in self.pool.apply(line).decisions]
        self.submitted = sorted({each.workload.partition("/")[2] for each in decisions if hasattr(each, "workload")})


@pytest.mark.parametrize("packed", RECORDED, ids=lambda path: path.name)
async def test_it_verifies_answers_as_its_ledger_does_and_can_grow(packed, tmp_path):
    with tarfile.open(packed) as files:
        files.extractall(tmp_path, filter="data")
    folder, ledger = tmp_path / "archive", tmp_path / "ledger.jsonl"
    found = await asyncio.to_thread(verified, folder, keys=[tmp_path / "key.pub"])
    assert (found.difference, found.signatures > 16, found.pools[0].stand_ins > 0) == (None, True, True)
    past = Recorded(ledger.read_bytes().splitlines())
    for asked, question in questions(past, 25):
        assert await answer(question, Origin((str(folder),))) == await answer(question, Origin((str(ledger),))), asked
    longer = [*past.written, past.pool.decide(record_of({"type": "clock.ticked"}), None)[1]]
    archived(folder, longer, lambda: 1)
    assert (await asyncio.to_thread(verified, folder)).pools[0].seq == len(longer)
