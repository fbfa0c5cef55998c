import json
import subprocess
import sys
from typing import get_args

import pytest
import yaml
from jsonschema import Draft7Validator

from fairlog.log.entries import PART_HEADER
from fairlog.log.names import Names
from fairlog.settings import Settings
from fairlog_schemas.decisions import Rejected
from fairlog_schemas.events import AnyEvent
from fairlog_schemas.records import read_record
from schemas import generate
from tests.support.commands import ROOT

FOLDER = ROOT / "schemas"
PODS = [{"count": 2, "requests": {"cpu": "1500m", "memory": "1Gi", "gpu": 0.5}}]
QUOTA = {"cpu": {"nominal": 4}, "memory": {"nominal": "1e10"}, "gpu": {"nominal": 1, "borrowing_limit": 0}}
STORY = [
    {"type": "pool.set", "nodes": True, "time": "2026-01-05T09:00:00Z"},
    {
        "type": "batch",
        "id": "setup",
        "events": [
            {"type": "flavor.set", "name": "spot"},
            {"type": "node.set", "name": "n1", "capacity": {"cpu": 8, "memory": "32Gi", "gpu": 1}},
            {"type": "cluster_queue.set", "name": "research", "quotas": [{"flavor": "spot", "resources": QUOTA}]},
            {"type": "local_queue.set", "name": "main", "cluster_queue": "research"},
        ],
    },
    {"type": "namespace.set", "id": "setup", "name": "repeated"},
    {"type": "workload.submitted", "name": "train", "queue": "main", "payload": {"any": [1]}, "pod_sets": PODS},
    {"type": "workload.started", "name": "train", "time": "2026-01-05T09:01:00Z"},
    {"type": "node.deleted", "name": "n1"},
    {"type": "workload.released", "name": "train"},
    {"type": "workload.finished", "name": "train", "outcome": "failed"},
    {"type": "workload.finished", "name": "unheard-of"},
]


def validator(name):
    schema = json.loads((FOLDER / name).read_text())
    Draft7Validator.check_schema(schema)
    return Draft7Validator(schema)


@pytest.fixture(scope="module")
def events():
    return validator(generate.EVENT_FILE)


@pytest.mark.parametrize(("name", "text"), generate.files().items(), ids=list(generate.files()))
def test_the_committed_files_are_what_the_structs_generate(name, text):
    is_current = (FOLDER / name).read_text() == text
    assert is_current, f"schemas/{name} is stale; run `make schemas`"


def test_the_event_schema_has_every_type_of_event_and_no_pattern_that_only_python_reads(events):
    definitions = events.schema["definitions"]
    listed = [definitions[option["$ref"].rpartition("/")[2]] for option in events.schema["anyOf"]]
    tags = {definition["properties"]["type"]["enum"][0] for definition in listed}
    assert tags == {kind.__struct_config__.tag for kind in get_args(AnyEvent)}
    assert "\\Z" not in json.dumps(events.schema)


def test_real_events_and_the_entries_that_they_cause_are_valid(events, offline, tmp_path):
    for event in STORY:
        events.validate(event)
    story = tmp_path / "story.jsonl"
    story.write_text("".join(f"{json.dumps(event)}\n" for event in [*STORY, {"type": "no.such.type"}]))
    ledger = [json.loads(line) for line in offline("replay", story, check=True).stdout.splitlines()]

    entries = validator(generate.ENTRY_FILE)
    for entry in ledger:
        entries.validate(entry)
    seen = {decision["type"] for entry in ledger for decision in entry["decisions"]}
    assert seen >= {"queued", "admitted", "evicted", "released", "ended", "rejected", "duplicate"}

    assert entries.is_valid(ledger[0] | {"later_field": 1, "decisions": [{"type": "later_decision"}]})
    assert not entries.is_valid(ledger[0] | {"decisions": [{"type": "admitted"}]})
    assert not entries.is_valid(ledger[0] | {"seq": "1"})


@pytest.mark.parametrize(
    "event",
    [
        {"type": "node.sat", "name": "n1"},
        {"type": "node.set"},
        {"type": "node.set", "name": "n1", "capacty": {}},
        {"type": "node.set", "name": "n1", "capacity": {"cpu": "4 cores"}},
        {"type": "node.set", "name": "n1", "capacity": {"cpu": "-1"}},
        {"type": "node.set", "name": "n1", "capacity": {"cpu": -1}},
        {"type": "node.set", "name": "n1", "taints": [{"key": "k", "effect": "Sometimes"}]},
        {"type": "workload.submitted", "name": "two words", "pod_sets": [{}]},
        {"type": "workload.submitted", "name": "train", "pod_sets": []},
        {"type": "batch", "events": [{"type": "batch", "events": []}]},
    ],
)
def test_the_schema_refuses_what_fairlog_refuses(events, event):
    assert isinstance(read_record(json.dumps(event).encode()).event, Rejected)
    assert not events.is_valid(event)


def test_asyncapi_names_the_real_topics_and_header():
    channels = yaml.safe_load((FOLDER / "asyncapi.yaml").read_text())["channels"]
    names = Names(Settings())
    assert [channel["address"] for channel in channels.values()] == [names.events, names.ledger]
    assert PART_HEADER in channels["ledger"]["messages"]["Entry"]["headers"]["properties"]


def test_a_producer_needs_no_library_but_msgspec():
    script = """
import importlib, pkgutil, sys, msgspec
before = set(sys.modules)
import fairlog_schemas
for module in pkgutil.iter_modules(fairlog_schemas.__path__, "fairlog_schemas."):
    importlib.import_module(module.name)
print(*{name.partition(".")[0] for name in set(sys.modules) - before} - sys.stdlib_module_names - {"msgspec"})
"""
    imported = subprocess.run([sys.executable, "-c", script], capture_output=True, text=True, check=True).stdout
    assert set(imported.split()) - {"typing_extensions"} == {"fairlog_schemas"}  # msgspec uses it where it is there
