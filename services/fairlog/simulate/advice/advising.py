"""Tunes on the earlier jobs, and judges the result on the later ones."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass, field
from typing import NamedTuple

from fairlog.configuration.changes import changed_fields
from fairlog.configuration.objects import Key
from fairlog.errors import InputError
from fairlog.formats.plain import plain
from fairlog.simulate.advice.aims import MEASURES, Measure
from fairlog.simulate.advice.dimensions import DIMENSIONS
from fairlog.simulate.advice.results import Advice, Hardware, Point, Suggestion
from fairlog.simulate.advice.scores import Measures, Score, score_of
from fairlog.simulate.advice.search import Search
from fairlog.simulate.advice.sizing import Sizing
from fairlog.simulate.advice.subjects import Subject
from fairlog.simulate.advice.workers import TimeIsUpError, Trial, Workers, hired
from fairlog.simulate.prices import Prices
from fairlog.simulate.report import Study
from fairlog.simulate.summary import Summary
from fairlog.simulate.wording import counted, span
from fairlog_schemas.events import ConfigEvent

TODAY = "today"
_LEAST_JOBS = 3
_OUT_OF_TIME = "The time was up before anything better was found; a larger --budget may do better."
_SHARES_STAY = "The queues keep their shares and limits, so one of them may set the size. Other quotas may need less."


@dataclass(frozen=True, kw_only=True)
class Wishes:
    """With `wait_p95_s` the hardware is searched, and else the dimensions named in `vary`."""

    by: str
    budget_s: float
    workers: int
    vary: Sequence[str] = tuple(DIMENSIONS)
    wait_p95_s: float | None = None
    prices: Prices = field(default_factory=dict)


class _Pick(NamedTuple):
    name: str
    trial: Trial
    measure: Measure | None = None
    hardware: Sequence[Hardware] = ()


class _Found(NamedTuple):
    picks: list[_Pick]
    ran_out_of_time: bool
    units: dict[int, dict[str, int]]  # the hardware of each trial, by its id


def advise(subject: Subject, wishes: Wishes, on_wait: Callable[[int], object] = lambda _: None) -> tuple[Advice, Study]:
    """The study is that of the later part. `on_wait` is told how many configurations have been tried."""
    if (jobs := len(subject.jobs)) < _LEAST_JOBS:
        raise InputError(
            f"{counted(jobs, 'job')} cannot be cut into one part to tune on and one to judge on; give more"
        )
    cut = jobs * 2 // 3
    earlier, later = subject.part(range(cut)), subject.part(range(cut, jobs))
    with hired(earlier, subject, wishes.by, wishes.workers, wishes.budget_s, on_wait) as workers:
        today = workers.first_trial(subject.today)
        if not today.score.held_by_queue:
            raise InputError("none of the earlier jobs can run today; `fairlog simulate` with these files says why")
        if wishes.wait_p95_s is None:
            found = _search(today, workers, wishes)
        else:
            found = _size(Sizing(today, wishes.wait_p95_s, subject.wanted_labels()), workers)
        named = {TODAY: today} | {pick.name: pick.trial for pick in found.picks}
        outcomes = workers.run_later_part([trial.configuration for trial in named.values()])
    study = later.study(list(zip(named, outcomes, strict=True)), wishes.by, wishes.prices)
    summary = Summary(later.jobs, wishes.by)
    before = score_of(outcomes[0], summary, frozenset())
    ignored = before.cannot_run if wishes.wait_p95_s is None else frozenset()
    suggestions = [
        _suggestion(pick, score_of(run, summary, ignored), before, subject, wishes)
        for pick, run in zip(found.picks, outcomes[1:], strict=True)
    ]
    if wishes.wait_p95_s is not None and len(today.score.held_by_queue) > 1:
        study.report.notes.append(_SHARES_STAY)
    names = {id(trial): name for name, trial in reversed(named.items())}
    advice = Advice(
        source=study.report.source,
        earlier_jobs=cut,
        later_jobs=jobs - cut,
        wait_p95_s=wishes.wait_p95_s,
        ran_out_of_time=found.ran_out_of_time,
        conclusion=_conclusion(suggestions, wishes, found.ran_out_of_time),
        suggestions=suggestions,
        tried=[Point(names.get(id(t)), t.score.measures, found.units.get(id(t), {})) for t in workers.trials],
        later=study.report,
    )
    return advice, study


def _search(today: Trial, workers: Workers, wishes: Wishes) -> _Found:
    search = Search(today, [DIMENSIONS[name] for name in wishes.vary])
    is_cut_short = _runs_out_of_time(search, workers)
    return _Found([_Pick(aim.name, trial, aim.measure) for aim, trial in search.picks()], is_cut_short, {})


def _size(sizing: Sizing, workers: Workers) -> _Found:
    is_cut_short, names = _runs_out_of_time(sizing, workers), [kind.name for kind in sizing.kinds]
    units = {id(trial): dict(zip(names, sizes, strict=True)) for sizes, trial in sizing.trials.items()}
    if sizing.least is None or (trial := sizing.trials[sizing.least]) is None:
        return _Found([], is_cut_short, units)
    hardware = [
        Hardware(kind.name, kind.today, needed) for kind, needed in zip(sizing.kinds, sizing.least, strict=True)
    ]
    return _Found([_Pick("least-hardware", trial, hardware=hardware)], is_cut_short, units)


def _runs_out_of_time(search: Search | Sizing, workers: Workers) -> bool:
    try:
        search.run(workers)
    except TimeIsUpError:
        return True
    return False


def _suggestion(pick: _Pick, later: Score, today: Score, subject: Subject, wishes: Wishes) -> Suggestion:
    if pick.measure is None:
        holds = later.measures.p95_wait_s <= (wishes.wait_p95_s or 0)
        verdict = f"95% wait at most {span(later.measures.p95_wait_s)}, which {'meets' if holds else 'misses'} the goal"
    else:
        holds = pick.measure.gain(later.measures, today.measures) > 0
        verdict = _gains_and_losses(later.measures, today.measures)
    if lost := len(later.cannot_run - today.cannot_run):
        holds, verdict = False, f"{counted(lost, 'job')} can no longer run; {verdict}"
    elif pick.measure is None and later.cannot_run:  # if some earlier jobs cannot either, no hardware may help these
        holds &= bool(pick.trial.score.cannot_run)
        verdict = f"{counted(len(later.cannot_run), 'job')} cannot run; of the others, {verdict}"
    events = subject.to_apply(pick.trial.configuration)
    changes = {key: event for key, event in events.items() if event != subject.today.get(key)}
    removed = [f"{key}: removed" for key in subject.today if key not in pick.trial.configuration]
    return Suggestion(
        name=pick.name,
        holds=holds,
        verdict=verdict,
        earlier=pick.trial.score.measures,
        later=later.measures,
        hardware=list(pick.hardware),
        differences=[_difference(key, subject.today.get(key), event) for key, event in changes.items()] + removed,
        changes=[plain(event) for event in changes.values()],
        events=[plain(event) for event in events.values()],
    )


def _difference(key: Key, before: ConfigEvent | None, after: ConfigEvent) -> str:
    fields = changed_fields(before, after, key.kind.identity)
    listed = (f"{each.field} from {each.before or 'none'} to {each.after or 'none'}" for each in fields)
    return f"{key}: {'new' if before is None else ', '.join(listed)}"


def _gains_and_losses(measures: Measures, today: Measures) -> str:
    gains = [each.better for each in MEASURES if each.gain(measures, today) > 0]
    losses = [each.worse for each in MEASURES if each.gain(measures, today) < 0]
    return ", but ".join(filter(None, map(" and ".join, (gains, losses)))) or "the same as today"


def _conclusion(suggestions: list[Suggestion], wishes: Wishes, ran_out_of_time: bool) -> str:
    if ran_out_of_time and not suggestions:
        return _OUT_OF_TIME
    holding = [each.name for each in suggestions if each.holds]
    if (goal_s := wishes.wait_p95_s) is not None:
        goal = f"95% of the jobs wait at most {span(goal_s)}"
        if not suggestions:
            return f"With none of the hardware that was tried do {goal}. A cap or a limit may be what holds them."
        if not holding:
            return f"With this hardware {goal} in the earlier part, but it is not enough for the later part."
        if unrun := suggestions[0].earlier.cannot_run + suggestions[0].later.cannot_run:
            return f"With this hardware {goal}, in the later part too. That leaves out {unrun:,} that cannot run."
        return f"With this hardware {goal}, in the later part too."
    if not suggestions:
        return "Nothing beats today."
    if not holding:
        return "Nothing beats today: what gained in the earlier part did not in the later part."
    return f"Better than today in the later part too: {', '.join(holding)}."
