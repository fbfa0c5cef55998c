"""`fairlog check`."""

import asyncio
from typing import Literal

import click

from fairlog.cli.backends import live_backend
from fairlog.cli.output import output_option
from fairlog.cli.sending import (
    login_name,
    namespace_and_name,
    namespace_option,
    pool_option,
    read_seconds,
    send,
    show_verdicts,
)
from fairlog.cli.submission import read_selector
from fairlog_schemas.decisions import Admitted, Ended, QuotaReleased, WorkloadDecision
from fairlog_schemas.events import WorkloadChecked
from fairlog_schemas.ledger import Entry


@click.command()
@click.argument("name")
@click.argument("state", type=click.Choice(["ready", "retry", "rejected"], case_sensitive=False))
@click.argument("workloads", nargs=-1, required=True, metavar="WORKLOAD...")
@click.option("-m", "--message", metavar="TEXT", help="Why. `history` shows it.")
@click.option("--selector", "selectors", multiple=True, metavar="LABEL=VALUE", help="With ready: for its executor.")
@click.option("--back-off", metavar="TIME", help="With retry: how long until its next try, such as 10m.")
@namespace_option
@pool_option
@output_option
def check(
    *,
    name: str,
    state: Literal["ready", "retry", "rejected"],
    workloads: tuple[str, ...],
    message: str | None,
    selectors: tuple[str, ...],
    back_off: str | None,
    namespace: str | None,
    pool: str,
    output: str,
) -> None:
    """Answer the admission check NAME for workloads that await it, which `fairlog get checks` lists.

    With `ready` a workload is admitted once its other checks are ready too. With `retry` it gives up its room and
    backs off. With `rejected` it fails. An answer that is not awaited is exit status 1.

    \b
      fairlog check approval ready train --message "ticket 4711"
    """
    names = list(dict.fromkeys(namespace_and_name(text, namespace) for text in workloads))
    backend, selector = live_backend(), read_selector(selectors)
    actor = login_name(asyncio.run(backend.caller()))
    events = [
        WorkloadChecked(
            pool=pool,
            actor=actor,
            namespace=each[0],
            name=each[1],
            check=name,
            state=state,
            message=message,
            node_selector=selector,
            back_off_s=None if back_off is None else read_seconds("--back-off", back_off),
        )
        for each in names
    ]
    show_verdicts(send(backend, events), output, lambda index, entry: _outcome("/".join(names[index]), entry))


def _outcome(workload: str, entry: Entry) -> str:
    own = {type(one): one for one in entry.decisions if isinstance(one, WorkloadDecision) and one.workload == workload}
    if Ended in own:
        return f"{workload} has failed"
    if isinstance(released := own.get(QuotaReleased), QuotaReleased):
        return f"{workload} has given up its room, and backs off until {released.not_before}"
    if isinstance(admitted := own.get(Admitted), Admitted):
        return f"{workload} is admitted to {admitted.cluster_queue}"
    return f"{workload} has passed this check, and awaits others"
