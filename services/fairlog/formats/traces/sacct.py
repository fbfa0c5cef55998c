"""The rows of Slurm's `sacct --parsable2`."""

import re

from fairlog.formats.traces import values
from fairlog.formats.traces.jobs import Amounts, Job, RowError

# What Open XDMoD has sacct print, with no header.
XDMOD_COLUMNS = (
    "jobid,jobidraw,cluster,partition,qos,account,group,gid,user,uid,submit,eligible,start,end,elapsed,exitcode,state,"
    "nnodes,ncpus,reqcpus,reqmem,reqtres,alloctres,timelimit,nodelist,jobname"
)
FREE_TEXT = ("submitline", "comment", "admincomment", "workdir", "constraints", "jobname")  # sacct escapes no `|` there
_CPUS = ("alloccpus", "ncpus", "reqcpus")
_EARLIEST_MS = 10**11  # a smaller number is a spreadsheet's count of days
_NOT_ENDED = ("PENDING", "RUNNING", "SUSPENDED")
_SIZE = re.compile(r"(\d+(?:\.\d+)?)([KMGTP]?)([nc]?)\??", re.ASCII)


def is_sacct(columns: list[str]) -> bool:
    has_size = any(name in columns for name in (*_CPUS, "alloctres", "reqtres"))
    return has_size and any(name in columns for name in ("jobid", "jobidraw", "elapsed", "elapsedraw"))


def missing_columns(columns: list[str]) -> str | None:
    if "submit" not in columns:
        return "Submit"
    return None if {"elapsed", "elapsedraw"} & {*columns} or {"start", "end"} <= {*columns} else "Elapsed"


def read_row(row: dict[str, str], line: int) -> Job:
    name = row.get("jobid") or row.get("jobidraw") or f"line-{line}"
    if "." in name:
        raise RowError("it is a step of a job, not a job")
    if row.get("state", "").upper().startswith(_NOT_ENDED):
        raise RowError("it had not ended")
    submit_ms, eligible_ms, start_ms, end_ms = (
        values.moment_ms(column, row.get(column.lower(), "")) for column in ("Submit", "Eligible", "Start", "End")
    )
    if submit_ms is None:
        raise RowError("its submit time is unknown")
    if submit_ms < _EARLIEST_MS:
        raise RowError("Submit is no time that sacct prints; export it again, past any spreadsheet", row["submit"])
    if "start" in row and start_ms is None:
        raise RowError("it never started")
    nodes = max(1, _number(row, "nnodes", "allocnodes", "reqnodes"))
    groups = (values.label(column, row.get(column.lower(), "")) for column in ("Account", "Group"))
    return Job(
        name=values.label("JobID", name),
        line=line,
        submit_ms=max(submit_ms, eligible_ms or 0),  # until then a hold or a dependency kept it, not the scheduler
        run_ms=values.run_time_ms(_elapsed_ms(row), start_ms, end_ms),
        requests=values.requests_of(_requests(row, nodes)),
        pods=nodes,
        start_ms=start_ms,
        limit_s=values.limit_s(_limit_ms(row)),
        queue=values.label("Partition", row.get("partition", "")),
        user=values.label("User", row.get("user", "")),
        groups=tuple(dict.fromkeys(filter(None, groups))),
    )


def _elapsed_ms(row: dict[str, str]) -> int | None:
    if "elapsedraw" in row:
        return values.duration_ms("ElapsedRaw", row["elapsedraw"])
    return values.duration_ms("Elapsed", row.get("elapsed", ""), is_slurm=True)


def _limit_ms(row: dict[str, str]) -> int | None:
    if "timelimitraw" in row:  # in minutes
        return min(values.LONGEST_S * 1000, 60 * (values.duration_ms("TimelimitRaw", row["timelimitraw"]) or 0))
    return values.duration_ms("Timelimit", row.get("timelimit", ""), is_slurm=True)


def _number(row: dict[str, str], *columns: str) -> int:
    """The first that is not zero. sacct writes 2048 as `2K`."""
    numbers = (_size_milli(column, row.get(column, ""), "") // 1000 for column in columns)
    return next(filter(None, numbers), 0)


def _requests(row: dict[str, str], nodes: int) -> Amounts:
    """What it was given, where that is known, since whole cores or nodes may be more than it asked for."""
    amounts = _trackable("ReqTRES", row.get("reqtres", "")) | _trackable("AllocTRES", row.get("alloctres", ""))
    amounts["cpu"] = amounts.get("cpu") or 1000 * _number(row, *_CPUS)
    if "memory" not in amounts and (written := row.get("reqmem")):
        times = {"n": nodes, "c": amounts["cpu"] // 1000}.get(written[-1], 1)
        amounts["memory"] = times * _size_milli("ReqMem", written, "M")
    return amounts


def _trackable(column: str, text: str) -> Amounts:
    written = dict(item.partition("=")[::2] for item in text.split(","))
    amounts = {
        resource: _size_milli(column, written[key], unit)
        for key, resource, unit in (("cpu", "cpu", ""), ("mem", "memory", "M"), ("gres/gpu", "gpu", ""))
        if key in written
    }
    typed = [_size_milli(column, count, "") for key, count in written.items() if key.startswith("gres/gpu:")]
    return {"gpu": sum(typed)} | amounts if typed else amounts


def _size_milli(column: str, text: str, default_unit: str) -> int:
    if values.is_unknown(text):
        return 0
    if (match := _SIZE.fullmatch(text)) is None:
        raise RowError(f"{column} is no amount as sacct writes it", text)
    unit = match[2] or default_unit
    return values.amount_milli(column, match[1], unit and f"{unit}i")
