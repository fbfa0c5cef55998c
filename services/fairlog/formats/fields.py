"""Reads the fields of a mapping, so that every fault names its file, line, object and key."""

from collections.abc import Callable, Collection, Iterator
from dataclasses import dataclass, replace
from typing import Any

from fairlog.errors import InputError
from fairlog.formats.documents import Mapping
from fairlog.formats.scalars import as_boolean, as_text, as_whole_number
from fairlog_schemas.codec import decode_written_hook
from fairlog_schemas.diagnosis import show, suggest
from fairlog_schemas.quantity import Quantity, Resources

Warn = Callable[[str], None]
_INT64 = 2**63


def _raise(error: InputError) -> None:
    raise error


@dataclass(frozen=True, slots=True)
class Fields:
    """A mapping and where it stands. A key whose value is null is absent.

    For an object from Kubernetes' API, use `Fields(values, strict=False)`: the server has checked its keys, and may
    know newer ones than these readers do.
    """

    values: dict[str, Any]
    file: str = ""
    line: int = 0
    subject: str = ""
    path: str = ""
    on_warning: Warn = lambda _: None
    strict: bool = True
    on_refusal: Callable[[InputError], None] = _raise  # for a fault that reading can go on after

    def __contains__(self, key: str) -> bool:
        return self.values.get(key) is not None

    def __iter__(self) -> Iterator[str]:
        return iter(self.values)

    def about(self, subject: str) -> "Fields":
        """The same mapping, with messages that start from this subject."""
        return replace(self, subject=subject, path="")

    def line_of(self, key: str) -> int:
        return self.values.lines.get(key, self.line) if isinstance(self.values, Mapping) else self.line

    def error(self, key: str, problem: str) -> InputError:
        return InputError(self._message(key, problem))

    def warn(self, key: str, problem: str) -> None:
        self.on_warning(self._message(key, problem))

    def only(self, *known: str) -> "Fields":
        """Refuse any other key, since a misspelt one would otherwise be dropped in silence."""
        for key in self.values if self.strict else ():
            if key not in known:
                self.on_refusal(self.error(key, f"no such field; {suggest(key, known)}"))
        return self

    def refuse(self, key: str, feature: str, cure: str = "remove it") -> None:
        """For a setting that would change scheduling and has no counterpart. An empty one changes nothing."""
        if self.values.get(key) not in (None, "", [], {}):
            self.on_refusal(self.error(key, f"fairlog does not support {feature}; {cure}"))

    def child(self, key: str) -> "Fields":
        """The mapping under `key`, which is empty if absent."""
        value = self.values[key] if key in self else {}
        if not isinstance(value, dict):
            raise self._wrong(key, value, "keys and values, indented below it")
        return replace(self, values=value, line=self.line_of(key), path=self._path(key))

    def children(self, key: str) -> list["Fields"]:
        children = []
        for index, value in enumerate(self._list(key)):
            if not isinstance(value, dict):
                raise self._wrong(key, value, "a list whose items have keys and values")
            line = min(value.lines.values(), default=0) if isinstance(value, Mapping) else 0
            path = f"{self._path(key)}[{index}]"
            children.append(replace(self, values=value, line=line or self.line_of(key), path=path))
        return children

    def text(self, key: str) -> str:
        """Empty if absent."""
        text = as_text(self.values[key]) if key in self else ""
        if text is None:
            raise self._wrong(key, self.values[key], "text")
        return text

    def required(self, key: str) -> str:
        if not (text := self.text(key)):
            raise self.error(key, "missing; add it")
        return text

    def texts(self, key: str) -> tuple[str, ...]:
        texts = tuple(as_text(value) for value in self._list(key))
        if None in texts:
            raise self.error(key, "an item is not text; write a list of names, and put odd ones in quotes")
        return tuple(map(str, texts))

    def labels(self, key: str) -> dict[str, str]:
        labels = self.child(key)
        return {name: labels.text(name) for name in labels}

    def choice(self, key: str, *choices: str) -> Any:
        """The first choice is the default."""
        text = self.text(key) or choices[0]
        if text not in choices:
            raise self.error(key, f"{show(text)} is not allowed here; {suggest(text, filter(None, choices))}")
        return choices[choices.index(text)]

    def flag(self, key: str, *, default: bool = False) -> bool:
        flag = as_boolean(self.values[key]) if key in self else default
        if flag is None:
            raise self._wrong(key, self.values[key], "true or false")
        return flag

    def number(self, key: str, *, least: int = -_INT64) -> int | None:
        if key not in self:
            return None
        number = as_whole_number(self.values[key])
        if number is None or not least <= number < _INT64:
            raise self._wrong(key, self.values[key], "a whole number" + (f" from {least}" if least > -_INT64 else ""))
        return number

    def quantity(self, key: str) -> Quantity | None:
        if key not in self:
            return None
        text = self.text(key)
        try:
            return decode_written_hook(Quantity, text)
        except ValueError as error:
            raise self.error(key, f"{show(text)} {error}") from None

    def resources(self, key: str) -> Resources:
        amounts = self.child(key)
        return {name: amounts.quantity(name) or Quantity(0) for name in amounts}

    def distinct(self, key: str, names: Collection[str], what: str) -> None:
        seen = set()
        for name in names:
            if name in seen:
                raise self.error(key, f"the {what} {show(name)} is given twice; keep one")
            seen.add(name)

    def _list(self, key: str) -> list[Any]:
        value = self.values[key] if key in self else []
        if not isinstance(value, list):
            raise self._wrong(key, value, "a list, with - before each item")
        return value

    def _path(self, key: str) -> str:
        return ".".join(filter(None, (self.path, key if key.isprintable() and len(key) <= 80 else ascii(key[:80]))))

    def _message(self, key: str, problem: str) -> str:
        place = self.file and f"{self.file}, line {self.line_of(key)}"
        return ": ".join(filter(None, (place, self.subject, self._path(key), problem)))

    def _wrong(self, key: str, value: object, expected: str) -> InputError:
        kinds = {list: "a list", type(None): "an empty item"}
        found = kinds.get(type(value), "a mapping") if (text := as_text(value)) is None else show(text)
        return self.error(key, f"{found} is not allowed here; write {expected}")
