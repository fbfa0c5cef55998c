"""The Standard Workload Format of the Parallel Workloads Archive: 18 numbers a job, and -1 for unknown."""

import re
from collections.abc import Iterable
from functools import lru_cache
from math import isnan

from fairlog.formats.traces.jobs import Job, RowError, Trace
from fairlog.formats.traces.values import LONGEST_S, limit_s, requests_of, run_time_ms

_FIELDS = 18
_HEADER = re.compile(r";\s*(MaxProcs|MaxNodes|UnixStartTime)\s*:\s*(\d{1,10})\b", re.ASCII)
_ROW = re.compile(rf"(-?[\d.]+\s+){{{_FIELDS - 1}}}-?[\d.]+", re.ASCII)
_PARTS_OF_A_JOB = (2, 3, 4)  # statuses of the rows that repeat a checkpointed job piece by piece


def is_swf(head: list[str]) -> bool:
    return any(_HEADER.match(text) or _ROW.fullmatch(text) for text in map(str.strip, head))


def read_swf(lines: Iterable[str], trace: Trace) -> None:
    header: dict[str, int] = {}
    for number, text in enumerate(map(str.strip, lines), 1):
        if text.startswith(";"):
            if match := _HEADER.match(text):
                header[match[1]] = int(match[2])
        elif text:
            try:
                trace.jobs.append(_job(text, number, header.get("UnixStartTime", 0)))
            except RowError as error:
                trace.leave_out(error, number)
    if processors := header.get("MaxProcs") or header.get("MaxNodes"):
        trace.capacity = {"cpu": processors * 1000}


def _job(text: str, line: int, origin_s: int) -> Job:
    cells = text.split()
    try:
        _, submit, wait, run, given, _, _, asked, limit, _, status, user, group, _, queue, _, _, _ = map(float, cells)
    except ValueError:
        raise RowError(f"it is not {_FIELDS} numbers", text) from None
    if isnan(sum(figures := (submit, wait, run, given, asked, limit))) or max(map(abs, figures)) > LONGEST_S:
        raise RowError(f"a time or a size is above {LONGEST_S:,}", text)
    if status in _PARTS_OF_A_JOB:
        raise RowError("it is a part of a job that has a row of its own")
    if submit < 0:
        raise RowError("its submit time is unknown")
    processors = max(0, round(asked if asked > 0 else given))
    return Job(
        name=cells[0],
        line=line,
        submit_ms=round((origin_s + submit) * 1000),
        run_ms=run_time_ms(None if run < 0 else round(run * 1000), None, None),
        requests=requests_of({"cpu": processors * 1000}),
        pods=processors,
        start_ms=None if wait < 0 else round((origin_s + submit + wait) * 1000),
        limit_s=limit_s(max(0, round(limit * 1000))),
        queue=_named("q", queue),
        user=_named("u", user),
        groups=(_named("g", group),) if group >= 0 else (),
    )


@lru_cache(maxsize=4096)
def _named(prefix: str, number: float) -> str:
    return f"{prefix}{number:.0f}" if number >= 0 else ""
