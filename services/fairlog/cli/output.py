"""Printing for people and for programs. Whatever users wrote stays text: it cannot drive the terminal."""

import re
from collections.abc import Iterable, Iterator, Mapping, Sequence
from fractions import Fraction

import click
import msgspec

from fairlog_schemas.codec import encode
from fairlog_schemas.quantity import SUFFIXES, Quantity, Resources

NOTHING = "-"
_LONGEST_EXACT = 7
_BEYOND_ASCII = re.compile(r"[^\x00-\x7e]")
_AGE_UNITS = (("d", 86_400), ("h", 3600), ("m", 60))

output_option = click.option(
    "-o", "--output", type=click.Choice(["table", "json"]), default="table", help="Print for people, or as JSON."
)


def printable(text: str) -> str:
    """With escapes in place of control characters, line breaks and marks that reorder or hide text."""
    if text.isprintable():
        return text
    return "".join(letter if letter.isprintable() else ascii(letter)[1:-1] for letter in text)


def table(headers: Sequence[str], rows: Iterable[Sequence[object]]) -> str:
    """Columns as kubectl prints them. None is shown as a dash."""
    from tabulate import tabulate

    cells = [[NOTHING if cell is None else printable(str(cell)) for cell in row] for row in rows]
    return tabulate(
        cells, [printable(title) for title in headers], "plain", disable_numparse=True, preserve_whitespace=True
    )


def details(fields: Iterable[tuple[str, object]]) -> str:
    """One `Label: value` a line, less those without a value."""
    return table((), [(f"{label}:", value) for label, value in fields if value not in (None, "")])


def stacked(
    left: Sequence[object], middles: Sequence[Sequence[object]], right: Sequence[object] = ()
) -> Iterator[Sequence[object]]:
    """A row for each of `middles`. Only the first has `left` and `right` beside it."""
    for middle in middles:
        yield (*left, *middle, *right)
        left, right = [""] * len(left), [""] * len(right)


def sections(*texts: str) -> str:
    return "\n\n".join(text for text in texts if text)


def echo_json(value: object) -> None:
    text = msgspec.json.format(encode(value), indent=2).decode()
    click.echo(_BEYOND_ASCII.sub(_json_escape_unless_printable, text))


def _json_escape_unless_printable(match: re.Match[str]) -> str:
    if match[0].isprintable():
        return match[0]
    return "\\u" + match[0].encode("utf-16-be").hex(" ", 2).replace(" ", "\\u")


def note(text: str) -> None:
    """A remark on stderr, where it stays out of what programs read."""
    click.echo(printable(text), err=True)


def note_outage(error: Exception | None) -> None:
    """For a command that waits it out."""
    note(f"fairlog: {error}. Waiting until it is back" if error else "fairlog: it is back")


def amount(quantity: Quantity) -> str:
    """Exact where that is short, else rounded and marked so: `~1.21Ti`."""
    exact = str(quantity)
    if len(exact) <= _LONGEST_EXACT or quantity.milli < 1000 * SUFFIXES["Mi"]:
        return exact
    unit = next(unit for unit in ("Ei", "Pi", "Ti", "Gi", "Mi") if quantity.milli >= 1000 * SUFFIXES[unit])
    return f"~{float(Fraction(quantity.milli, 1000) / SUFFIXES[unit]):.4g}{unit}"


def amounts(resources: Resources | None) -> str | None:
    """`cpu=4,memory=8Gi`, or None if there is none."""
    return ",".join(f"{name}={amount(quantity)}" for name, quantity in sorted((resources or {}).items())) or None


def pairs(values: Mapping[str, object]) -> str | None:
    """`a=1,b=2`, or None if there is none."""
    return ",".join(f"{name}={value}" for name, value in values.items()) or None


def duration(seconds: int) -> str:
    """In its largest unit of which there are two: `90s`, `5m`, `3d`."""
    return next((f"{seconds // size}{unit}" for unit, size in _AGE_UNITS if seconds >= 2 * size), f"{max(0, seconds)}s")
