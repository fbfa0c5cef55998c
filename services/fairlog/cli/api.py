"""`fairlog api`."""

from pathlib import Path
from typing import Any

import click

from fairlog.service.run import run_service
from fairlog.settings import Settings

DEFAULT_PORT = 8470
_FILE = click.Path(dir_okay=False, path_type=Path)

_CLEANUP_S = 20  # ample to answer the requests under way


@click.command()
@click.option("--host", default="127.0.0.1", show_default=True, help="Any but a loopback address needs --identity.")
@click.option("--port", type=click.IntRange(0, 65535), default=DEFAULT_PORT, show_default=True, help="0: any free one.")
@click.option("--identity", type=_FILE, help="A YAML file of tokens, an OIDC issuer, administrators and executors.")
@click.option("--oidc-ca", type=_FILE, help="The private authority of the OIDC issuer's certificate, in PEM.")
@click.option(
    "--rate",
    "requests_per_s",
    type=click.IntRange(1, 10**9),
    default=200,
    show_default=True,
    metavar="N",
    help="The most requests a second from one caller.",
)
@click.option(
    "--read-timeout",
    "read_timeout_s",
    type=click.IntRange(1, 10**6),
    default=120,
    show_default=True,
    metavar="SECONDS",
    help="The longest that one costly question, such as usage or explain, is worked on.",
)
@click.option("--tls-cert", type=_FILE, help="Serve HTTPS with this certificate chain, in PEM.")
@click.option("--tls-key", type=_FILE, help="Its private key, unless that file holds it too.")
def api(**options: Any) -> None:
    """Serve the HTTP API, its description at /openapi.json, and the dashboard at /.

    Run as many as you like: they hold no state. Without --identity, anyone on this machine may do anything.
    """
    from fairlog.api.service import Options, run_api

    settings = Settings.from_environment()
    run_service("api", lambda _: run_api(settings, Options(**options)), cleanup_s=_CLEANUP_S)
