"""Whether a service can do its work, and how it waits when it cannot."""

from functools import partial

import structlog

from fairlog.service.patience import Patience

logger = structlog.get_logger()


class Health:
    """A service is ready while `problems` is empty. It maps a subject to what is wrong with it."""

    def __init__(self) -> None:
        self.problems: dict[str, str] = {}

    def note_outage(self, subject: str, error: Exception | None) -> None:
        """Give the error when an outage begins, and None when it is over."""
        if error:
            self.problems[subject] = str(error)
            logger.warning(f"{subject} is unavailable; retrying until it is back", cause=str(error))
        else:
            self.problems.pop(subject, None)
            logger.info(f"{subject} is back")


class Outage(Patience):
    """Endless patience with one dependency. An outage is one log line and its end another."""

    def __init__(self, subject: str, health: Health) -> None:
        super().__init__(None, partial(health.note_outage, subject))
        self._subject = subject
        self._health = health

    def _note(self, error: Exception) -> None:
        super()._note(error)
        self._health.problems[self._subject] = str(error)  # the cause may have changed
