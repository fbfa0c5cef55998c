"""What every trace is read into."""

from dataclasses import dataclass, field

from msgspec import Struct

Amounts = dict[str, int]  # thousandths per resource


class Job(Struct, frozen=True, kw_only=True, gc=False):
    """`requests` is the total of all its `pods`. `start_ms` is when the trace's own scheduler started it.

    Any of its `gpu_types` will do, and with none, any GPU.
    """

    name: str
    line: int
    submit_ms: int
    run_ms: int
    requests: Amounts
    pods: int = 1
    start_ms: int | None = None
    limit_s: int | None = None
    queue: str = ""
    user: str = ""
    groups: tuple[str, ...] = ()
    priority: int = 0
    gpu_types: tuple[str, ...] = ()


class Omission(Struct):
    """How much was left out for one cause, and where to see the first case."""

    cause: str
    count: int
    first: str


class Omissions:
    def __init__(self) -> None:
        self._by_cause: dict[str, Omission] = {}

    def add(self, cause: str, place: str) -> None:
        self._by_cause.setdefault(cause, Omission(cause, 0, place)).count += 1

    def listed(self) -> list[Omission]:
        return sorted(self._by_cause.values(), key=lambda omission: -omission.count)


class RowError(ValueError):
    """A row is no job that can be run. Rows are counted by `cause`, so the offending `value` is kept apart."""

    def __init__(self, cause: str, value: str | None = None) -> None:
        self.cause, self.value = cause, value


@dataclass
class Trace:
    """`capacity` is the machine's size, where the trace gives it. `row_word` says what a job's `line` counts."""

    name: str
    jobs: list[Job] = field(default_factory=list)
    capacity: Amounts = field(default_factory=dict)
    left_out: Omissions = field(default_factory=Omissions)
    notes: list[str] = field(default_factory=list)
    row_word: str = "line"

    def note(self, text: str) -> None:
        if text not in self.notes:
            self.notes.append(text)

    def place(self, line: int) -> str:
        return f"{self.row_word} {line}"

    def leave_out(self, error: RowError, line: int) -> None:
        self.left_out.add(error.cause, self.place(line) + ("" if error.value is None else f": {error.value[:60]!r}"))
