"""The decisions of the entry at hand."""

from fairlog.engine.applying.decisions import apply_decision
from fairlog.engine.state import State
from fairlog_schemas.decisions import AnyDecision


class Docket:
    """Deciding changes the state only through `record`, by the same code that replays the ledger."""

    __slots__ = ("decisions", "state")

    def __init__(self, state: State) -> None:
        self.state = state
        self.decisions: list[AnyDecision] = []

    def record(self, decision: AnyDecision) -> None:
        self.decisions.append(decision)
        apply_decision(self.state, decision)
