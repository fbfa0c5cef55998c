"""What `simulate` and `whatif` share: their options, and how a study is run and shown."""

import asyncio
import os
import re
import sys
from collections.abc import Callable
from dataclasses import dataclass
from pathlib import Path
from typing import Any, NoReturn, TypeVar

import click
from tqdm import tqdm

from fairlog.cli.backends import backend_for
from fairlog.cli.output import echo_json, note, output_option, printable, sections, table
from fairlog.cli.past import from_option
from fairlog.errors import InputError
from fairlog.simulate import tables
from fairlog.simulate.policy import Policy, read_policy
from fairlog.simulate.prices import Prices
from fairlog.simulate.report import Report, Study
from fairlog.simulate.studies import read_history, study_history
from fairlog_schemas.events import DEFAULT_POOL

F = TypeVar("F", bound=Callable[..., Any])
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


html_option = click.option(
    "--html",
    type=click.Path(dir_okay=False, path_type=Path),
    callback=_writable,
    help="Also write a report with charts to this file.",
)
_OPTIONS = (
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
    from_option,
    click.option("--pool", metavar="NAME", help="The pool, where the history or a policy has several."),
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


@dataclass(frozen=True, kw_only=True)
class StudyOptions:
    """The values of `study_options`."""

    paths: tuple[str, ...]
    strategies: tuple[str, ...]
    files: tuple[str, ...]
    pool: str | None
    by: str | None
    prices: Prices
    html: Path | None
    output: str


def study_options(command: F) -> F:
    for option in reversed(_OPTIONS):
        command = option(command)
    return command


def policies_of(given: StudyOptions, default: str) -> list[Policy]:
    """Each policy with each strategy. `default` names the run that has neither."""
    policies = [read_policy(path, given.pool, lambda text: note(f"fairlog: warning: {text}")) for path in given.paths]
    if not given.strategies:
        return policies or [Policy(default)]
    if not policies:
        return [Policy(strategy, strategy=strategy) for strategy in given.strategies]
    return [Policy(f"{each.name}, {name}", each.statements, name) for each in policies for name in given.strategies]


def progress_bar(total: int, unit: str) -> "tqdm[NoReturn]":
    return tqdm(total=total, unit=unit, delay=1, leave=False, disable=not sys.stderr.isatty())


def rerun(given: StudyOptions, *, is_whatif: bool) -> Study:
    policies = policies_of(given, "unchanged")
    for file in given.files:
        if file.lower().removesuffix(".gz").endswith((".csv", ".swf")):
            raise InputError(f"{file} is a trace; compare policies on it with: fairlog simulate TRACE -p OLD -p NEW")
    with backend_for(given.files).reading() as origin:
        history = asyncio.run(read_history(origin, given.pool or DEFAULT_POOL))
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


def write_page(study: Study, html: Path | None) -> None:
    if html is None:
        return
    from fairlog.simulate.page import page

    try:
        html.write_text(page(study), encoding="utf-8", errors="backslashreplace")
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
    parts += [titled(listed, most=sys.maxsize) for listed in tables.omissions(report)]
    return sections(*parts, "\n".join(map(printable, tables.notes(report))))


def titled(given: tables.Table, *, most: int = _MOST_TEAMS, keep_both_ends: bool = True) -> str:
    rows, hidden = given.rows, len(given.rows) - most
    if hidden > 0:
        rows = rows[: most // 2] + rows[-most // 2 :] if keep_both_ends else rows[:most]
    text = table([title.upper() for title in given.headers], rows) if rows else ""
    return text + (f"\n{hidden:,} more are in -o json and --html." if hidden > 0 else "")
