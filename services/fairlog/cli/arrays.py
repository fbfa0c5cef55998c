"""Arrays: workloads that differ only in an index, and are known by a tag."""

import re

from fairlog.errors import InputError

ARRAY_TAG = "fairlog.io/array"  # its value is the array's name
INDEX_VARIABLE = "FAIRLOG_ARRAY_INDEX"
MOST_MEMBERS = 10_000
_RANGE = re.compile(r"([0-9]{1,9})(?:-([0-9]{1,9})(?::([1-9][0-9]{0,8}))?)?")


def read_indexes(text: str) -> list[int]:
    """As Slurm writes them: `1-500`, `3,7` or `0-100:10`."""
    ranges = []
    for part in text.replace(" ", "").split(","):
        match = _RANGE.fullmatch(part)
        if not match or int(match[2] or match[1]) < int(match[1]):
            cure = "limit how many run with `max_workloads`" if "%" in part else "write it like 1-500, 3,7 or 0-100:10"
            raise InputError(f"--array {part!a} is no index or rising range; {cure}")
        ranges.append(range(int(match[1]), int(match[2] or match[1]) + 1, int(match[3] or 1)))
    if sum(map(len, ranges)) > MOST_MEMBERS:
        raise InputError(f"an array has up to {MOST_MEMBERS:,} workloads; submit several")
    return sorted({index for each in ranges for index in each})


def member_name(array: str, index: int | str) -> str:
    return f"{array}-{index}"
