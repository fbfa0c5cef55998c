"""`fairlog whatif`: real history under other policies."""

from typing import Any

import click

from fairlog.cli.past import PastCommand
from fairlog.cli.studying import StudyOptions, rerun, show, study_options


@click.command(cls=PastCommand)
@study_options
def whatif(**options: Any) -> None:
    """Rerun a pool's history under other policies, and show who gains and who loses.

    Arrivals and run times are kept. What a policy says differently from today's configuration holds from the start,
    and the rest of the configuration changes as it did. Nothing is written to the log.
    """
    given = StudyOptions(**options)
    show(rerun(given, is_whatif=True), given)
