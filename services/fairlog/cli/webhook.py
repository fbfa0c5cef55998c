"""`fairlog webhook`."""

from pathlib import Path

import click

from fairlog.service.run import Address, address_option, http_option, run_service

_FILE = click.Path(exists=True, dir_okay=False, path_type=Path)


@click.command()
@address_option("--listen", "Answer Kubernetes' API server at this address, with HTTPS.", required=True)
@click.option("--tls-cert", type=_FILE, required=True, help="Its certificate chain, in PEM.")
@click.option("--tls-key", type=_FILE, required=True, help="Its private key.")
@click.option("--trusted-user", "trusted", multiple=True, metavar="NAME", help="One who may queue work for others.")
@http_option
def webhook(listen: Address, tls_cert: Path, tls_key: Path, trusted: tuple[str, ...], http: Address | None) -> None:
    """Hold new work for the bridge and name its user, in a cluster that has no MutatingAdmissionPolicy.

    The Helm chart runs it, and tells the API server which requests to send. It needs neither Kafka nor the cluster.
    """
    from fairlog.kubernetes.webhook import run_webhook

    run_service("webhook", lambda health: run_webhook(listen, tls_cert, tls_key, trusted, health), http)
