"""Sends each document of a file to the reader of its format."""

from collections.abc import Iterator

from fairlog.errors import InputError
from fairlog.formats.documents import Document, Mapping
from fairlog.formats.fields import Fields, Warn
from fairlog.formats.lines import NOT_AN_EVENT, read_event
from fairlog.formats.manifests import NODES_ON, ManifestReader, NameAfter
from fairlog.formats.statements import Statement
from fairlog.formats.written_events import event_json
from fairlog.formats.yunikorn.partitions import read_partitions
from fairlog_schemas.events import WorkloadArrival

_EXPECTED = "an event (with type), a manifest (with apiVersion and kind) or a queues.yaml (with partitions)"


def read_documents(
    documents: list[Document], file: str, pool: str | None, warn: Warn, name_after: NameAfter
) -> list[Statement]:
    """All or nothing: no statement comes from a file that has a fault further down."""
    manifests = ManifestReader(pool, name_after)
    statements: list[Statement] = []
    for line, value in _flattened(documents):
        keys = value if isinstance(value, dict) else {}
        if "kind" in keys or "apiVersion" in keys:
            statements += manifests.read(Fields(value, file, line, on_warning=warn))
        elif "type" in keys:
            statements.append(read_event(event_json(value), file, line, pool))
        elif "partitions" in keys:
            statements += read_partitions(Fields(value, file, line, on_warning=warn), pool)
        elif "decisions" in keys:
            raise InputError(f"{file}, line {line}: {NOT_AN_EVENT}")
        else:
            raise InputError(f"{file}, line {line}: fairlog does not know what this is; write {_EXPECTED}")
    return _with_one_switch_to_nodes(statements)


def _with_one_switch_to_nodes(statements: list[Statement]) -> list[Statement]:
    """Each Node asks for it. It is made once, and before the file's work, which would stand in its way."""
    switches = [index for index, each in enumerate(statements) if each.settings == NODES_ON]
    if not switches:
        return statements
    others = [each for each in statements if each.settings != NODES_ON]
    work = (index for index, each in enumerate(others) if isinstance(each.record.event, WorkloadArrival))
    others.insert(min(switches[0], next(work, switches[0])), statements[switches[0]])
    return others


def _flattened(documents: list[Document]) -> Iterator[Document]:
    for line, value in documents:
        if isinstance(value, dict) and {"items", "view"} <= value.keys():  # as `fairlog get config -o json` prints
            value = value["items"]
        for item in value if isinstance(value, list) else [value]:
            yield Document(min(item.lines.values(), default=line) if isinstance(item, Mapping) else line, item)
