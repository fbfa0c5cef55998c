"""`fairlog whatif`: real history under other policies."""

from typing import Any

import click

from fairlog.audit.moments import read_time_ms
from fairlog.cli.past import PastCommand
from fairlog.cli.studying import StudyOptions, rerun, show, study_options


@click.command(cls=PastCommand)
@study_options
@click.option("--since", metavar="TIME", help="Begin at this time or date, with the work that was live then.")
@click.option("--until", metavar="TIME", help="End before this time or date.")
def whatif(since: str | None, until: str | None, **options: Any) -> None:
    """Rerun a pool's history under other policies, and show who gains and who loses.

    Arrivals and run times are kept. What a policy says differently from today's configuration holds from the start,
    and the rest of the configuration changes as it did. Nothing is written to the log.
    """
    given = StudyOptions(**options)
    since_ms, until_ms = (None if text is None else read_time_ms(text) for text in (since, until))
    show(rerun(given, is_whatif=True, period_ms=(since_ms, until_ms)), given)
