"""Choosing from a page that holds all of a kind."""

from collections.abc import Callable
from typing import TypeVar

from fairlog.errors import InputError
from fairlog.readmodel.reader import DEFAULT_PAGE_SIZE, Page, V
from fairlog.readmodel.views import NodeView, TrackerView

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
