"""Finding the workloads that a command's options describe."""

from collections.abc import Callable
from dataclasses import dataclass
from typing import Any, TypeVar

import click

from fairlog.cli.arrays import ARRAY_TAG, member_name
from fairlog.cli.backends.interface import Backend
from fairlog.cli.sending import json_of, namespace_and_name, namespace_option, pool_option
from fairlog.cli.show.pages import pages
from fairlog.errors import InputError
from fairlog.readmodel.reader import STATES, Reader, WorkloadQuery
from fairlog.readmodel.states import read_states
from fairlog.readmodel.views import WorkloadState, WorkloadView

F = TypeVar("F", bound=Callable[..., Any])
Name = tuple[str, str]  # the namespace, and the name in it
array_option = click.option("--array", metavar="NAME", help="The workloads of this array.")
_OPTIONS = (
    click.argument("workloads", nargs=-1, metavar="[WORKLOAD]..."),
    click.option("-u", "--user", help="All of this user's workloads."),
    click.option("-q", "--queue", help="All in this ClusterQueue, or submitted to this queue."),
    click.option("--state", "states", multiple=True, help="All in these states, such as waiting."),
    array_option,
    namespace_option,
    pool_option,
)


@dataclass(frozen=True, kw_only=True)
class Selection:
    """The values of `selection_options`: names, or filters that must all hold."""

    workloads: tuple[str, ...]
    user: str | None = None
    queue: str | None = None
    states: tuple[str, ...] = ()
    array: str | None = None
    namespace: str | None
    pool: str

    def names(self) -> list[Name]:
        """None if it has filters instead."""
        has_filters = (self.user, self.queue, self.array, self.states) != (None, None, None, ())
        if has_filters and self.workloads:
            raise InputError("names cannot be combined with options that choose workloads; give one or the other")
        if not has_filters and not self.workloads:
            raise click.UsageError("Missing argument 'WORKLOAD...', or an option that chooses workloads.")
        return list(dict.fromkeys(namespace_and_name(text, self.namespace) for text in self.workloads))

    async def matches(self, backend: Backend, among: tuple[WorkloadState, ...] = STATES) -> list[WorkloadView]:
        """By their order of submission. Only an array is in one namespace unless another is named."""
        json_of((self.user, self.queue))  # it refuses what is not UTF-8
        namespace, array = (
            namespace_and_name(self.array, self.namespace) if self.array is not None else (self.namespace, None)
        )
        states = tuple(state for state in read_states(self.states) if state in among)
        if not states:
            raise InputError(f"--state leaves nothing to act on; choose from {', '.join(among)}")
        prefix = member_name(array, "") if array else ""
        query = WorkloadQuery(namespace=namespace, prefix=prefix, user=self.user, queue=self.queue, states=states)
        async with backend.present([self.pool]) as reader:
            await reader.config(self.pool)
            found = await every_page(reader, self.pool, query)
        return [view for view in found if array in (None, view.tags.get(ARRAY_TAG))]


def selection_options(command: F) -> F:
    for option in reversed(_OPTIONS):
        command = option(command)
    return command


async def every_page(reader: Reader, pool: str, query: WorkloadQuery) -> list[WorkloadView]:
    """By their order of submission."""
    found = {view.uid: view async for some in pages(reader, pool, query) for view in some}
    return [found[uid] for uid in sorted(found)]
