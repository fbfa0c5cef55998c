"""Starting an attempt's processes: one for each pod."""

import asyncio
import errno
import os
from asyncio.subprocess import DEVNULL, STDOUT, Process
from typing import BinaryIO

from fairlog.client.attempts import Attempt, attempt_id
from fairlog.errors import InputError
from fairlog.executor.journal import MARK_VARIABLE
from fairlog.executor.payload import CannotRunError, Payload

MOST_PODS = 256
_SHORTAGES = (errno.EAGAIN, errno.ENOMEM, errno.EMFILE, errno.ENFILE)


def refuse_root_with_a_token(cure: str) -> None:
    """For an executor that uses the API. A token shows that not all who may submit are trusted."""
    if os.geteuid() == 0 and os.environ.get("FAIRLOG_TOKEN", "").strip():
        raise InputError(f"everyone who may submit would run commands as root here; {cure}")


def inherited_environment() -> dict[str, str]:
    """The executor's own settings are left out, as they may hold its token or its passwords."""
    return {name: value for name, value in os.environ.items() if not name.startswith("FAIRLOG_")}


def pod_environments(attempt: Attempt) -> list[dict[str, str]]:
    count = sum(pods.count for pods in attempt.pod_sets)
    if count > MOST_PODS:
        raise CannotRunError(f"{count:,} pods are too many for this executor; ask for {MOST_PODS} or fewer")
    shared = inherited_environment()
    places = [
        (pods.name, node)
        for pods in attempt.pod_sets
        for node, there in (pods.nodes or {"": pods.count}).items()
        for _ in range(there)
    ]
    return [shared | pod_variables(attempt, index, count, *place) for index, place in enumerate(places)]


def pod_variables(attempt: Attempt, index: int, count: int, pod_set: str, node: str) -> dict[str, str]:
    if "\0" in pod_set + node:
        raise CannotRunError("the name of a pod set or a node holds a NUL character; take it out")
    return {
        "FAIRLOG_WORKLOAD": attempt.workload,
        "FAIRLOG_ATTEMPT": str(attempt.number),
        MARK_VARIABLE: attempt_id(attempt),
        "FAIRLOG_POD_INDEX": str(index),
        "FAIRLOG_POD_COUNT": str(count),
        "FAIRLOG_POD_SET": pod_set,
        "FAIRLOG_NODE": node,
    }


async def launch(payload: Payload, environment: dict[str, str], output: BinaryIO, leader_file: BinaryIO) -> Process:
    """An OSError is the machine's fault, and CannotRunError the workload's."""
    leader = leader_file.fileno()
    own = {name: value for name, value in environment.items() if name.startswith("FAIRLOG_")}
    try:
        return await asyncio.create_subprocess_exec(
            *payload.command,
            cwd=payload.directory,
            env=environment | payload.env | own | ({"PWD": payload.directory} if payload.directory else {}),
            stdin=DEVNULL,
            stdout=output,
            stderr=STDOUT,
            start_new_session=True,
            preexec_fn=lambda: os.write(leader, b"%d" % os.getpid()),  # it takes no lock, so threads do not matter
        )
    except OSError as error:
        if error.errno in _SHORTAGES:
            raise
        if payload.directory is not None and error.filename == payload.directory != payload.command[0]:
            problem = f"cannot enter {payload.directory!r} ({error.strerror}); submit from a folder that"
        else:
            problem = (
                f"cannot run {payload.command[0]!r} ({error.strerror}); name a program, with each argument apart, that"
            )
        raise CannotRunError(f"{problem} the executor's machine has") from None
