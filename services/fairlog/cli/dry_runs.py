"""What `submit --dry-run` and `apply --dry-run` share."""

from collections.abc import Iterator
from typing import TYPE_CHECKING

from fairlog.errors import InputError

if TYPE_CHECKING:
    from fairlog.explain.results import DryRun

NOTHING_SENT = "dry run: nothing was sent"


def check_origin(files: tuple[str, ...], *, dry_run: bool) -> None:
    if files and not dry_run:
        raise InputError("--from names a state to try things on, and nothing can be sent to it; add --dry-run")


def effect_lines(tried: "DryRun") -> Iterator[str]:
    for effect in tried.effects:
        yield effect.message
        if effect.estimated_start:
            yield f"{effect.workload} would start at {effect.estimated_start}, if all work runs to its time limit"
