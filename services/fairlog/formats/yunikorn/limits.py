"""User and group limits, checked as YuniKorn checks them."""

from msgspec.structs import replace

from fairlog.formats.fields import Fields
from fairlog.formats.yunikorn.tree import Queue
from fairlog.formats.yunikorn.values import NAMES, excess, most_workloads, resources, unless_all_zero
from fairlog_schemas.diagnosis import show
from fairlog_schemas.parts import Limit

# By ("users" or "groups", name): the limits on the way down to a queue, each with the path of its own queue.
_Above = dict[tuple[str, str], tuple[tuple[str, Limit], ...]]


def read_limits(partition: Fields, root: Queue) -> dict[str, tuple[Limit, ...]]:
    """The limits of every queue, by its path. A partition's are its root's."""
    of_partition, of_root = _entries(partition), _entries(root.fields)
    if of_partition and of_root and [limit for _, limit in of_partition] != [limit for _, limit in of_root]:
        raise partition.error("limits", "they differ from the limits of root; keep one of the two lists")
    found: dict[str, tuple[Limit, ...]] = {}
    _collect(root, of_root or of_partition, {}, found)
    return found


def _collect(
    queue: Queue, entries: list[tuple[Fields, Limit]], above: _Above, found: dict[str, tuple[Limit, ...]]
) -> None:
    here: _Above = {}
    for entry, limit in entries:
        _check_against_queue(entry, limit, queue)
        for key, names in (("users", limit.users), ("groups", limit.groups)):
            for name in names:
                _check_order(entry, key, name, here)
                _check_against_ancestors(entry, limit, name, above.get((key, name)) or above.get((key, "*"), ()))
                here[key, name] = (*above.get((key, name), ()), (queue.path, limit))
    found[queue.path] = tuple(
        replace(limit, max_workloads=most_workloads(limit.max_resources, limit.max_workloads)) for _, limit in entries
    )
    below = above | here if here else above
    for child in queue.children:
        _collect(child, _entries(child.fields), below, found)


def _entries(owner: Fields) -> list[tuple[Fields, Limit]]:
    return [(entry, _limit(entry)) for entry in owner.children("limits")]


def _limit(entry: Fields) -> Limit:
    entry.only("limit", "users", "groups", "maxresources", "maxapplications").text("limit")
    limit = Limit(
        users=entry.texts("users"),
        groups=entry.texts("groups"),
        max_resources=resources(entry, "maxresources"),
        max_workloads=entry.number("maxapplications", least=0) or None,
    )
    if not (limit.users or limit.groups):
        raise entry.error("", "it names nobody; add users or groups")
    if not (limit.max_resources or limit.max_workloads):
        raise entry.error("", "it caps nothing; add maxresources or maxapplications")
    if limit.max_resources and not unless_all_zero(limit.max_resources):
        raise entry.error("maxresources", "every amount is zero; raise one, or remove them")
    return limit


def _check_order(entry: Fields, key: str, name: str, earlier: _Above) -> None:
    if name != "*" and not NAMES[key].fullmatch(name):
        raise entry.error(key, f'{show(name)} is no name; write "*" or one that matches {NAMES[key].pattern}')
    if (key, name) in earlier:
        raise entry.error(key, f"{show(name)} has a limit on this queue already; keep one")
    if (key, "*") in earlier:
        raise entry.error(key, f'{show(name)} follows "*"; move the wildcard to the end')
    if (key, name) == ("groups", "*") and not any(kind == "groups" for kind, _ in earlier):
        raise entry.error(key, '"*" needs a limit for a named group before it; add one, or move the wildcard last')


def _check_against_queue(entry: Fields, limit: Limit, queue: Queue) -> None:
    if fault := excess(limit.max_resources, queue.bounds.max):
        raise entry.error("maxresources", f"{fault} of the queue's own max; lower it")
    if 0 < queue.bounds.max_applications < (limit.max_workloads or 0):
        raise entry.error("maxapplications", f"it is above the queue's own {queue.bounds.max_applications}; lower it")


def _check_against_ancestors(entry: Fields, limit: Limit, name: str, above: tuple[tuple[str, Limit], ...]) -> None:
    for path, bound in above:
        if fault := excess(limit.max_resources, bound.max_resources):
            raise entry.error("maxresources", f"{fault} that {show(name)} may have in {path}; lower it")
        if (most := bound.max_workloads) and not 0 < (limit.max_workloads or 0) <= most:
            raise entry.error("maxapplications", f"{show(name)} may run {most} in {path}; write 1 to {most} here")
