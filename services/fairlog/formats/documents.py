"""YAML and JSON text as mappings, lists and text.

No scalar is given a type here. The field that reads it knows what it must be, so `no` can be a name, `010` is ten, and
`0.1` never passes through a float.
"""

import json
import re
from collections.abc import Iterator
from typing import Any, NamedTuple

import yaml

from fairlog.errors import InputError
from fairlog_schemas.diagnosis import show

MAX_DEPTH = 100
MAX_ALIASED_BYTES = 5_000_000
_BYTES_PER_VALUE = 8
_NULLS = frozenset({"", "~", "null", "Null", "NULL"})
_ORDINARY_TAGS = {None, "!", *(f"tag:yaml.org,2002:{tag}" for tag in ("str", "int", "float", "bool", "seq", "map"))}
_NOT_BLANK = re.compile(r"[^ \t\r\n]")
_CURES = {
    "```": "remove the Markdown fence",
    "\t": "indent with spaces, not tabs",
    "\u00a0": "replace the no-break spaces there with ordinary ones",
    "{{": "render the template first",
    "": "check the indentation, and put text that has any of * : { # in quotes",
}
_TOO_DEEP = f"it is nested more than {MAX_DEPTH} deep; flatten it"


class Unquoted(str):
    """A scalar that was written without quotes, and so may be meant as a number or a boolean."""

    __slots__ = ()


class Mapping(dict[str, Any]):
    """A mapping that knows the line of each key."""

    __slots__ = ("lines",)
    lines: dict[str, int]


class Document(NamedTuple):
    line: int
    value: Any


def read_yaml(text: str, file: str, first_line: int = 1) -> list[Document]:
    """The documents that are not empty. `first_line` is for YAML that sits inside another file."""
    try:
        return list(_YamlReader(text, file, first_line).documents())
    except yaml.MarkedYAMLError as error:
        line = error.problem_mark.line if error.problem_mark else 0
        cause = " ".join(filter(None, (error.problem, error.context)))
        if error.context_mark and error.context_mark.line != line:
            cause += f" that starts on line {first_line + error.context_mark.line}"
        if "nesting depth" in cause:  # the parser looks ahead, so its own limit can come before ours
            raise InputError(f"{file}, line {first_line + line}: {_TOO_DEEP}") from None
        nearby = "\n".join(text.split("\n")[max(0, line - 1) : line + 1])
        cure = next(cure for sign, cure in _CURES.items() if sign in nearby)
        raise InputError(f"{file}, line {first_line + line}: it is not YAML ({cause}); {cure}") from None
    except yaml.reader.ReaderError as error:
        line = first_line + text.encode()[: error.position].count(b"\n")
        raise InputError(f"{file}, line {line}: it is not YAML ({error.reason}); remove that character") from None


def read_json(text: str, file: str) -> list[Document]:
    """One value, or several in a row as `jq` prints them."""
    decoder = json.JSONDecoder(object_pairs_hook=_json_object, parse_int=Unquoted, parse_float=Unquoted)
    documents, line, start, end = [], 1, 0, 0
    while found := _NOT_BLANK.search(text, end):
        line, start = line + text.count("\n", start, found.start()), found.start()
        try:
            value, end = decoder.raw_decode(text, start)
            _check_json(value, 1)
        except json.JSONDecodeError as error:
            cause = f"{error.msg}, column {error.colno}"
            raise InputError(f"{file}, line {error.lineno}: it is not JSON ({cause}); mend it there") from None
        except RecursionError:
            raise InputError(f"{file}, line {line}: {_TOO_DEEP}") from None
        except ValueError as error:
            raise InputError(f"{file}, line {line}: {error}") from None
        documents.append(Document(line, value))
    return documents


def _json_object(pairs: list[tuple[str, Any]]) -> dict[str, Any]:
    values: dict[str, Any] = {}
    for key, value in pairs:
        _check_json_text(key)
        if key in values:
            raise ValueError(f"the key {show(key)} is given twice in one object; keep one")
        values[key] = value
    return values


def _check_json(value: object, depth: int) -> None:
    """Refuse what Python's parser allows and JSON does not."""
    if depth > MAX_DEPTH:
        raise ValueError(_TOO_DEEP)
    if isinstance(value, dict | list):
        for item in value.values() if isinstance(value, dict) else value:
            _check_json(item, depth + 1)
    elif isinstance(value, str):
        _check_json_text(value)
    elif isinstance(value, float):
        raise ValueError("NaN and Infinity are not JSON; write a number")


def _check_json_text(text: str) -> None:
    if not text.isascii() and re.search("[\ud800-\udfff]", text):
        raise ValueError("a string holds half of a surrogate pair; write the whole character")


class _Value(NamedTuple):
    """A value, with the size and the depth that it has once its aliases are written out."""

    value: Any
    size_bytes: int
    depth: int


class _YamlReader:
    """Builds values from the parser's events, since PyYAML's own builder has no limits and allows a key twice."""

    def __init__(self, text: str, file: str, first_line: int) -> None:
        self._events: Iterator[Any] = yaml.parse(text, Loader=yaml.CBaseLoader)
        self._file, self._first_line = file, first_line
        self._anchors: dict[str, _Value] = {}
        self._aliased_bytes = 0

    def documents(self) -> Iterator[Document]:
        for event in self._events:
            if isinstance(event, yaml.NodeEvent):
                self._anchors.clear()
                if (value := self._value(event, 1).value) is not None:
                    yield Document(self._line(event), value)

    def _line(self, event: Any) -> int:
        return self._first_line + int(event.start_mark.line)

    def _error(self, event: Any, problem: str) -> InputError:
        return InputError(f"{self._file}, line {self._line(event)}: {problem}")

    def _value(self, event: Any, depth: int) -> _Value:
        if isinstance(event, yaml.AliasEvent):
            return self._alias(event, depth)
        if depth > MAX_DEPTH:
            raise self._error(event, _TOO_DEEP)
        if event.tag not in _ORDINARY_TAGS:
            raise self._error(event, f"the tag {show(event.tag)} is not supported; write the value itself")
        if isinstance(event, yaml.ScalarEvent):
            built = _Value(_scalar(event), _BYTES_PER_VALUE + len(event.value), 0)
        else:
            built = self._collection(event, depth)
        if event.anchor:
            self._anchors[event.anchor] = built
        return built

    def _alias(self, event: Any, depth: int) -> _Value:
        if (built := self._anchors.get(event.anchor)) is None:
            raise self._error(event, f"*{event.anchor} names no earlier anchor; if it is text, put it in quotes")
        self._aliased_bytes += built.size_bytes
        if self._aliased_bytes > MAX_ALIASED_BYTES:
            raise self._error(event, f"its aliases stand for more than {MAX_ALIASED_BYTES:,} bytes; use fewer")
        if depth + built.depth > MAX_DEPTH:
            raise self._error(event, _TOO_DEEP)
        return built

    def _collection(self, start: Any, depth: int) -> _Value:
        events, values, size_bytes, deepest = [], [], _BYTES_PER_VALUE, 0
        while not isinstance(event := next(self._events), yaml.CollectionEndEvent):
            item = self._value(event, depth + 1)
            events.append(event)
            values.append(item.value)
            size_bytes, deepest = size_bytes + item.size_bytes, max(deepest, item.depth)
        is_list = isinstance(start, yaml.SequenceStartEvent)
        return _Value(values if is_list else self._mapping(events, values), size_bytes, deepest + 1)

    def _mapping(self, events: list[Any], values: list[Any]) -> Mapping:
        mapping, merged = Mapping(), []
        mapping.lines = {}
        for event, key, value in zip(events[::2], values[::2], values[1::2], strict=True):
            if not isinstance(key, str):
                raise self._error(event, "a key is not text; put it in quotes, or render the file if it is a template")
            if key in mapping.lines:
                raise self._error(
                    event,
                    f"the key {show(str(key))} is given twice, first on line {mapping.lines[key]}; "
                    "keep one, or put --- between two documents",
                )
            mapping.lines[str(key)] = self._line(event)
            if isinstance(key, Unquoted) and key == "<<":
                merged = value if isinstance(value, list) else [value]
                if not all(isinstance(other, Mapping) for other in merged):
                    raise self._error(event, "<< merges only mappings; give it the alias of one")
            else:
                mapping[str(key)] = value
        for other in merged:
            for key in other:
                if key not in mapping:
                    mapping[key], mapping.lines[key] = other[key], other.lines[key]
        return mapping


def _scalar(event: Any) -> str | None:
    text: str = event.value
    if event.style or event.tag in ("!", "tag:yaml.org,2002:str"):
        return text
    return None if text in _NULLS else Unquoted(text)
