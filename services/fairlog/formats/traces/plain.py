"""The rows of a plain table of jobs."""

from fairlog.formats.traces import values
from fairlog.formats.traces.jobs import Job, RowError

# Names are compared in lower case, by their letters and digits.
_SPELLINGS = {
    "name": ("id", "job", "jobid", "jobname"),
    "submit": ("submitted", "submittime", "submits", "arrival", "arrivaltime", "creationtime"),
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
    "memorymib": (),
    "memorygib": (),
}
_COLUMNS = {spelling: column for column, others in _SPELLINGS.items() for spelling in (column, *others)}
_RESOURCES = {
    "cpu": ("cpu", ""),
    "cpumilli": ("cpu", "m"),
    "gpu": ("gpu", ""),
    "memory": ("memory", ""),
    "memorymib": ("memory", "Mi"),
    "memorygib": ("memory", "Gi"),
}


def column_of(title: str) -> str | None:
    return _COLUMNS.get(title)


def missing_columns(columns: list[str]) -> str | None:
    if "submit" not in columns:
        return "submit"
    if "runtime" not in columns and not {"start", "end"} <= {*columns}:
        return "runtime"
    return None if _RESOURCES.keys() & columns else "cpu, gpu or memory"


def read_row(row: dict[str, str], line: int) -> Job:
    submit_ms, start_ms, end_ms = (values.moment_ms(name, row.get(name, "")) for name in ("submit", "start", "end"))
    if submit_ms is None:
        raise RowError("its submit time is unknown")
    amounts = {
        resource: values.amount_milli(column, row[column], unit)
        for column, (resource, unit) in _RESOURCES.items()
        if row.get(column)
    }
    if row.get("gpumilli"):  # the part that it uses of each GPU
        amounts["gpu"] = amounts.get("gpu", 1000) * values.amount_milli("gpu_milli", row["gpumilli"], "m") // 1000
    name, queue, user, group = (values.label(key, row.get(key, "")) for key in ("name", "queue", "user", "group"))
    return Job(
        name=name or f"line-{line}",
        line=line,
        submit_ms=submit_ms,
        run_ms=values.run_time_ms(values.duration_ms("runtime", row.get("runtime", "")), start_ms, end_ms),
        requests=values.requests_of(amounts),
        pods=values.pod_count("pods", row.get("pods", "")),
        start_ms=start_ms,
        limit_s=values.limit_s(values.duration_ms("limit", row.get("limit", ""))),
        queue=queue,
        user=user,
        groups=(group,) if group else (),
        priority=values.whole("priority", row.get("priority") or "0"),
    )
