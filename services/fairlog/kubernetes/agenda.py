"""Which name to look at next. Each has one step under way at most."""

import asyncio
from collections import OrderedDict
from collections.abc import Callable


class Agenda:
    """Lower ranks go first, and within a rank those that came first."""

    def __init__(self, ranks: int, rank_of: Callable[[str], int]) -> None:
        self._lines = [OrderedDict[str, None]() for _ in range(ranks)]
        self._rank_of = rank_of
        self._busy: dict[str, asyncio.Event] = {}
        self._timers: dict[str, asyncio.TimerHandle] = {}
        self._has_news = asyncio.Event()

    def __len__(self) -> int:
        return sum(map(len, self._lines))

    def add(self, key: str) -> None:
        if key in self._busy:
            self._busy[key].set()
        else:
            self._lines[self._rank_of(key)][key] = None
            self._has_news.set()

    def add_later(self, key: str, seconds: float) -> None:
        if timer := self._timers.get(key):
            timer.cancel()
        self._timers[key] = asyncio.get_running_loop().call_later(seconds, self.add, key)

    async def take(self) -> str:
        while not (line := next(filter(None, self._lines), None)):
            self._has_news.clear()
            await self._has_news.wait()
        key = next(iter(line))
        self.claim(key)
        return key

    def claim(self, key: str) -> None:
        """Keep the name out of line until `give_back`."""
        for line in self._lines:
            line.pop(key, None)
        if timer := self._timers.pop(key, None):
            timer.cancel()
        self._busy[key] = asyncio.Event()

    def give_back(self, key: str) -> None:
        if self._busy.pop(key).is_set():
            self.add(key)

    async def until(self, key: str, holds: Callable[[], bool]) -> None:
        """For a claimed name: check whenever there is news of it."""
        while not holds():
            self._busy[key].clear()
            await self._busy[key].wait()
