"""The event types and fields that each version of the rules added. A pool under older rules refuses them."""

from typing import Any, Final

import msgspec
from msgspec import Raw

from fairlog.engine.validation.rejections import RejectionError
from fairlog_schemas import events as ev

_EVERY_TYPE: Final = "*"
_UPGRADE: Final = "pool.upgraded"
_POD_SET_FIELDS: Final = "pod_sets.topology pod_sets.min_count"
_QUEUE_FIELDS: Final = "default_runtime_s max_runtime_s max_priority max_waiting min_runtime_s"

# By version and type: "type" for the type itself, or its fields. A dotted field lies in a part, or in a list of them.
# A field's default must be None, false or empty.
ADDED: Final[dict[int, dict[str, str]]] = {
    2: {
        _EVERY_TYPE: "comment",
        _UPGRADE: "type",
        "ledger.redacted": "type",
        "budget.set": "type",
        "budget.deleted": "type",
        "window.set": "type",
        "window.deleted": "type",
        "topology.set": "type",
        "topology.deleted": "type",
        "admission_check.set": "type",
        "admission_check.deleted": "type",
        "workload.checked": "type",
        "workload.displaced": "type",
        "pool.set": "max_waiting usage_half_life_s topology scarce_resources ignored_resources"
        " max_eviction_grace_s recovery_timeout_s device_classes",
        "flavor.set": "topology autoscaled",
        "cohort.set": f"{_QUEUE_FIELDS} preemption_fence",
        "cluster_queue.set": f"{_QUEUE_FIELDS} order_by_usage preference admission_checks",
        "limits.set": "limits.max_priority limits.max_waiting",
        "workload.submitted": f"account after eviction_grace_s {_POD_SET_FIELDS}",
        "workload.adopted": f"account eviction_grace_s {_POD_SET_FIELDS}",
        "workload.updated": f"max_runtime_s {_POD_SET_FIELDS}",
    },
}
_TYPES: Final = frozenset([kind for types in ADDED.values() for kind in types])
_KNOWN: Final[dict[tuple[int, str], list[tuple[int, list[str]]]]] = {}


def check_additions(event: ev.Event, rules: int) -> None:
    """A batch's events are not looked at."""
    kind = ev.type_of(event)
    for version, path in _added_since(rules, kind) if kind != _UPGRADE else []:
        if path[0] == "type" or _is_set(event, path):
            what = kind if path[0] == "type" else "it"
            problem = f"{what} needs rules {version}, and the pool is under rules {rules}; run `fairlog upgrade`"
            raise RejectionError("needs_upgrade", ".".join(path), problem)


def names_an_addition(json: bytes, rules: int) -> bool:
    """Whether an event, valid or not, has a type or a field that the first release of those rules did not know."""
    fields = _fields(json)
    written = bytes(fields.get("type", b""))
    kind = msgspec.json.decode(written, type=str) if written.startswith(b'"') else ""
    if kind == "batch" and any(names_an_addition(each, rules) for each in _items(bytes(fields.get("events", b"")))):
        return True
    return any(_is_written(json, path) for _, path in _added_since(rules, kind))


def _added_since(rules: int, kind: str) -> list[tuple[int, list[str]]]:
    key = (rules, kind if kind in _TYPES else "")
    if key not in _KNOWN:
        _KNOWN[key] = [
            (version, field.split("."))
            for version, types in ADDED.items()
            for field in f"{types.get(kind, '')} {types.get(_EVERY_TYPE, '')}".split()
            if version > rules
        ]
    return _KNOWN[key]


def _is_set(value: Any, path: list[str]) -> bool:
    for index, name in enumerate(path):
        if isinstance(value, tuple):
            return _is_set_in_any(list(value), path[index:])
        value = getattr(value, name, None)
    return bool(value) or type(value) is int


def _is_set_in_any(values: list[Any], path: list[str]) -> bool:
    return any(_is_set(each, path) for each in values)


def _is_written(json: bytes, path: list[str]) -> bool:
    if not path:
        return True
    fields = _fields(json)
    if path[0] in fields:
        return _is_written(bytes(fields[path[0]]), path[1:])
    return any(_is_written(each, path) for each in _items(json))


def _fields(json: bytes) -> dict[str, Any]:
    return msgspec.json.decode(json, type=dict[str, Raw]) if json.startswith(b"{") else {}


def _items(json: bytes) -> list[bytes]:
    items: list[Any] = msgspec.json.decode(json, type=list[Raw]) if json.startswith(b"[") else []
    return [bytes(each) for each in items]
