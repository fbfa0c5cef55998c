"""Verifying a whole ledger, in a file or live."""

import re
from collections.abc import Iterable

from fairlog.audit.auditor import Auditor
from fairlog.audit.files import file_lines
from fairlog.audit.findings import DECIDED_JUST_NOW, Difference, DifferenceError, SourceCounts, Verification
from fairlog.audit.source import Origin, check_pool_name, no_pool
from fairlog.errors import InputError
from fairlog_schemas.diagnosis import show

_HASH = re.compile("[0-9a-f]{64}")


async def verify(
    origin: Origin, *, pool: str | None = None, heads: Iterable[str] = (), plain: bool = False
) -> Verification:
    """It stops at the first difference. Each of `heads` must be the hash of some entry."""
    check_pool_name(pool)
    auditor = Auditor(pool, map(_read_hash, heads), plain=plain)
    sources = None if origin.files else SourceCounts()
    unchecked: list[str] = []
    try:
        if sources is None:
            _verify_files(origin, auditor, unchecked)
        else:
            from fairlog.audit.live.log import verify_log

            await verify_log(origin, auditor, sources, unchecked)
        auditor.check_heads()
    except DifferenceError as error:
        return _result(auditor, error.difference, sources, unchecked)
    if not auditor.pools and pool is not None:
        raise no_pool(pool)
    if not auditor.pools and origin.files:
        raise InputError("there is no entry to verify; export a ledger with `fairlog ledger > FILE`")
    return _result(auditor, None, sources, unchecked)


def _read_hash(text: str) -> str:
    if not _HASH.fullmatch(head := text.strip().lower()):
        raise InputError(f"{show(ascii(text)[1:-1])} is no hash; give all 64 hex digits, as `fairlog verify` prints")
    return head


def _verify_files(origin: Origin, auditor: Auditor, unchecked: list[str]) -> None:
    for line, file, number in file_lines(origin.files, pool=auditor.only, warn=origin.warn):
        if number is None and not unchecked:
            unchecked.append(DECIDED_JUST_NOW)
        try:
            if entry := auditor.read(line):
                auditor.check(entry, line)
        except DifferenceError as error:
            if number is not None:
                error.locate(f"{file}, line {number}")
            raise
        origin.advance(1)


def _result(
    auditor: Auditor, difference: Difference | None, sources: SourceCounts | None, unchecked: list[str]
) -> Verification:
    pools = [each.report for _, each in sorted(auditor.pools.items()) if each.report.seq]
    return Verification(
        result="differs" if difference else "verified",
        difference=difference,
        pools=pools,
        heads=[found for found in auditor.heads.values() if found],
        sources=sources,
        unchecked=list(dict.fromkeys(unchecked)),
    )
