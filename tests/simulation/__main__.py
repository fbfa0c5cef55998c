"""python -m tests.simulation --seeds 10000"""

import sys
from collections import Counter
from pathlib import Path
from tempfile import TemporaryDirectory

import click
import redis
from tqdm import tqdm

from fairlog.stack.redis import RedisServer
from tests.simulation.run import simulate


@click.command()
@click.option("--seeds", type=click.IntRange(1), default=1000, show_default=True, help="How many seeds to run.")
@click.option("--first", default=0, help="The seed to begin with.")
@click.option("--seed", type=int, help="Run this seed alone, and print all that happens.")
@click.option("--bursts", default=40, show_default=True, help="How many bursts of events each seed sends.")
def main(seeds, first, seed, bursts):
    """Run schedulers and projectors under simulated faults, and stop at the first seed that breaks a promise."""
    tally = Counter()
    chosen = range(first, first + seeds) if seed is None else [seed]
    with TemporaryDirectory() as folder, RedisServer(Path(folder)) as server, redis.from_url(server.url) as client:
        for each in tqdm(chosen, unit=" seeds", leave=False, disable=None):
            outcome = simulate(each, client, bursts)
            tally.update(outcome.tally)
            if seed is not None:
                click.echo("\n".join(outcome.story))
            if outcome.failure:
                sys.exit(outcome.failure)
    click.echo("".join(f"{count:9,} {what}\n" for what, count in sorted(tally.items())), nl=False)
    click.echo(f"Every promise held in {len(chosen):,} seeds.")


main()
