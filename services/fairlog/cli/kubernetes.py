"""`fairlog kubernetes`."""

from pathlib import Path

import click

from fairlog.cli.sending import NAME
from fairlog.service.run import Address, http_option, run_service
from fairlog.service.tasks import CLEANUP_S
from fairlog_schemas.events import DEFAULT_POOL


@click.command()
@click.option(
    "--pool", type=NAME, default=DEFAULT_POOL, show_default=True, help="The pool that stands for the cluster."
)
@click.option("--shadow", is_flag=True, help="Only record what Kueue does, and change nothing in the cluster.")
@click.option(
    "--kueue-resources",
    is_flag=True,
    help="Configure the pool from the cluster's ClusterQueues and the like, and delete those that it lacks.",
)
@click.option(
    "--kubeconfig",
    type=click.Path(exists=True, dir_okay=False, path_type=Path),
    help="Use this file's current context, and not the service account of the pod in which this runs.",
)
@http_option
def kubernetes(pool: str, shadow: bool, kueue_resources: bool, kubeconfig: Path | None, http: Address | None) -> None:
    """Queue a Kubernetes cluster's Jobs, and resume and suspend them as the scheduler decides, until SIGTERM.

    Run one for each cluster, with a pool of its own.
    """
    from fairlog.kubernetes.service import run_bridge

    modes = {"shadow": shadow, "kueue_resources": kueue_resources}
    run_service("kubernetes", lambda health: run_bridge(pool, kubeconfig, health, **modes), http, CLEANUP_S)
