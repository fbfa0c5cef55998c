"""`fairlog executor`."""

import sys
from pathlib import Path
from typing import Any

import click
from click.core import ParameterSource

from fairlog.cli.sending import NAME, read_amounts, read_pairs, read_seconds
from fairlog.errors import InputError
from fairlog.heartbeats.wire import (
    DEFAULT_EXECUTOR,
    DEFAULT_KEEP_OUTPUT_S,
    DEFAULT_TIMEOUT_S,
    LEAST_TIMEOUT_S,
    MOST_TIMEOUT_S,
)
from fairlog.service.run import Address, http_option, run_service
from fairlog_schemas.events import DEFAULT_POOL

_CLEANUP_S = 120  # ample to stop its commands and report them
_ONLY_FOR_NODES = ("capacity", "label", "address", "port", "users", "cgroup", "timeout")


@click.command()
@click.option(
    "--node", type=NAME, help="Register this machine under this name, and run the pods that are placed on it."
)
@click.option(
    "--name", type=NAME, default=DEFAULT_EXECUTOR, show_default=True, help="Or: the name that workloads give."
)
@click.option("--pool", type=NAME, default=DEFAULT_POOL, show_default=True, help="The pool to serve.")
@click.option("--capacity", multiple=True, metavar="RESOURCE=AMOUNT", help="In place of what it finds, such as gpu=2.")
@click.option("--label", multiple=True, metavar="LABEL=VALUE", help="A label of the node.")
@click.option(
    "--address", metavar="HOST", help="At which other nodes reach this one.  [default: its own, towards the API]"
)
@click.option(
    "--port", type=click.IntRange(1, 65535), metavar="PORT", help="Where other executors ask it.  [default: any]"
)
@click.option("--users", type=Path, metavar="FILE", help="For root: a YAML map from submitters to accounts here.")
@click.option(
    "--cgroup", type=Path, metavar="FOLDER", help="A cgroup v2 of its own.  [default: what systemd delegates]"
)
@click.option(
    "--timeout",
    default=f"{DEFAULT_TIMEOUT_S}s",
    show_default=True,
    metavar="TIME",
    help="The silence after which the node's attempts are given up.",
)
@click.option(
    "--keep-output", metavar="TIME", help="Then output is removed.  [default: 7d, but a named one's files stay]"
)
@http_option
@click.pass_context
def executor(context: click.Context, /, pool: str, keep_output: str | None, http: Address | None, **given: Any) -> None:
    """Run admitted commands as processes on this machine, until SIGTERM.

    With --node, run one on each machine: together they run all that is submitted with a command. Without it, this one
    runs all the work that names it. Whoever can submit to the pool can run any command here.
    """

    def is_given(option: str) -> bool:
        return context.get_parameter_source(option) is not ParameterSource.DEFAULT

    keep_output_s = None if keep_output is None else min(read_seconds("--keep-output", keep_output), 10**10)
    if given["node"] is None:
        from fairlog.executor.service import run_executor

        if misplaced := next(filter(is_given, _ONLY_FOR_NODES), None):
            raise InputError(f"--{misplaced} is for a node's executor; add --node NAME, or leave it out")
        run_service(
            "executor", lambda health: run_executor(given["name"], pool, keep_output_s, health), http, _CLEANUP_S
        )
    elif is_given("name"):
        raise InputError("an executor is a node's or has a name; give --node or --name")
    else:
        _run_for_node(pool, keep_output_s or DEFAULT_KEEP_OUTPUT_S, http, given)


def _run_for_node(pool: str, keep_output_s: int, http: Address | None, given: dict[str, Any]) -> None:
    if sys.platform != "linux":
        raise InputError("a node's executor needs Linux; leave out --node, to run all the work on this machine")
    from fairlog.executor.node.service import NodeOptions, run_node_executor

    if not LEAST_TIMEOUT_S <= (timeout_s := read_seconds("--timeout", given["timeout"])) <= MOST_TIMEOUT_S:
        raise InputError(f"--timeout {given['timeout']} is out of range; give from {LEAST_TIMEOUT_S}s to 1d")
    options = NodeOptions(
        node=given["node"],
        pool=pool,
        capacity=read_amounts("--capacity", given["capacity"]),
        labels=read_pairs("--label", given["label"], "disk=ssd"),
        address=given["address"],
        port=given["port"],
        users=given["users"],
        cgroup=given["cgroup"],
        timeout_s=timeout_s,
        keep_output_s=keep_output_s,
    )
    run_service("executor", lambda health: run_node_executor(options, health), http, _CLEANUP_S)
