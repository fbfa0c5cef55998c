"""`fairlog simulate`: a trace under a policy, in virtual time."""

from dataclasses import replace
from typing import Any

import click

from fairlog.cli.past import PastCommand
from fairlog.cli.studying import StudyOptions, policies_of, progress_bar, rerun, show, study_options
from fairlog.errors import InputError
from fairlog.formats.traces.files import LedgerGivenError, read_trace
from fairlog.simulate.studies import study_trace
from fairlog_schemas.quantity import Quantity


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


@click.command(cls=PastCommand)
@click.argument("path", metavar="[TRACE]", required=False)
@click.option("--capacity", multiple=True, metavar="cpu=512,gpu=16", callback=_amounts, help="The machine's size.")
@click.option("--queue", metavar="NAME", help="The queue of jobs that match none in the policy.")
@click.option("--columns", metavar="A,B,...", help="The columns of a trace that has no header.")
@study_options
def simulate(path: str | None, capacity: dict[str, int], queue: str | None, columns: str | None, **shared: Any) -> None:
    """Run a trace under a policy, in virtual time, and report waits, slowdown, utilisation and fairness.

    TRACE is in the Standard Workload Format, the output of sacct --parsable2, CSV or a ledger, gzipped or not.
    With neither TRACE nor --from, it is the live ledger. With no policy, one queue has the whole machine.
    """
    given = StudyOptions(**shared)
    if path is not None and given.files:
        raise InputError("give a TRACE or --from, not both; a policy goes after --policy")
    if path is not None:
        try:
            trace = read_trace(path, columns=columns)
        except LedgerGivenError:
            if path == "-":
                raise
            given = replace(given, files=(path,))
        else:
            policies = policies_of(given, "one queue")
            with progress_bar(len(trace.jobs) * len(policies), " jobs") as bar:
                study = study_trace(
                    trace,
                    policies,
                    capacity=capacity,
                    queue=queue,
                    by=given.by,
                    prices=given.prices,
                    advance=bar.update,
                )
            show(study, given)
            return
    if capacity or queue or columns:
        raise InputError("--capacity, --queue and --columns are for another scheduler's TRACE; a ledger has its own")
    show(rerun(given, is_whatif=False), given)
