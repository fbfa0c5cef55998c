"""An archive answers as a full replay does, wherever its segments end."""

import json

import pytest

from fairlog.audit.source import Origin
from tests.archive.histories import History, answer, archived, questions, verified
from tests.audit.ledgers import decided, job, queue, quotas, run, saved


@pytest.mark.parametrize("seed", range(9))
async def test_every_answer_is_that_of_a_full_replay(seed, tmp_path):
    past = History(seed, 220, **({"limits": True, "placement": True} if seed % 3 == 0 else {}))
    catalog = archived(tmp_path / "archive", past.written, lambda: past.pick(1, 5, 12, 12, 30))
    assert len(catalog.segments) > 8
    whole, archive = Origin((str(saved(tmp_path, past.erased)),)), Origin((str(tmp_path / "archive"),))
    for asked, question in questions(past, 30):
        assert await answer(question, archive) == await answer(question, whole), asked


@pytest.mark.parametrize("seed", range(4))
def test_an_archive_verifies_before_and_after_its_redactions_are_carried_out(seed, tmp_path):
    past = History(seed, 200)
    for erases in (False, True):
        catalog = archived(tmp_path, past.written, lambda: past.pick(3, 15), erases=erases)
        found = verified(tmp_path, processes=1 + (seed == 0))
        assert (found.difference, found.pools[0].head) == (None, past.pool.head)
        assert (bool(found.pools[0].stand_ins), len(found.unchecked)) == (erases, len(catalog.pending))


def test_a_period_is_rerun_as_it_was_from_an_archive_and_from_a_ledger(tmp_path):
    def at(hour, event):
        return event | {"time": f"2026-01-05T{hour:02}:00:00Z"}

    events = [at(0, each) for each in queue(quotas=quotas(2))]
    for hour in range(1, 12):  # two run and one waits
        events += [at(hour, job(f"j{hour}", 1))]
        events += [at(hour, {"type": "workload.finished", "name": f"j{hour - 3}"})] * (hour > 3)
    archived(tmp_path / "archive", lines := decided(events), lambda: 4)
    period = ("--since", "2026-01-05T06:30:00Z", "--until", "2026-01-05T10:00:00Z", "-o", "json")
    found = [run("whatif", *period, "--from", each).stdout for each in (tmp_path / "archive", saved(tmp_path, lines))]
    assert found[0] == found[1]
    report = json.loads(found[0])
    as_it_was, rerun = report["runs"]
    assert (report["jobs"], report["source"]) == (6, "pool default, to seq 18")
    assert as_it_was["teams"] == [each | {"change": None} for each in rerun["teams"]]
