"""Choosing from a page that holds all of a kind."""

from collections.abc import AsyncIterator, Callable
from typing import TypeVar

from msgspec.structs import replace

from fairlog.cli.output import printable
from fairlog.errors import InputError
from fairlog.readmodel.reader import (
    DEFAULT_PAGE_SIZE,
    HOLDING_STATES,
    MAX_PAGE_SIZE,
    NODES,
    NotFoundError,
    Page,
    Reader,
    V,
    WorkloadQuery,
)
from fairlog.readmodel.views import NodeView, TrackerView, WorkloadView

Named = TypeVar("Named", NodeView, TrackerView)
_BY_NAME = "name:"  # so that `next` is not empty after the user without a name


def only(page: Page[V], wanted: Callable[[V], bool]) -> Page[V]:
    items = [item for item in page.items if wanted(item)]
    return Page(items=items, total=len(items), view=page.view)


def in_one_namespace(page: Page[V], namespace_of: Callable[[V], str]) -> Page[V]:
    """Of several things with one name, the one in `default`, as kubectl would take it."""
    namespaces = sorted(map(namespace_of, page.items))
    if len(namespaces) > 1 and "default" not in namespaces:
        raise InputError(
            f"{len(namespaces)} namespaces have that name ({', '.join(namespaces[:5])}); choose one with -n"
        )
    return page if len(namespaces) < 2 else only(page, lambda item: namespace_of(item) == "default")


def one_page(whole: Page[Named], limit: int | None, after: str | None) -> Page[Named]:
    """`whole` is in the order of its names."""
    if after is not None and not after.startswith(_BY_NAME):
        raise InputError("that is no page of this listing; pass on the last page's `next`")
    rest = [item for item in whole.items if after is None or item.name > after.removeprefix(_BY_NAME)]
    items = rest[: limit or DEFAULT_PAGE_SIZE]
    following = _BY_NAME + items[-1].name if len(rest) > len(items) else None
    return Page(items=items, total=whole.total, next=following, view=whole.view)


async def workloads_on_node(reader: Reader, pool: str, query: WorkloadQuery, node: str) -> Page[WorkloadView]:
    """The view has no index by node, so this goes through all the work that holds anything."""
    page = await reader.rows(pool, NODES, node)
    if not page.items:
        raise NotFoundError(printable(f'node "{node}" not found in pool "{pool}"; `fairlog get nodes` lists them'))
    found: list[WorkloadView] = []
    if states := tuple(state for state in query.states if state in HOLDING_STATES):
        async for some in pages(reader, pool, replace(query, states=states)):
            found += [view for view in some if any(node in each.nodes for each in view.assignments)]
    return Page(items=found, total=len(found), view=page.view)


async def pages(reader: Reader, pool: str, query: WorkloadQuery) -> AsyncIterator[list[WorkloadView]]:
    query = replace(query, limit=MAX_PAGE_SIZE)
    while True:
        page = await reader.workloads(pool, query)
        yield page.items
        if page.next is None:
            return
        query = replace(query, after=page.next)
