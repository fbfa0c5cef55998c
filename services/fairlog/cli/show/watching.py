"""`fairlog get --watch`."""

import asyncio
import io
import sys
from contextlib import redirect_stderr, redirect_stdout
from typing import NoReturn

import click

from fairlog.cli.backends.interface import Backend, Look
from fairlog.cli.output import note, note_outage
from fairlog.readmodel.reader import NotFoundError, Reader
from fairlog.service.patience import Patience

_PAUSE_S = 1


class Watcher:
    """A terminal is drawn anew, ages and all. Elsewhere an answer is added only if an entry has changed it."""

    def __init__(self, look: Look, pool: str | None) -> None:
        self._look = look
        self._pool = pool
        self._is_terminal = sys.stdout.isatty()
        self._seqs: list[int] | None = None
        self._shown: tuple[str, str] | None = None

    async def run(self, backend: Backend) -> NoReturn:
        patience = Patience(None, note_outage)
        await backend.look(self._show_news, self._pool, None)
        while True:
            await asyncio.sleep(_PAUSE_S)
            await patience.ride_out(lambda: backend.look(self._show_news, self._pool, None))

    async def _show_news(self, reader: Reader, now_ms: int) -> None:
        pools = await reader.pools()
        seqs = [pool.seq for pool in pools.items if self._pool in (None, pool.name)]
        if seqs == self._seqs and not self._is_terminal:
            return
        with redirect_stdout(io.StringIO()) as answer, redirect_stderr(io.StringIO()) as remarks:
            try:
                await self._look(reader, now_ms)
            except NotFoundError as error:  # it may come yet, or again
                note(f"fairlog: {error}")
        self._seqs, texts = seqs, (answer.getvalue(), remarks.getvalue())
        if texts != self._shown:
            click.clear()
            click.echo(texts[0], nl=False)
            click.echo(texts[1], nl=False, err=True)
            self._shown = texts
