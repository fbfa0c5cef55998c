"""make chaos"""

import random
import shutil
import signal
import sys
import time
from pathlib import Path
from tempfile import mkdtemp

import click

from fairlog.errors import FairlogError
from fairlog.service.noise import silence_kafka_client
from tests.chaos.run import run_chaos
from tests.simulation.promises import BrokenPromiseError


@click.command(context_settings={"show_default": True})
@click.option("--events", type=click.IntRange(1), default=200_000)
@click.option("--pools", type=click.IntRange(1), default=32)
@click.option("--faults", type=click.IntRange(1), default=100)
@click.option("--seed", type=int, help="Fixes the events, but not the timing, on which the faults depend.")
def main(events, pools, faults, seed):
    """Harm every part of a three-broker system under load, and check that nothing is lost."""
    signal.signal(signal.SIGTERM, signal.default_int_handler)  # so that a cancelled run still stops its servers
    silence_kafka_client()
    seed = random.randrange(10**6) if seed is None else seed
    folder, started_s = Path(mkdtemp(prefix="fairlog-chaos-")), time.monotonic()

    def say(text):
        click.echo(f"{time.monotonic() - started_s:5.0f} s  {text}")

    say(f"Seed {seed}: {events:,} events over {pools} pools, and {faults} faults. Logs are in {folder}.")
    try:
        run_chaos(folder, events=events, pools=pools, faults=faults, seed=seed, say=say)
    except (BrokenPromiseError, FairlogError) as error:
        sys.exit(f"FAILED with seed {seed}: {error}\nThe logs and the data are kept in {folder}.")
    shutil.rmtree(folder)
    say("Every promise held.")


main()
