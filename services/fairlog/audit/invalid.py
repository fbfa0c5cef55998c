"""Whom an event concerns that does not fit the schema, so that their stories show the attempt."""

from collections.abc import Iterator
from contextlib import suppress
from typing import TypeVar

import msgspec
from msgspec import Raw

from fairlog.audit.subjects import CONFIG, KIND_OF_TYPE, Subject, Touch
from fairlog.audit.tree import Level

T = TypeVar("T")
Fields = dict[str, Raw]
_NOT_CONFIGURATION = ("workload", "clock", "batch")


def touches_of_invalid(json: bytes) -> list[Touch]:
    fields = _read(Raw(json), Fields) or {}
    inner = _mappings(fields.get("events")) if _text(fields, "type") == "batch" else []
    return [_touch(each, _text(each, "actor") or _text(fields, "actor")) for each in inner or [fields]]


def _touch(fields: Fields, actor: str) -> Touch:
    kind, target = _text(fields, "type").partition(".")[0], _text(fields, "name")
    found: set[Subject] = {("user", name) for name in (_text(fields, "user"), actor) if name}
    level: Level | None = (kind, target) if kind in ("cohort", "cluster_queue") else None
    if kind not in _NOT_CONFIGURATION:
        found.add(CONFIG)
        found.update(("queue", name) for key in ("cohort", "parent", "cluster_queue") if (name := _text(fields, key)))
    if kind in KIND_OF_TYPE:
        found.add((KIND_OF_TYPE[kind], target))
    if kind in ("workload", "local_queue"):
        target = f"{_text(fields, 'namespace') or 'default'}/{target}"
        found.update([("workload" if kind == "workload" else "queue", target), *_owners(fields)])
    if kind == "limits":
        where = "cohort" if "cohort" in fields else "cluster_queue"
        level = (where, target := _text(fields, where))
        found.update(owner for limit in _mappings(fields.get("limits")) for owner in _owners(limit))
    return Touch(_text(fields, "type") or "event", target, actor or None, found, level=level)


def _owners(fields: Fields) -> Iterator[Subject]:
    yield from (("user", name) for name in _read(fields.get("users"), list[str]) or ())
    yield from (("group", name) for name in _read(fields.get("groups"), list[str]) or ())


def _mappings(raw: Raw | None) -> list[Fields]:
    return [fields for item in _read(raw, list[Raw]) or () if (fields := _read(item, Fields))]


def _text(fields: Fields, name: str) -> str:
    return _read(fields.get(name), str) or ""


def _read(raw: Raw | None, kind: type[T]) -> T | None:
    with suppress(ValueError):
        return None if raw is None else msgspec.json.decode(raw, type=kind)
    return None
