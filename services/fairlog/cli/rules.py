"""The option `--rules N`."""

from collections.abc import Callable
from typing import Any, TypeVar

import click

from fairlog.engine.pool import RULES
from fairlog.errors import InputError

F = TypeVar("F", bound=Callable[..., Any])


def rules_option(description: str, default: int | None = RULES) -> Callable[[F], F]:
    return click.option(
        "--rules", type=int, metavar="N", default=default, show_default=True, callback=_known, help=description
    )


def _known(_context: click.Context, _option: click.Parameter, version: int | None) -> int | None:
    if version is not None and not 1 <= version <= RULES:
        raise InputError(f"--rules {version}: this fairlog knows rules 1 to {RULES}; give one of those")
    return version
