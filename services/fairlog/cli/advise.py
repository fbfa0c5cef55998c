"""`fairlog advise`: a search for a better policy, or for the least hardware."""

import os
import sys
import time
from pathlib import Path
from typing import Any

import click
from tqdm import tqdm

from fairlog.cli.output import echo_json, note, printable, sections, table
from fairlog.cli.past import PastCommand
from fairlog.cli.sending import read_seconds
from fairlog.cli.studying import (
    TraceOptions,
    history_of,
    jobs_options,
    omissions_text,
    policies_of,
    titled,
    trace_of,
    trace_options,
    write_page,
)
from fairlog.errors import InputError
from fairlog.simulate import tables as study_tables
from fairlog.simulate.advice import advising, tables
from fairlog.simulate.advice.dimensions import DIMENSIONS
from fairlog.simulate.advice.results import Advice, Suggestion
from fairlog.simulate.advice.subjects import HistorySubject, Subject, TraceSubject
from fairlog.simulate.studies import TEAMS_OF_A_HISTORY, TEAMS_OF_A_TRACE
from fairlog.simulate.summary import first_that_divides
from fairlog_schemas.events import DEFAULT_POOL


def _seconds(_context: click.Context, option: click.Parameter, text: str | None) -> int | None:
    return None if text is None else read_seconds(option.opts[0], text)


def _unused(_context: click.Context, _option: click.Parameter, folder: Path | None) -> Path | None:
    """Checked before the search, which may be long."""
    if folder is not None and folder.exists() and any(folder.iterdir()):
        raise InputError(f"{folder} is not empty; give --out a new folder")
    if folder is not None and not os.access(folder if folder.exists() else folder.parent, os.W_OK):
        raise InputError(f"{folder} cannot be written to; give --out another path")
    return folder


@click.command(cls=PastCommand)
@trace_options
@click.option("-p", "--policy", "paths", multiple=True, metavar="FILE", help="Today's policy: a file or a folder.")
@click.option("--wait-p95", metavar="TIME", callback=_seconds, help="Find the least hardware for this wait instead.")
@click.option(
    "--vary", multiple=True, type=click.Choice(list(DIMENSIONS)), help="Change only this. It can be repeated."
)
@click.option(
    "--budget", metavar="TIME", default="2m", show_default=True, callback=_seconds, help="How long to search."
)
@click.option("--workers", type=click.IntRange(1, 1024), metavar="N", help="How many processes.  [default: all cores]")
@click.option(
    "--out", type=click.Path(file_okay=False, path_type=Path), callback=_unused, help="Write each policy here."
)
@jobs_options
def advise(
    wait_p95: int | None, vary: tuple[str, ...], budget: int, workers: int | None, out: Path | None, **shared: Any
) -> None:
    """Search for better quotas, borrowing and strategies, by running a TRACE or the pool's history under each.

    It tunes on the first two thirds of the jobs, and judges on the rest. It changes nothing: `apply` what it prints.
    """
    source, given = TraceOptions.split({**shared, "strategies": ()})
    if len(given.paths) > 1:
        raise InputError("there is one policy to start from; put these files in a folder, and give that to --policy")
    if wait_p95 and vary:
        raise InputError("--wait-p95 changes only the hardware; leave out --vary, or --wait-p95")
    (policy,) = policies_of(given, advising.TODAY)
    subject: Subject
    if trace := trace_of(source, given):
        subject, teams = TraceSubject.of(trace, policy, source.capacity, source.queue), TEAMS_OF_A_TRACE
    else:
        subject, teams = HistorySubject.of(history_of(given), policy, is_sizing=bool(wait_p95)), TEAMS_OF_A_HISTORY
    wishes = advising.Wishes(
        by=given.by or first_that_divides(subject.jobs, teams),
        budget_s=budget,
        workers=workers or os.cpu_count() or 1,
        vary=vary or [name for name in DIMENSIONS if trace or name != "teams"],  # past work names its own queue
        wait_p95_s=wait_p95,
        prices=given.prices,
    )
    began_s, layout = time.monotonic(), "{l_bar}{bar}| {elapsed}{postfix}"
    with tqdm(
        total=budget, delay=1, leave=False, bar_format=layout, miniters=0, disable=not sys.stderr.isatty()
    ) as bar:

        def show_progress(tried: int) -> None:
            bar.set_postfix_str(f"{tried:,} tried", refresh=False)
            bar.update(min(budget, int(time.monotonic() - began_s)) - bar.n)

        advice, study = advising.advise(subject, wishes, show_progress)
    for suggestion in advice.suggestions if given.pool not in (None, DEFAULT_POOL) else ():
        for event in (*suggestion.events, *suggestion.changes):
            event["pool"] = given.pool
    if given.output == "json":
        echo_json(advice)
    else:
        click.echo(_text(advice))
    if out is not None:
        _write_policies(advice, out)
    write_page(study, given.html, advice)


def _text(advice: Advice) -> str:
    figures = study_tables.figures(advice.later, of_own_jobs=advice.wait_p95_s is not None)
    parts = [printable(tables.headline(advice)), titled(tables.hardware(advice), most=sys.maxsize)]
    parts += [titled(tables.trade_offs(advice)), table(["LATER PART", *figures.headers[1:]], figures.rows)]
    return sections(*parts, *map(_changes, advice.suggestions), omissions_text(advice.later), advice.conclusion)


def _changes(suggestion: Suggestion) -> str:
    """YAML that `apply` reads."""
    remarks = [tables.verdict(suggestion), *tables.differences(suggestion)]
    events = "" if len(suggestion.changes) > tables.MOST_CHANGES else tables.as_yaml(suggestion.changes)
    return ("".join(f"# {printable(remark)}\n" for remark in remarks) + events).rstrip()


def _write_policies(advice: Advice, folder: Path) -> None:
    try:
        for each in advice.suggestions:
            folder.mkdir(exist_ok=True)
            path = folder / f"{each.name}.yaml"
            path.write_text(f"# {tables.verdict(each)}\n{tables.as_yaml(each.events)}", encoding="utf-8")
            note(f"Wrote {path}")
    except OSError as error:
        raise InputError(f"{folder}: {error.strerror}; give --out another path") from None
