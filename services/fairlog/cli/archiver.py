"""`fairlog archiver`."""

import gc
from pathlib import Path

import click

from fairlog.cli.sending import read_seconds
from fairlog.errors import InputError
from fairlog.service.run import Address, http_option, run_service
from fairlog.service.tasks import CLEANUP_S
from fairlog.settings import Settings


@click.command()
@http_option
@click.option(
    "--key",
    type=click.Path(path_type=Path),
    envvar="FAIRLOG_ARCHIVE_KEY_FILE",
    show_envvar=True,
    help="An Ed25519 private key in PEM, with which it signs.",
)
@click.option(
    "--post", metavar="URL", envvar="FAIRLOG_ARCHIVE_POST_URL", show_envvar=True, help="Send each signed head there."
)
@click.option("--sign-every", default="10m", show_default=True, metavar="TIME", help="For a pool that has moved.")
@click.option("--seal-after", default="1d", show_default=True, metavar="TIME", help="The longest that an entry waits.")
@click.option(
    "--segment-entries",
    type=click.IntRange(1, 10**6),
    default=20_000,
    show_default=True,
    metavar="N",
    help="Seal a segment sooner when it has so many.",
)
def archiver(
    http: Address | None, key: Path | None, post: str | None, sign_every: str, seal_after: str, segment_entries: int
) -> None:
    """Copy the ledger to FAIRLOG_ARCHIVE, with checkpoints and tables, and sign it.

    Run as many as you like: they share the pools between them. It may be killed at any moment.
    """
    from fairlog.archive.statements import Signer
    from fairlog.archiver.pool import Policy
    from fairlog.archiver.service import run_archiver

    if post and not key:
        raise InputError("--post sends signed heads, and there is no key; give --key")
    policy = Policy(
        segment_entries=segment_entries,
        seal_after_s=read_seconds("--seal-after", seal_after),
        sign_every_s=read_seconds("--sign-every", sign_every),
        signer=Signer.from_file(key) if key else None,
    )
    gc.set_threshold(50_000)  # a segment's rows live until it is sealed, so frequent collections find nothing
    settings = Settings.from_environment()
    run_service("archiver", lambda health: run_archiver(settings, health, policy, post), http, CLEANUP_S)
