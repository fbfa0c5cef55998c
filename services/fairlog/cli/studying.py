"""What `simulate`, `whatif` and `advise` share: their options, and how a study is run and shown."""

import asyncio
import os
import re
import sys
from collections.abc import Callable
from dataclasses import dataclass, fields, replace
from functools import reduce
from pathlib import Path
from typing import Any, NoReturn, Self, TypeVar

import click
from tqdm import tqdm

from fairlog.cli.backends import backend_for
from fairlog.cli.output import echo_json, note, output_option, printable, sections, table
from fairlog.cli.past import from_option
from fairlog.cli.rules import rules_option
from fairlog.errors import InputError
from fairlog.formats.traces.files import LedgerGivenError, read_trace
from fairlog.formats.traces.jobs import Trace
from fairlog.simulate import tables
from fairlog.simulate.advice.results import Advice
from fairlog.simulate.history import History
from fairlog.simulate.policy import Policy, read_policy
from fairlog.simulate.prices import Prices
from fairlog.simulate.report import Report, Study
from fairlog.simulate.studies import read_history, study_history
from fairlog_schemas.events import DEFAULT_POOL
from fairlog_schemas.quantity import Quantity

F = TypeVar("F", bound=Callable[..., Any])
Period = tuple[int | None, int | None]
_MOST_TEAMS = 10
_PRICE = re.compile(r"(?:(.+):)?([^:]+?)\s*=\s*(\d{1,15}(?:\.\d*)?|\.\d+)", re.ASCII)


def _writable(_context: click.Context, _option: click.Parameter, path: Path | None) -> Path | None:
    """Checked before the run, which may be long."""
    if path is not None and path.suffix.lower() not in (".html", ".htm"):
        raise InputError(f"{path}: the report would overwrite it; give --html a name that ends in .html")
    if path is not None and not (path.parent.is_dir() and os.access(path.parent, os.W_OK)):
        raise InputError(f"{path}: its folder cannot be written to; give --html another path")
    return path


def _prices(_context: click.Context, _option: click.Parameter, texts: tuple[str, ...]) -> Prices:
    prices: Prices = {}
    for item in (item.strip() for text in texts for item in text.split(",")):
        if (match := _PRICE.fullmatch(item)) is None:
            raise InputError(f"--price: {item!r} is no price; write it like cpu=0.03,gpu=1.5,h100:gpu=4")
        prices[match[1] or "", match[2]] = float(match[3])
    return prices


def _amounts(_context: click.Context, _option: click.Parameter, texts: tuple[str, ...]) -> dict[str, int]:
    amounts = {}
    for item in (item for text in texts for item in text.split(",")):
        name, _, written = map(str.strip, item.partition("="))
        try:
            amounts[name] = Quantity(written).milli
        except ValueError:
            amounts[name] = 0
        if not name or not amounts[name]:
            raise InputError(f"--capacity: {item!r} is no amount above zero; write it like cpu=512,memory=2Ti,gpu=16")
    return amounts


html_option = click.option(
    "--html",
    type=click.Path(dir_okay=False, path_type=Path),
    callback=_writable,
    help="Also write a report with charts to this file.",
)
_TRACE_OPTIONS = (
    click.argument("path", metavar="[TRACE]", required=False),
    click.option("--capacity", multiple=True, metavar="cpu=512,gpu=16", callback=_amounts, help="The machine's size."),
    click.option("--queue", metavar="NAME", help="The queue of jobs that match none in the policy."),
    click.option("--columns", metavar="A,B,...", help="All the columns of a trace, in place of its header."),
)
_POLICY_OPTIONS = (
    click.option(
        "-p",
        "--policy",
        "paths",
        multiple=True,
        metavar="FILE",
        help="A file that `apply` reads, or a folder of them. Repeat it to compare policies.",
    ),
    click.option(
        "--strategy",
        "strategies",
        multiple=True,
        type=click.Choice(["BestEffortFIFO", "StrictFIFO", "Backfill"], case_sensitive=True),
        help="Give every ClusterQueue this strategy. Repeat it to compare.",
    ),
)
_JOBS_OPTIONS = (
    from_option,
    click.option("--pool", metavar="NAME", help="The pool, where the history or a policy has several."),
    rules_option("Decide under this version of the rules, not the history's own or the newest.", default=None),
    click.option("--by", type=click.Choice(["queue", "group", "user"]), help="What counts as a team."),
    click.option(
        "--price",
        "prices",
        multiple=True,
        metavar="gpu=1.5,h100:gpu=4",
        callback=_prices,
        help="What an hour of a resource costs, in any flavor or in one. Memory is priced by the GiB.",
    ),
    html_option,
    output_option,
)


@dataclass(kw_only=True)
class StudyOptions:
    """The values of `study_options`."""

    paths: tuple[str, ...]
    strategies: tuple[str, ...]
    files: tuple[str, ...]
    pool: str | None
    rules: int | None
    by: str | None
    prices: Prices
    html: Path | None
    output: str


@dataclass(frozen=True)
class TraceOptions:
    """The values of `trace_options`."""

    path: str | None
    capacity: dict[str, int]
    queue: str | None
    columns: str | None

    @classmethod
    def split(cls, options: dict[str, Any]) -> tuple[Self, StudyOptions]:
        own = [field.name for field in fields(cls)]
        return cls(*map(options.pop, own)), StudyOptions(**options)


def _all_of(*options: Callable[[Any], Any]) -> Callable[[F], F]:
    return lambda command: reduce(lambda decorated, option: option(decorated), reversed(options), command)


trace_options, jobs_options = _all_of(*_TRACE_OPTIONS), _all_of(*_JOBS_OPTIONS)
study_options = _all_of(*_POLICY_OPTIONS, *_JOBS_OPTIONS)


def trace_of(source: TraceOptions, given: StudyOptions) -> Trace | None:
    """None if the jobs are a pool's history. A ledger that stands for the trace is moved to `given.files`."""
    if source.path is not None and given.files:
        raise InputError("give a TRACE or --from, not both; a policy goes after --policy")
    if source.path is not None:
        try:
            return read_trace(source.path, columns=source.columns)
        except LedgerGivenError:
            if source.path == "-":
                raise
            given.files = (source.path,)
    if source.capacity or source.queue or source.columns:
        raise InputError("--capacity, --queue and --columns are for another scheduler's TRACE; a ledger has its own")
    return None


def policies_of(given: StudyOptions, default: str) -> list[Policy]:
    """Each policy with each strategy. `default` names the run that has neither."""
    policies = [read_policy(path, given.pool, lambda text: note(f"fairlog: warning: {text}")) for path in given.paths]
    if not policies:
        policies = [Policy(strategy, strategy=strategy) for strategy in given.strategies] or [Policy(default)]
    elif given.strategies:
        policies = [Policy(f"{p.name}, {name}", p.statements, name) for p in policies for name in given.strategies]
    return [replace(each, rules=given.rules) for each in policies]


def progress_bar(total: int, unit: str) -> "tqdm[NoReturn]":
    return tqdm(total=total, unit=unit, delay=1, leave=False, disable=not sys.stderr.isatty())


def history_of(given: StudyOptions, period_ms: Period = (None, None)) -> History:
    for file in given.files:
        if file.lower().removesuffix(".gz").endswith((".csv", ".swf")):
            raise InputError(f"{file} is a trace; compare policies on it with: fairlog simulate TRACE -p OLD -p NEW")
    with backend_for(given.files).reading() as origin:
        return asyncio.run(read_history(origin, given.pool or DEFAULT_POOL, *period_ms))


def rerun(given: StudyOptions, *, is_whatif: bool, period_ms: Period = (None, None)) -> Study:
    policies = policies_of(given, f"rules {given.rules}" if given.rules else "unchanged")
    history = history_of(given, period_ms)
    with progress_bar(len(history.steps) * len(policies), " entries") as bar:
        return study_history(
            history, policies, is_whatif=is_whatif, by=given.by, prices=given.prices, advance=bar.update
        )


def show(study: Study, given: StudyOptions) -> None:
    if given.output == "json":
        echo_json(study.report)
    else:
        click.echo(report_text(study.report))
    write_page(study, given.html)


def write_page(study: Study, html: Path | None, advice: Advice | None = None) -> None:
    if html is None:
        return
    from fairlog.simulate.page import page

    try:
        html.write_text(page(study, advice), encoding="utf-8", errors="backslashreplace")
    except OSError as error:
        raise InputError(f"{html}: {error.strerror}; give --html another path") from None
    note(f"Wrote {html}")


def report_text(report: Report) -> str:
    parts = [printable(tables.headline(report)), table(*tables.figures(report))]
    if len(report.runs) == 1 and len(report.runs[0].teams) > 1:
        parts.append(titled(tables.teams(report), keep_both_ends=False))
    for run in report.runs[1:]:
        parts += [printable(tables.verdict(report, run)), titled(tables.gains_and_losses(report, run))]
    parts.append(titled(tables.use(report), most=_MOST_TEAMS * len(report.runs), keep_both_ends=False))
    return sections(*parts, omissions_text(report))


def omissions_text(report: Report) -> str:
    listed = (titled(each, most=sys.maxsize) for each in tables.omissions(report))
    return sections(*listed, "\n".join(map(printable, tables.notes(report))))


def titled(given: tables.Table, *, most: int = _MOST_TEAMS, keep_both_ends: bool = True) -> str:
    rows, hidden = given.rows, len(given.rows) - most
    if hidden > 0:
        rows = rows[: most // 2] + rows[-most // 2 :] if keep_both_ends else rows[:most]
    text = table([title.upper() for title in given.headers], rows) if rows else ""
    return text + (f"\n{hidden:,} more are in -o json and --html." if hidden > 0 else "")
