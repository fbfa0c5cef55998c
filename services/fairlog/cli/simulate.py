"""`fairlog simulate`: a trace under a policy, in virtual time."""

from typing import Any

import click

from fairlog.cli.past import PastCommand
from fairlog.cli.studying import (
    TraceOptions,
    policies_of,
    progress_bar,
    rerun,
    show,
    study_options,
    trace_of,
    trace_options,
)
from fairlog.simulate.studies import study_trace


@click.command(cls=PastCommand)
@trace_options
@study_options
def simulate(**options: Any) -> None:
    """Run a trace under a policy, in virtual time, and report waits, slowdown, utilisation and fairness.

    TRACE is in the Standard Workload Format, the output of sacct, CSV or a ledger, gzipped or not.
    With neither TRACE nor --from, it is the live ledger. With no policy, one queue has the whole machine.
    """
    source, given = TraceOptions.split(options)
    if (trace := trace_of(source, given)) is None:
        show(rerun(given, is_whatif=False), given)
        return
    policies = policies_of(given, "one queue")
    with progress_bar(len(trace.jobs) * len(policies), " jobs") as bar:
        study = study_trace(
            trace,
            policies,
            capacity=source.capacity,
            queue=source.queue,
            by=given.by,
            prices=given.prices,
            advance=bar.update,
        )
    show(study, given)
