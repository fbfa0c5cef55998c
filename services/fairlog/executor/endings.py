"""How a process ended, as a workload's `reason` says it and as a shell counts it."""

import re
import signal

# Everyone can read a reason, so it quotes nothing of the payload.
UNUSABLE = "its command could not be run; the attempt's output file says why"
_ENDING = re.compile(
    r"(?:the command|pod [0-9]+) (?:exited with status ([0-9]{1,3})|was ended by signal ([0-9]{1,2}) .*)"
)


def failure_words(status: int, pod: int | None) -> str:
    """A negative status is a signal. `pod` is None unless it is one of a gang."""
    who = "the command" if pod is None else f"pod {pod}"
    if status > 0:
        return f"{who} exited with status {status}"
    return f"{who} was ended by signal {-status} ({signal.strsignal(-status)})"


def failure_status(reason: str | None) -> int:
    """Never 0. It is 1 unless the reason gives another."""
    match = _ENDING.fullmatch(reason or "")
    status = 1 if match is None else int(match[1] or 128 + int(match[2]))
    return status if 0 < status < 256 else 1
