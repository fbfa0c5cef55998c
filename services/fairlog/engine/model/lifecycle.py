"""A workload's phases, and the one table of what may happen in each."""

from enum import StrEnum
from typing import Final


class Phase(StrEnum):
    WAITING = "waiting"
    ADMITTED = "admitted"
    RUNNING = "running"
    EVICTING = "evicting"
    ENDED = "ended"


FAILED_ATTEMPTS: Final = ("lost", "start_timeout")  # the releases that count toward `max_attempts`
_W, _A, _R, _E = Phase.WAITING, Phase.ADMITTED, Phase.RUNNING, Phase.EVICTING

# Event or decision -> the phases in which it is legal -> the phase that follows. An event that leaves the phase as it
# is may still cause a decision that moves it: `workload.finished` causes `released` and then `ended`.
TRANSITIONS: Final[dict[str, dict[Phase, Phase]]] = {
    "admitted": {_W: _A},
    "workload.adopted": {_W: _R},
    "workload.started": {_A: _R, _R: _R, _E: _E},
    "workload.resized": {_A: _A, _R: _R, _E: _E},
    "workload.lost": {_A: _A, _R: _R, _E: _E},
    "workload.displaced": {_A: _A, _R: _R, _E: _E},
    "workload.checked": {_W: _W},
    "workload.released": {_E: _E},
    "workload.updated": {_W: _W, _A: _A, _R: _R, _E: _E},
    "workload.cancelled": {_W: _W, _A: _A, _R: _R, _E: _E},
    "workload.finished": {_W: _W, _A: _A, _R: _R, _E: _E},
    "evicted": {_A: _E, _R: _E},
    "released": {_A: _W, _R: _W, _E: _W},
    "ended": {_W: Phase.ENDED},
}


def diagram() -> str:
    """The table as a Mermaid state diagram, less the transitions that change no phase."""
    arrows = [
        f"    {before.value} --> {after.value}: {cause}"
        for cause, moves in TRANSITIONS.items()
        for before, after in moves.items()
        if before is not after
    ]
    return "\n".join(["stateDiagram-v2", "    [*] --> waiting: workload.submitted", *arrows])
