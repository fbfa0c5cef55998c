"""The rows of a plain table of jobs."""

import re

from fairlog.errors import InputError
from fairlog.formats.traces import values
from fairlog.formats.traces.jobs import Job, RowError, Trace

# Names are compared in lower case, by their letters and digits.
_SPELLINGS: dict[str, tuple[str, ...]] = {
    "name": ("id", "job", "jobid", "jobname"),
    "submit": ("submitted", "submittime", "submittedtime", "submits", "arrival", "arrivaltime", "creationtime"),
    "runtime": ("runtimes", "duration", "durations", "elapsed"),
    "start": ("started", "starttime", "scheduledtime"),
    "end": ("ended", "endtime", "deletiontime"),
    "limit": ("limits", "timelimit", "maxruntimes"),
    "queue": ("partition",),
    "user": (),
    "group": ("team", "account"),
    "priority": (),
    "pods": ("nodes",),
    "cpu": ("cpus", "cores"),
    "gpu": ("gpus", "numgpu"),
    "memory": ("mem",),
    "cpumilli": (),
    "gpumilli": (),
    "gputype": ("gpuspec", "gpumodel"),
    "memorymib": (),
    "memorygib": (),
}
# These count only in a table that has none of the above for the column.
_RARER_SPELLINGS: dict[str, tuple[str, ...]] = {
    "user": ("username", "userid"),
    "group": ("vc", "project"),
    "pods": ("nodenum", "numnodes", "nnodes"),
    "cpu": ("cpunum", "numcpu", "numcpus", "ncpus", "alloccpus"),
    "gpu": ("gpunum", "numgpus", "ngpus"),
}
_OWN_NAMES: dict[str, tuple[str, ...]] = {column: (column,) for column in _SPELLINGS}
_COLUMNS = {
    spelling: (rank, column)
    for rank, spellings in enumerate((_OWN_NAMES, _SPELLINGS, _RARER_SPELLINGS))
    for column, listed in spellings.items()
    for spelling in listed
}
_RESOURCES = {
    "cpu": ("cpu", ""),
    "cpumilli": ("cpu", "m"),
    "gpu": ("gpu", ""),
    "memory": ("memory", ""),
    "memorymib": ("memory", "Mi"),
    "memorygib": ("memory", "Gi"),
}
_NUMBERS = {*_RESOURCES, "gpumilli", "submit", "start", "end", "runtime", "limit", "pods", "priority"}
_IN_THOUSANDS = re.compile(r"0|[1-9]\d{0,2}(\.\d{3})*", re.ASCII)
_LEAST_LIKELY_MEMORY = 2**20 * 1000


def column_of(key: str) -> str | None:
    return _COLUMNS[key][1] if key in _COLUMNS else None


def columns_of(titles: list[str], keys: list[str], first_rows: list[list[str]], trace: Trace) -> list[str]:
    """What each title stands for, or "" if it is not read."""
    places: dict[str, int] = {}
    for (rank, column), index in sorted((_COLUMNS[key], index) for index, key in enumerate(keys) if key in _COLUMNS):
        first = places.setdefault(column, index)
        if first != index and _COLUMNS[keys[first]][0] == rank and column != "name":
            both = f"{titles[first]!r} and {titles[index]!r}"
            raise InputError(f"{trace.name}: the columns {both} each give the {column}; rename or remove one")
    if "gpunum" in keys and "queue" in keys:  # in the Helios and Acme traces it is the seconds that a job waited
        cells = [row[places["queue"]] for row in first_rows if places["queue"] < len(row)]
        if all(values.is_seconds(cell.removeprefix("-")) or values.is_unknown(cell) for cell in cells):
            del places["queue"]
    read = {index: column for column, index in places.items()}
    if unread := [title.strip() for index, title in enumerate(titles) if title.strip() and index not in read]:
        trace.note(f"These columns are not read: {', '.join(unread)}.")
    return [read.get(index, "") for index in range(len(titles))]


class Thousands:
    """Watches for columns in which every point could mark thousands."""

    def __init__(self, columns: list[str]) -> None:
        self._first_dotted = {index: "" for index, column in enumerate(columns) if column in _NUMBERS}

    def see(self, cells: list[str]) -> None:
        for index in [index for index in self._first_dotted if index < len(cells)]:
            if _IN_THOUSANDS.fullmatch(cell := cells[index]):
                self._first_dotted[index] = self._first_dotted[index] or cell * ("." in cell)
            elif values.is_seconds(cell):
                del self._first_dotted[index]

    def notes(self, titles: list[str]) -> list[str]:
        dotted = ((titles[index], cell) for index, cell in self._first_dotted.items() if cell)
        return [
            f"In {title}, {cell} has a decimal point. If it marks thousands, save it without." for title, cell in dotted
        ]


def missing_columns(columns: list[str]) -> str | None:
    if "submit" not in columns:
        return "submit"
    if "runtime" not in columns and not {"start", "end"} <= {*columns}:
        return "runtime"
    return None if _RESOURCES.keys() & columns else "cpu, gpu or memory"


def read_row(row: dict[str, str], line: int, trace: Trace) -> Job:
    row = {column: values.without_exponent(cell) if column in _NUMBERS else cell for column, cell in row.items()}
    submit_ms, start_ms, end_ms = (values.moment_ms(name, row.get(name, "")) for name in ("submit", "start", "end"))
    if submit_ms is None:
        raise RowError("its submit time is unknown")
    amounts = {
        resource: values.amount_milli(column, row[column], unit)
        for column, (resource, unit) in _RESOURCES.items()
        if row.get(column)
    }
    if any(row.get(column) and values.is_unknown(row[column]) for column in _RESOURCES):
        trace.note("Where an amount is marked as unknown, the job asks for none.")
    if 0 < amounts.get("memory", 0) < _LEAST_LIKELY_MEMORY:
        trace.note("Memory with no unit is in bytes. If it is not, title the column memory_mib or memory_gib.")
    if row.get("gpumilli"):  # the part that it uses of each GPU
        amounts["gpu"] = amounts.get("gpu", 1000) * values.amount_milli("gpu_milli", row["gpumilli"], "m") // 1000
    name, queue, user, group = (values.label(key, row.get(key, "")) for key in ("name", "queue", "user", "group"))
    run_ms = values.duration_ms("runtime", row.get("runtime", ""))
    spans_its_whole_stay = end_ms is not None and run_ms == end_ms - submit_ms
    if spans_its_whole_stay and "start" in row and start_ms is None:
        raise RowError("it never started")
    if spans_its_whole_stay and start_ms is not None and start_ms > submit_ms:
        trace.note("Some run times include the job's wait, so the time from its start to its end is taken.")
        run_ms = None
    gpu_types = {values.label("gpu_type", each.strip()) for each in row.get("gputype", "").split("|")}
    return Job(
        name=name or f"line-{line}",
        line=line,
        submit_ms=submit_ms,
        run_ms=values.run_time_ms(run_ms, start_ms, end_ms),
        requests=values.requests_of(amounts),
        pods=values.pod_count("pods", row.get("pods", "")),
        start_ms=start_ms,
        limit_s=values.limit_s(values.duration_ms("limit", row.get("limit", ""))),
        queue=queue,
        user=user,
        groups=(group,) if group else (),
        priority=values.whole("priority", row.get("priority") or "0"),
        gpu_types=tuple(sorted(each for each in gpu_types if amounts.get("gpu") and not values.is_unknown(each))),
    )
