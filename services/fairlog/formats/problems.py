"""Gathers all that is wrong with some files, so that one run shows it."""

from collections.abc import Iterator
from contextlib import contextmanager

from fairlog.errors import InputError, ProblemsError

_MOST_NAMED = 100


class Problems:
    def __init__(self) -> None:
        self._messages: dict[str, None] = {}

    def __bool__(self) -> bool:
        return bool(self._messages)

    def add(self, error: InputError) -> None:
        self._messages |= dict.fromkeys(error.lines)

    @contextmanager
    def noted(self) -> Iterator[None]:
        """What follows the block goes on, whatever is wrong in it."""
        try:
            yield
        except InputError as error:
            self.add(error)

    def raise_any(self) -> None:
        messages = list(self._messages)
        if len(messages) > _MOST_NAMED:
            messages[_MOST_NAMED - 1 :] = ["there are more problems; mend these, and try again"]
        if messages:
            raise ProblemsError(*messages)
