"""A timeline is exact, and costs what it asks for."""

from unittest import mock

import pytest

from fairlog.audit.source import Origin
from fairlog.explain import asking, story
from fairlog.explain.asking import ask
from fairlog.explain.watching import ReasonWatch
from fairlog_schemas.times import format_time
from tests.archive.histories import History, answer, archived
from tests.audit.ledgers import decided, job, queue, quotas, saved
from tests.engine.test_backfill import AllBackfill


class BackfillHistory(History, AllBackfill):
    pass


def history_of(seed):
    if seed < 12:
        return History(seed, 200, redacts=False, strategies=bool(seed % 2))
    return BackfillHistory(seed, 160, redacts=False, rules=1 + (seed % 4 > 0), runtimes=True, nodes=seed % 3 == 0)


def beside_brief_work(strategy, jobs):
    """`long` runs and `wide` waits throughout, with `second` behind it. An event comes every second."""
    events = [*queue(quotas=quotas(4), strategy=strategy), job("long", 2, max_runtime_s=10**6), job("wide", 4)]
    events.append(job("second", 1))
    for number in range(jobs):
        events += [job(f"j{number}", 1, max_runtime_s=5), {"type": "workload.finished", "name": f"j{number}"}]
    return decided(event | {"time": format_time(1000 * number)} for number, event in enumerate(events))


async def timeline(folder, name, **options):
    return (await ask(Origin((str(folder),)), "default", name, timeline=True, quick=True, **options)).timeline


@pytest.mark.parametrize("seed", range(20))
async def test_a_timeline_is_as_if_it_were_explained_anew_at_every_entry(seed, tmp_path, monkeypatch):
    past = history_of(seed)
    origin = Origin((str(saved(tmp_path, past.written)),))

    async def timelines():
        asked = [
            lambda at, name=name: ask(at, "default", name, timeline=True, quick=True) for name in past.submitted[::6]
        ]
        return [await answer(question, origin) for question in asked]

    watched = await timelines()
    monkeypatch.setattr(ReasonWatch, "may_have_changed", lambda *_: True)
    assert watched == await timelines()


@pytest.mark.parametrize(("strategy", "code"), [("StrictFIFO", "behind_in_line"), ("Backfill", "would_delay_first")])
async def test_a_reason_that_stays_is_put_in_words_once(strategy, code, tmp_path):
    with mock.patch.object(story, "telling_reason", wraps=story.telling_reason) as explained:
        spells = await timeline(saved(tmp_path, beside_brief_work(strategy, 50)), "second")
    assert ([each.code for each in spells], explained.call_count) == ([code], 1)


async def test_the_entries_in_which_a_workload_only_runs_are_not_read(tmp_path):
    archived(tmp_path, beside_brief_work("Backfill", 50), lambda: 10)
    with mock.patch.object(story.Chronicle, "note", autospec=True, side_effect=story.Chronicle.note) as noted:
        assert [(each.code, each.duration_ms) for each in await timeline(tmp_path, "long")] == [("admitted", 102_000)]
    assert noted.call_count == 4


async def test_a_brief_timeline_says_which_part_of_a_long_wait_it_leaves_out(tmp_path, monkeypatch):
    archived(tmp_path, beside_brief_work("Backfill", 50), lambda: 10)
    whole = await timeline(tmp_path, "wide")
    assert await timeline(tmp_path, "wide", brief=True) == whole
    monkeypatch.setattr(asking, "BRIEF_WAIT_ENTRIES", 12)
    brief = await timeline(tmp_path, "wide", brief=True)
    assert [(each.code, each.seq) for each in brief] == [("quota", 5), ("left_out", 17), ("quota", 106)]
    assert sum(each.duration_ms for each in brief) == sum(each.duration_ms for each in whole)


async def test_a_timeline_passes_over_a_flavor_that_has_none_of_what_is_needed(tmp_path):
    flavors = [{"flavor": "none", "resources": {"cpu": {"nominal": 0}}}, *quotas(1)]
    lines = decided([{"type": "flavor.set", "name": "none"}, *queue(quotas=flavors), job("first", 1), job("next", 1)])
    (spell,) = await timeline(saved(tmp_path, lines), "next")
    assert "1 cpu of flavor f," in spell.message
