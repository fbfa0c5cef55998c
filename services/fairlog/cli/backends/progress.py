"""Showing how far the reading of a ledger has come."""

import sys
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import replace

from tqdm import tqdm

from fairlog.audit.source import Origin
from fairlog.cli.output import printable


@contextmanager
def with_progress(origin: Origin) -> Iterator[Origin]:
    with tqdm(unit=" entries", delay=1, leave=False, disable=None) as bar:
        yield replace(origin, warn=_warn, advance=bar.update)


def _warn(message: str) -> None:
    tqdm.write(f"fairlog: warning: {printable(message)}", file=sys.stderr)
