"""What differs between two versions of an object, field by field."""

from collections.abc import Iterator, Mapping
from typing import Any

from msgspec import Struct
from msgspec.structs import replace

from fairlog.formats.plain import plain
from fairlog_schemas.events import LimitsSet
from fairlog_schemas.parts import Limit

_ENVELOPE = ("type", "pool", "id", "actor", "time", "comment", "uid", "attempt", "payload")
_LABELS = ("flavor", "name")  # a list's items go by these where they have one, so that an insertion moves nothing
# Unlike other empty things, these are not the same as none.
_SET_THOUGH_EMPTY = (
    "admin_acl",
    "child_template",
    "filter",
    "guaranteed",
    "max",
    "namespace_selector",
    "quotas",
    "submit_acl",
)


class FieldChange(Struct, frozen=True):
    """None is a field that is not set."""

    field: str
    before: str | None
    after: str | None


def changed_fields(before: Struct | None, after: Struct | None, identity: tuple[str, ...]) -> list[FieldChange]:
    """Of a new or a deleted object, only the fields that are not at their defaults."""
    both = before is not None and after is not None
    old, new = (_fields(each, identity, defaults=both) for each in (before, after))
    return [FieldChange(path, old.get(path), new.get(path)) for path in old | new if old.get(path) != new.get(path)]


def limits_by_owner(event: object) -> dict[tuple[str, str], list[Limit]]:
    """By "user" or "group" and the name, each allowance without its names. Only a `limits.set` has any."""
    found: dict[tuple[str, str], list[Limit]] = {}
    for limit in event.limits if isinstance(event, LimitsSet) else ():
        for owner in (*(("user", name) for name in limit.users), *(("group", name) for name in limit.groups)):
            found.setdefault(owner, []).append(replace(limit, users=(), groups=()))
    return found


def _limit_fields(event: LimitsSet) -> dict[str, Any]:
    """By whose they are, so that an insertion moves nothing. The order of groups counts, as the first is charged."""
    owners = limits_by_owner(event)
    groups = [name for kind, name in owners if kind == "group"]
    fields: dict[str, Any] = {"limits.group_order": groups} if len(groups) > 1 else {}
    for (kind, name), limits in owners.items():
        for number, limit in enumerate(limits, 1):
            fields[f"limits[{kind} {name}{f', again ({number})' * (number > 1)}]"] = plain(limit) or "no maximum"
    return fields


def _fields(value: Struct | None, identity: tuple[str, ...], *, defaults: bool) -> dict[str, str]:
    fields: Mapping[str, Any] = {} if value is None else plain(value, defaults=defaults)
    if isinstance(value, LimitsSet):
        fields = {**fields, "limits": None, **_limit_fields(value)}
    kept = {name: item for name, item in fields.items() if name not in _ENVELOPE + identity}
    return dict(leaf for name, item in kept.items() for leaf in _leaves(name, item))


def _leaves(path: str, value: Any) -> Iterator[tuple[str, str]]:
    if isinstance(value, dict):
        if not value and path.rpartition(".")[2] in _SET_THOUGH_EMPTY:
            yield path, "{}"
        for key, item in value.items():
            yield from _leaves(f"{path}.{key}", item)
    elif isinstance(value, list) and value and isinstance(value[0], dict):
        yield from _item_leaves(path, value)
    elif isinstance(value, list):
        if value or path in _SET_THOUGH_EMPTY:
            yield path, f"[{', '.join(value)}]"
    elif value is not None:
        yield path, str(value).lower() if isinstance(value, bool) else str(value)


def _item_leaves(path: str, items: list[dict[str, Any]]) -> Iterator[tuple[str, str]]:
    label = next((key for key in _LABELS if len({item.get(key) for item in items} - {None}) == len(items)), None)
    if label and len(items) > 1:  # their order counts too
        yield path, f"[{', '.join(item[label] for item in items)}]"
    for index, item in enumerate(items):
        rest = {key: each for key, each in item.items() if key != label}
        place = f"{path}[{item[label] if label else index}]"
        yield from list(_leaves(place, rest)) or [(place, "{}")]
