"""Sends each document of a file to the reader of its format."""

from collections.abc import Iterable, Iterator
from itertools import groupby

from fairlog.errors import InputError
from fairlog.formats.documents import Document, Mapping
from fairlog.formats.fields import Fields, Warn
from fairlog.formats.lines import NOT_AN_EVENT, read_event
from fairlog.formats.manifests import NODES_ON, ManifestReader, NameAfter
from fairlog.formats.statements import Statement
from fairlog.formats.written_events import event_json
from fairlog.formats.yunikorn.partitions import read_partitions
from fairlog.formats.yunikorn.wrappers import helm_values_in, read_helm_values
from fairlog_schemas.events import WorkloadArrival

_EXPECTED = "an event (with type), a manifest (with apiVersion and kind) or a queues.yaml (with partitions)"


def read_documents(
    documents: list[Document], file: str, pool: str | None, warn: Warn, name_after: NameAfter
) -> list[Statement]:
    """All or nothing: no statement comes from a file that has a fault further down."""
    manifests = ManifestReader(pool, name_after)
    statements: list[Statement] = []
    for are_manifests, run in groupby(_flattened(documents), lambda document: _is_manifest(document.value)):
        if are_manifests:
            statements += manifests.read([Fields(value, file, line, on_warning=warn) for line, value in run])
        else:
            statements += (each for document in run for each in _read_other(document, file, pool, warn))
    return _with_one_switch_to_nodes(statements)


def _is_manifest(value: object) -> bool:
    return isinstance(value, dict) and ("kind" in value or "apiVersion" in value)


def _read_other(document: Document, file: str, pool: str | None, warn: Warn) -> Iterable[Statement]:
    line, value = document
    fields = Fields(value if isinstance(value, dict) else {}, file, line, on_warning=warn)
    if "type" in fields.values:
        return [read_event(event_json(value), file, line, pool)]
    if "partitions" in fields.values:
        return read_partitions(fields, pool)
    if "decisions" in fields.values:
        raise InputError(f"{file}, line {line}: {NOT_AN_EVENT}")
    if (values := helm_values_in(fields)) is not None:
        return read_helm_values(values, pool)
    raise InputError(f"{file}, line {line}: fairlog does not know what this is; write {_EXPECTED}")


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
