"""The words for workloads' states, in `--state` and in `state=`."""

from collections.abc import Iterable

from fairlog.errors import InputError
from fairlog.readmodel.reader import ENDED_STATES, STATES
from fairlog.readmodel.views import WorkloadState

STATE_WORDS: dict[str, tuple[WorkloadState, ...]] = {
    **{state: (state,) for state in STATES},
    "live": tuple(state for state in STATES if state not in ENDED_STATES),
    "ended": ENDED_STATES,
}


def read_states(given: Iterable[str]) -> tuple[WorkloadState, ...]:
    words = [word.strip().lower() for text in given for word in text.split(",")]
    for word in words:
        if word not in STATE_WORDS:
            raise InputError(f'there is no state "{word}"; choose from {", ".join(STATE_WORDS)}')
    return tuple(state for word in words for state in STATE_WORDS[word]) or STATES
