"""What a workload's payload tells this executor."""

from typing import Annotated

import msgspec

_CURE = 'write it as {"command": ["PROGRAM", "ARGUMENT"]}, or use `fairlog submit -- PROGRAM ARGUMENT`'


class CannotRunError(Exception):
    """The workload itself is at fault, so another attempt would fail too."""


class Payload(msgspec.Struct, frozen=True, forbid_unknown_fields=True, omit_defaults=True):
    command: Annotated[tuple[str, ...], msgspec.Meta(min_length=1)]
    directory: str | None = None
    env: dict[str, str] = {}


def read_payload(json: bytes) -> Payload:
    if not json:
        raise CannotRunError(f"the workload has no payload; {_CURE}")
    try:
        payload = msgspec.json.decode(json, type=Payload)
    except ValueError as error:
        raise CannotRunError(f"the payload is no command ({error}); {_CURE}") from None
    if not payload.command[0]:
        raise CannotRunError(f"the payload's program has an empty name; {_CURE}")
    if any("\0" in text for text in (*payload.command, payload.directory or "", *payload.env, *payload.env.values())):
        raise CannotRunError("the payload holds a NUL character, which no program can be given; take it out")
    if any(not name or "=" in name for name in payload.env):
        raise CannotRunError("a name in the payload's `env` is empty or holds =, which no variable's may; mend it")
    return payload
