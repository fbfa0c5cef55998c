"""What the commands that send a few events share."""

import asyncio
import re
import sys
from collections.abc import Callable, Iterable, Sequence

import click

from fairlog.cli.backends.interface import LiveBackend
from fairlog.cli.output import echo_json, note, printable
from fairlog.configuration.signing import local_user
from fairlog.errors import FairlogError, InputError
from fairlog.remote.wire import NOT_IN_THE_LEDGER, Caller
from fairlog_schemas.codec import encode
from fairlog_schemas.decisions import Rejected
from fairlog_schemas.events import DEFAULT_POOL, Event
from fairlog_schemas.ledger import Entry
from fairlog_schemas.parts import NAME_PATTERN
from fairlog_schemas.quantity import Quantity, Resources
from fairlog_schemas.records import Record, read_record

_KEY = re.compile(r"[^\s!]+")
_UNIT_SECONDS = {"d": 86_400, "h": 3600, "m": 60, "s": 1}
_DURATION = re.compile("".join(f"(?:([0-9]{{1,10}}){unit})?" for unit in _UNIT_SECONDS))


def checked_name(text: str) -> str:
    if not re.fullmatch(NAME_PATTERN, text):
        raise click.BadParameter(
            f"{text!a} is no name; write up to 253 letters, digits and _ . -, beginning with a letter or a digit"
        )
    return text


NAME = click.types.FuncParamType(checked_name)
NAME.name = "name"
comment_option = click.option("--comment", metavar="TEXT", help="Why, such as a ticket number. `history` shows it.")
pool_option = click.option("--pool", type=NAME, default=DEFAULT_POOL, show_default=True, help="The pool to send to.")
namespace_option = click.option("-n", "--namespace", type=NAME, help="The namespace.  [default: default]")


def send(backend: LiveBackend, events: Sequence[Event]) -> list[Entry]:
    return asyncio.run(backend.send([record_of(event) for event in events]))


def record_of(event: Event) -> Record:
    """An event that no pool would take is refused here, and leaves no entry."""
    record = read_record(json_of(event))
    if isinstance(record.event, Rejected):
        raise InputError(record.event.message)
    return record


def json_of(typed: object) -> bytes:
    try:
        return encode(typed)
    except UnicodeEncodeError as error:
        raise InputError(f'"{error.object}" is not UTF-8, as every event is; check the terminal\'s encoding') from None


def login_name(caller: Caller | None) -> str | None:
    return caller.user if caller else local_user()


def namespace_and_name(text: str, namespace: str | None) -> tuple[str, str]:
    """From NAME or NAMESPACE/NAME."""
    written, slash, name = text.rpartition("/")
    if slash and namespace not in (None, written):
        raise InputError(f"{text} is not in namespace {namespace}; leave out --namespace")
    return checked_name(written if slash else namespace or "default"), checked_name(name)


def read_seconds(option: str, text: str) -> int:
    """A bare number is refused: it is minutes to Slurm, and seconds to Kubernetes."""
    match = _DURATION.fullmatch(text.replace(" ", "").lower())
    counts = match.groups() if match else ()
    if seconds := sum(int(count or 0) * size for count, size in zip(counts, _UNIT_SECONDS.values(), strict=False)):
        return seconds
    raise InputError(f"{option} {text!r} is no length of time; write one above zero, such as 90s, 2h or 1d12h30m")


def read_pairs(option: str, texts: Iterable[str], example: str) -> dict[str, str]:
    pairs: dict[str, str] = {}
    for text in texts:
        name, equals, value = text.partition("=")
        if not equals or not _KEY.fullmatch(name) or (option == "--selector" and value.startswith("=")):
            raise InputError(f"{option} {text!a} is not NAME=VALUE; write it like {example}")
        if pairs.setdefault(name, value) != value:
            raise InputError(f"{option} gives {name} two values; give it once")
    return pairs


def read_amounts(option: str, texts: Iterable[str], others: Iterable[tuple[str, str]] = ()) -> Resources:
    """From texts like `cpu=4,memory=8Gi`, and from resources that have options of their own."""
    written = list(others)
    for part in (part for text in texts for part in text.split(",")):
        name, equals, text = part.partition("=")
        if not name.strip() or not equals:
            raise InputError(f"{option} {part!r} is not RESOURCE=AMOUNT; write it like nvidia.com/gpu=2")
        written.append((name.strip(), text))
    amounts: Resources = {}
    for name, text in written:
        if name in amounts:
            raise InputError(f"{name} is {'requested' if option == '--request' else 'given'} twice; give it once")
        try:
            amounts[name] = Quantity(text.strip())
        except ValueError as error:
            raise InputError(f"{name}: {text!r} {error}") from None
    return amounts


def confirm(question: str, *, can_ask: bool = True) -> None:
    """No answer at all is no."""
    try:
        if can_ask and click.confirm(question, err=True):
            return
    except click.Abort:
        note("")
    raise FairlogError("that was not confirmed, so nothing was sent; answer y, or add --yes")


def show_verdicts(entries: Sequence[Entry], output: str, describe: Callable[[int, Entry], str | None]) -> None:
    """`describe` is given each accepted entry and its index, and may have nothing to say. A rejection exits with 1."""
    if output == "json":
        echo_json([entry for entry in entries if entry.seq != NOT_IN_THE_LEDGER])
    for index, entry in enumerate(entries):
        if isinstance(entry.refusal, Rejected):
            note(f"fairlog: rejected ({entry.refusal.reason}): {entry.refusal.message}")
        elif output != "json" and (line := describe(index, entry)):
            click.echo(printable(line))
    if any(isinstance(entry.refusal, Rejected) for entry in entries):
        sys.exit(FairlogError.exit_status)
