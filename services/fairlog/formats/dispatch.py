"""Sends each document of a file to the reader of its format."""

from collections.abc import Iterable, Iterator
from itertools import groupby

from fairlog.errors import InputError
from fairlog.formats.amendments import read_amendment
from fairlog.formats.documents import Document, Mapping
from fairlog.formats.fields import Fields, Warn
from fairlog.formats.kubernetes.surroundings import Surroundings
from fairlog.formats.lines import NOT_AN_EVENT, read_event
from fairlog.formats.manifests import NODES_ON, ManifestReader
from fairlog.formats.problems import Problems
from fairlog.formats.statements import Statement
from fairlog.formats.written_events import event_json
from fairlog.formats.yunikorn.partitions import read_partitions
from fairlog.formats.yunikorn.wrappers import helm_values_in, read_helm_values
from fairlog_schemas.events import WorkloadArrival

_EXPECTED = "an event (with type), a manifest (with apiVersion and kind) or a queues.yaml (with partitions)"


def read_documents(
    documents: list[Document], file: str, pool: str | None, warn: Warn, around: Surroundings
) -> list[Statement]:
    """All or nothing: no statement comes from a file that has a fault further down."""
    problems = Problems()
    manifests, statements = ManifestReader(pool, around, problems), list[Statement]()

    def fields_of(document: Document) -> Fields:
        values = document.value if isinstance(document.value, dict) else {}
        return Fields(values, file, document.line, on_warning=warn, on_refusal=problems.add)

    for are_manifests, run in groupby(map(fields_of, _flattened(documents)), _is_manifest):
        if are_manifests:
            statements += manifests.read(list(run))
            continue
        for fields in run:
            with problems.noted():
                for statement in _read_other(fields, pool):
                    around.note_event(statement.record.event)
                    statements.append(statement)
    problems.raise_any()
    return _with_one_switch_to_nodes(statements)


def _is_manifest(fields: Fields) -> bool:
    return "kind" in fields.values or "apiVersion" in fields.values


def _read_other(fields: Fields, pool: str | None) -> Iterable[Statement]:
    file, line = fields.file, fields.line
    if "type" in fields.values:
        return [read_event(event_json(fields.values), file, line, pool)]
    if "amend" in fields.values:
        return [read_amendment(fields, pool)]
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
