"""The rows of Slurm's `sacct`."""

import re
from collections import Counter

from fairlog.formats.traces import values
from fairlog.formats.traces.jobs import Amounts, Job, RowError, Trace

# What Open XDMoD has sacct print, with no header.
XDMOD_COLUMNS = (
    "jobid,jobidraw,cluster,partition,qos,account,group,gid,user,uid,submit,eligible,start,end,elapsed,exitcode,state,"
    "nnodes,ncpus,reqcpus,reqmem,reqtres,alloctres,timelimit,nodelist,jobname"
)
EXPORT = (
    "sacct --parsable2 --format "
    "JobID,User,Account,Partition,State,Submit,Eligible,Start,Elapsed,Timelimit,NNodes,AllocTRES"
)
_CPUS = ("alloccpus", "ncpus", "reqcpus")
_WHOLE_NUMBERS = (*_CPUS, "nnodes", "elapsedraw", "timelimitraw")
_IN_THOUSANDS = re.compile(r"\d+\.\d{3}", re.ASCII)
_EARLIEST_MS = 10**11  # a smaller number is a spreadsheet's count of days
_NOT_ENDED = ("PENDING", "RUNNING", "SUSPENDED")
_SIZE = re.compile(r"(\d+(?:\.\d+)?)([KMGTP]?)([nc]?)\??", re.ASCII)
_GRES = re.compile(r"(?:PER_(?P<per>[A-Z]+):)?(?:gres[:/])?(?P<name>[^=]+?)(?:[:=](?P<count>[\d.]+[KMGT]?))?")
_MIG_PROFILE = re.compile(r"\dg\.\d+gb")
_GPU_AS_A_NUMBER = "7696487"  # some releases of Slurm print this in place of the name
_MEASURES = ("gpumem", "gpuutil")  # listed among the generic resources, but no job is given them
_NOT_SACCTS = {"gpu", "gpus", "ngpus", "numgpu", "numgpus", "gpunum", "memory", "mem", "runtime", "duration"}


def is_sacct(columns: list[str]) -> bool:
    has_size = not {*_CPUS, "alloctres", "reqtres", "allocgres", "reqgres"}.isdisjoint(columns)
    is_slurms = not {"jobid", "jobidraw", "elapsed", "elapsedraw"}.isdisjoint(columns)
    is_plain = not _NOT_SACCTS.isdisjoint(columns) and {"alloctres", "reqtres"}.isdisjoint(columns)
    return has_size and is_slurms and not is_plain


def missing_columns(columns: list[str]) -> str | None:
    if "submit" not in columns:
        return "Submit"
    return None if {"elapsed", "elapsedraw"} & {*columns} or {"start", "end"} <= {*columns} else "Elapsed"


class Records:
    """Reads each run of a job once. Exports of periods that follow each other both list a job that spans them."""

    def __init__(self, trace: Trace) -> None:
        self._trace = trace
        self._seen: dict[str, set[tuple[str, int, int | None, int]]] = {}  # by cluster

    def read(self, row: dict[str, str], line: int) -> Job:
        job = _job(row, line, self._trace)
        seen = self._seen.setdefault(row.get("cluster", ""), set())
        if (run := (job.name, job.submit_ms, job.start_ms, job.run_ms)) in seen:
            raise RowError("it repeats an earlier row's job", job.name)
        if not job.name.endswith("+"):  # one that is cut short may stand for a whole array
            seen.add(run)
        if len(self._seen) > 1:
            self._trace.note("The jobs of several clusters share one machine here. sacct --clusters exports one.")
        return job


def marks_of_a_job(row: dict[str, str]) -> list[str]:
    """They are empty in a step."""
    return [row[column] for column in ("user", "partition", "timelimit") if column in row]


def _job(row: dict[str, str], line: int, trace: Trace) -> Job:
    job_id, marks = row.get("jobid") or row.get("jobidraw", ""), marks_of_a_job(row)
    if "." in job_id or (not job_id and marks and not any(marks)):
        raise RowError("it is a step of a job, not a job")
    if not (job_id or marks):
        trace.note("Without JobID or User, the steps of a job count as jobs. sacct --allocations leaves them out.")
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
    for column in _WHOLE_NUMBERS:
        if _IN_THOUSANDS.fullmatch(row.get(column, "")):
            raise RowError(
                f"{column} is no number that sacct prints; export it again, past any spreadsheet", row[column]
            )
    nodes = max(1, _number(row, "nnodes", "allocnodes", "reqnodes"))
    groups = (values.label(column, row.get(column.lower(), "")) for column in ("Account", "Group"))
    gpus, gpu_types = _gpus(row, nodes, trace)
    return Job(
        name=values.label("JobID", job_id or f"line-{line}"),
        line=line,
        submit_ms=max(submit_ms, eligible_ms or 0),  # until then a hold or a dependency kept it, not the scheduler
        run_ms=values.run_time_ms(_elapsed_ms(row), start_ms, end_ms),
        requests=values.requests_of(_requests(row, nodes, trace) | {"gpu": gpus}),
        pods=nodes,
        start_ms=start_ms,
        limit_s=values.limit_s(_limit_ms(row)),
        queue=values.label("Partition", row.get("partition", "")),
        user=values.label("User", row.get("user", "")),
        groups=tuple(dict.fromkeys(filter(None, groups))),
        gpu_types=gpu_types,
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


def _requests(row: dict[str, str], nodes: int, trace: Trace) -> Amounts:
    """What it was given, where that is known, since whole cores or nodes may be more than it asked for."""
    amounts = _trackable("ReqTRES", row.get("reqtres", "")) | _trackable("AllocTRES", row.get("alloctres", ""))
    amounts["cpu"] = amounts.get("cpu") or 1000 * _number(row, *_CPUS)
    if not amounts["cpu"] and not row.keys().isdisjoint(_CPUS):  # Slurm gives every job a CPU
        trace.note("Some rows give no number of CPUs, so those jobs ask for none.")
    if "memory" not in amounts and (written := row.get("reqmem")):
        times = {"n": nodes, "c": amounts["cpu"] // 1000}.get(written[-1], 1)
        amounts["memory"] = times * _size_milli("ReqMem", written, "M")
    return amounts


def _trackable(column: str, text: str) -> Amounts:
    written = _pairs(text)
    return {
        resource: _size_milli(column, written[key], unit)
        for key, resource, unit in (("cpu", "cpu", ""), ("mem", "memory", "M"))
        if key in written
    }


def _pairs(text: str) -> dict[str, str]:
    return dict(item.partition("=")[::2] for item in text.split(","))


def _gpus(row: dict[str, str], nodes: int, trace: Trace) -> tuple[int, tuple[str, ...]]:
    """As many as it was given, of the types that it asked for. Without its request, of those that it was given."""
    given = _generic(row, "AllocTRES", 1, trace) or _generic(row, "AllocGRES", 1, trace)
    asked = _generic(row, "ReqTRES", 1, trace) or _generic(row, "ReqGRES", nodes, trace)
    types = () if "" in (asked or given) else sorted(asked or given)
    if len(types) > 1:
        trace.note("Some jobs had GPUs of several types at once. Here any one of those types serves the whole job.")
    if any(_MIG_PROFILE.search(name) for name in types):
        trace.note("Each MIG slice of a GPU counts as a whole gpu, of a type of its own.")
    return (given or asked).total(), tuple(values.label("a GPU's type", name) for name in types)


def _generic(row: dict[str, str], column: str, nodes: int, trace: Trace) -> Counter[str]:
    """The GPUs of each type, with "" for those of any. The column counts them for each of `nodes`."""
    counts: Counter[str] = Counter()
    text, is_trackable = row.get(column.lower(), ""), column.endswith("TRES")
    for item in re.sub(r"\([^()]*\)", "", text).split(","):
        if not item or values.is_unknown(item) or (is_trackable and not item.startswith("gres/")):
            continue
        if (match := _GRES.fullmatch(item)) is None:
            raise RowError(f"{column} is no list of resources as sacct writes it", text)
        name, _, gpu_type = match["name"].partition(":")
        if name in ("gpu", _GPU_AS_A_NUMBER):
            if match["per"] not in (None, "NODE", "JOB") and not row.get("allocgres"):
                raise RowError(f"{column} counts GPUs for each {match['per'].lower()}; export it with {EXPORT}", text)
            times = 1 if match["per"] == "JOB" else nodes
            counts[gpu_type] += times * _size_milli(column, match["count"] or "1", "")
        elif name not in _MEASURES:
            trace.note("Of Slurm's generic resources (GRES), only gpu is read, and some jobs have others.")
    if is_trackable and counts[""]:  # there it includes those of each type
        counts[""] = max(0, 2 * counts[""] - counts.total())
    return +counts


def _size_milli(column: str, text: str, default_unit: str) -> int:
    if values.is_unknown(text):
        return 0
    if (match := _SIZE.fullmatch(text)) is None:
        raise RowError(f"{column} is no amount as sacct writes it", text)
    unit = match[2] or default_unit
    return values.amount_milli(column, match[1], unit and f"{unit}i")
