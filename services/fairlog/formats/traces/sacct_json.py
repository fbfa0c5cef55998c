"""The output of `sacct --json`, turned into the rows that sacct would have printed."""

import re

import msgspec
from msgspec import Struct, field

from fairlog.errors import InputError
from fairlog.formats.traces import sacct
from fairlog.formats.traces.jobs import RowError, Trace

START = re.compile(r'(sacct: .*\n)*\s*\{\s*"(meta|jobs|errors|warnings)"')
_REMARK = re.compile(r"^sacct: .*", re.MULTILINE)


class _Optional(Struct):
    """How Slurm writes some numbers from 23.02 on."""

    set: bool = True
    infinite: bool = False
    number: int = 0


_Number = int | _Optional | None


class _Times(Struct):
    submission: _Number = None
    eligible: _Number = None
    start: _Number = None
    end: _Number = None
    elapsed: _Number = None
    limit: _Number = None


class _Resource(Struct):
    type: str
    count: int
    name: str | None = None


class _Resources(Struct):
    allocated: list[_Resource] = []
    requested: list[_Resource] = []


class _State(Struct):
    current: str | list[str] = ""


class _Job(Struct):
    job_id: int
    time: _Times
    cluster: str | None = None
    user: str | None = None
    account: str | None = None
    group: str | None = None
    partition: str | None = None
    allocation_nodes: _Number = None
    state: _State = field(default_factory=_State)
    tres: _Resources = field(default_factory=_Resources)


class _Output(Struct):
    jobs: list[_Job]


def read_sacct_json(text: str, trace: Trace) -> None:
    """Several outputs may follow each other."""
    try:
        outputs = msgspec.json.Decoder(_Output).decode_lines(_REMARK.sub("", text).encode(errors="replace"))
    except (ValueError, RecursionError) as error:
        raise InputError(f"{trace.name} is not what sacct --json prints ({error}); export it again") from None
    trace.row_word = "entry"
    records = sacct.Records(trace)
    for number, job in enumerate((job for output in outputs for job in output.jobs), 1):
        try:
            trace.jobs.append(records.read(_row(job), number))
        except RowError as error:
            trace.leave_out(error, number)


def _row(job: _Job) -> dict[str, str]:
    times, state = job.time, job.state.current
    return {
        "jobid": str(job.job_id),
        "cluster": job.cluster or "",
        "user": job.user or "",
        "account": job.account or "",
        "group": job.group or "",
        "partition": job.partition or "",
        "state": state if isinstance(state, str) else " ".join(state),
        "submit": _text(times.submission),
        "eligible": _text(times.eligible),
        "start": _text(times.start),
        "end": _text(times.end),
        "elapsedraw": _text(times.elapsed) or "0",
        "timelimitraw": _text(times.limit),
        "nnodes": _text(job.allocation_nodes),
        "reqtres": _listed(job.tres.requested),
        "alloctres": _listed(job.tres.allocated),
    }


def _text(number: _Number) -> str:
    """Empty for zero, and for the two largest 32-bit numbers, by which Slurm means none and unlimited."""
    if isinstance(number, _Optional):
        number = number.number if number.set and not number.infinite else None
    return str(number) if number and number < 2**32 - 2 else ""


def _listed(resources: list[_Resource]) -> str:
    return ",".join(f"{each.type}{f'/{each.name}' if each.name else ''}={each.count}" for each in resources)
