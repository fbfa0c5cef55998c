"""`fairlog whatif`: real history under other policies."""

from pathlib import Path

import click

from fairlog.cli.past import PastCommand
from fairlog.cli.studying import policies_of, rerun, show, study_options


@click.command(cls=PastCommand)
@study_options
def whatif(
    paths: tuple[str, ...],
    strategies: tuple[str, ...],
    files: tuple[str, ...],
    pool: str | None,
    by: str | None,
    html: Path | None,
    output: str,
) -> None:
    """Rerun a pool's history under other policies, and show who gains and who loses.

    Arrivals and run times are kept. What a policy says differently from today's configuration holds from the start,
    and the rest of the configuration changes as it did. Nothing is written to the log.
    """
    show(rerun(files, pool, policies_of(paths, strategies, pool, "unchanged"), by, is_whatif=True), output, html)
