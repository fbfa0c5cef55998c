"""Writes the JSON Schema and AsyncAPI files beside this script, from the structs. Run it with `make schemas`."""

import json
from pathlib import Path
from typing import Any, get_args

import yaml

from fairlog.api.json_schema import Json, schema_components
from fairlog_schemas.decisions import AnyDecision
from fairlog_schemas.events import AnyEvent
from fairlog_schemas.ledger import FORMAT, Entry
from fairlog_schemas.quantity import PATTERN

EVENT_FILE = "event.schema.json"
ENTRY_FILE = "entry.schema.json"
_DRAFT = "http://json-schema.org/draft-07/schema#"  # the one that AsyncAPI and most code generators read
_DEFINITIONS = "#/definitions/{name}"
_QUANTITY = {
    "title": "Quantity",
    "description": 'A number or a Kubernetes quantity ("500m", "4Gi"), held in thousandths and rounded up to one.',
    "anyOf": [
        {"type": "number", "minimum": 0},
        {"type": "string", "pattern": f"^{PATTERN.replace('[+-]?', '[+]?', 1)}$", "maxLength": 100},
    ],
}


def event_schema() -> Json:
    about = "The value of a record in fairlog.events, or a line of a .jsonl file."
    return {"$schema": _DRAFT, "title": "Event", "description": about, **_schema_of(AnyEvent)}


def entry_schema() -> Json:
    """Open to the decisions and fields of later versions, which readers skip."""
    definitions = _schema_of(Entry)["definitions"]
    for definition in definitions.values():
        definition.pop("additionalProperties", None)
    known = sorted(kind.__struct_config__.tag for kind in get_args(AnyDecision))
    definitions["LaterDecision"] = {
        "title": "LaterDecision",
        "description": "A decision that a later version added. Skip it.",
        "type": "object",
        "properties": {"type": {"type": "string", "not": {"enum": known}}},
        "required": ["type"],
    }
    entry = definitions.pop("Entry")
    entry["properties"]["decisions"]["items"]["anyOf"].append({"$ref": _DEFINITIONS.format(name="LaterDecision")})
    entry["properties"]["event"] = {"type": "object", "description": f"Unless it was rejected, it fits {EVENT_FILE}."}
    return {"$schema": _DRAFT, **entry, "definitions": definitions}


def asyncapi() -> Json:
    """Seen from the scheduler."""
    part = {
        "type": "string",
        "pattern": "^[0-9]+/[0-9]+$",
        "description": "N/COUNT, on the parts of an entry that is too large for one record. Join their bytes in order.",
    }
    events = _channel("events", "Event", EVENT_FILE, "What is said to the pools. Order holds within a partition.")
    ledger = _channel("ledger", "Entry", ENTRY_FILE, "Each event and what it caused. Read it with read_committed.")
    ledger["messages"]["Entry"]["headers"] = {"type": "object", "properties": {"fairlog-part": part}}
    return {
        "asyncapi": "3.0.0",
        "info": {
            "title": "fairlog",
            "version": str(FORMAT),
            "description": "The scheduler's topics. FAIRLOG_TOPIC_PREFIX replaces the `fairlog` in their names.",
            "license": {"name": "Apache-2.0"},
        },
        "defaultContentType": "application/json",
        "channels": {"events": events, "ledger": ledger},
        "operations": {
            "receiveEvents": {"action": "receive", "channel": {"$ref": "#/channels/events"}},
            "sendEntries": {"action": "send", "channel": {"$ref": "#/channels/ledger"}},
        },
    }


def files() -> dict[str, str]:
    return {
        EVENT_FILE: json.dumps(event_schema(), indent=2) + "\n",
        ENTRY_FILE: json.dumps(entry_schema(), indent=2) + "\n",
        "asyncapi.yaml": yaml.safe_dump(asyncapi(), sort_keys=False, width=120),
    }


def _channel(topic: str, message: str, schema_file: str, about: str) -> Json:
    key = {"type": "string", "description": "The pool's name."}
    content = {"payload": {"$ref": f"./{schema_file}"}, "bindings": {"kafka": {"key": key}}}
    return {"address": f"fairlog.{topic}", "description": about, "messages": {message: content}}


def _schema_of(kind: Any) -> Json:
    (root,), definitions = schema_components([kind], _DEFINITIONS)
    schema: Json = _portable({**root, "definitions": {"Quantity": _QUANTITY, **definitions}})
    return schema


def _portable(value: Any) -> Any:
    """Without what only Python or OpenAPI understands."""
    if isinstance(value, list):
        return [_portable(item) for item in value]
    if not isinstance(value, dict):
        return value
    schema = {key: _portable(item) for key, item in value.items() if key != "discriminator"}
    if isinstance(schema.get("pattern"), str):
        schema["pattern"] = schema["pattern"].replace(r"\Z", "$")
    return schema


if __name__ == "__main__":
    for name, text in files().items():
        Path(__file__).with_name(name).write_text(text)
