"""Verifying a whole ledger, in files, in an archive or live."""

import re
from collections.abc import Iterable, Iterator
from pathlib import Path
from typing import TYPE_CHECKING

from fairlog.archive.files import archive_of, head_path
from fairlog.archive.statements import Attestation, read_public_key, read_statement
from fairlog.audit.auditor import Auditor
from fairlog.audit.files import file_lines
from fairlog.audit.findings import DECIDED_JUST_NOW, Difference, DifferenceError, FoundSignature, Verification
from fairlog.audit.source import Origin, check_pool_name, no_pool
from fairlog.audit.vouchers import Expected
from fairlog.errors import InputError
from fairlog.formats.files import explained
from fairlog_schemas.diagnosis import show

if TYPE_CHECKING:
    from fairlog.audit.archived.verifying import ArchiveCheck

_HASH = re.compile("[0-9a-f]{64}")


async def verify(
    origin: Origin,
    *,
    pool: str | None = None,
    heads: Iterable[str] = (),
    plain: bool = False,
    keys: Iterable[Path] = (),
    checkpoints: Iterable[Path] = (),
    processes: int = 1,
) -> Verification:
    """It stops at the first difference. Each of `heads` must be the hash of some entry.

    `checkpoints` hold signed heads that someone has kept. With `keys`, every signature must be by one of them.
    """
    check_pool_name(pool)
    auditor = Auditor(pool, map(_read_hash, heads), plain=plain, keys=map(read_public_key, keys))
    unchecked: list[str] = []
    try:
        for signed in (each for path in checkpoints for each in _signed_heads(path)):
            if pool in (None, signed.attestation.pool):
                auditor.expect(signed)
        archive = _archive_check(origin, auditor, unchecked, processes)
        if not origin.files:
            from fairlog.audit.live.log import verify_log

            await verify_log(origin, auditor, archive, unchecked)
        elif archive:
            _verify_archive_alone(archive, auditor, unchecked)
        else:
            _verify_files(origin, auditor, unchecked)
        auditor.finish()
    except DifferenceError as error:
        return _result(auditor, error.difference, unchecked)
    if not any(each.report.seq for each in auditor.pools.values()):
        if pool is not None:
            raise no_pool(pool)
        if origin.files:
            raise InputError("there is no entry to verify; export a ledger with `fairlog ledger > FILE`")
    if auditor.keys and not auditor.signatures:
        raise InputError("nothing here is signed, so --key proves nothing; verify an archive, or give --checkpoint")
    return _result(auditor, None, unchecked)


def _signed_heads(path: Path) -> Iterator[Expected]:
    """A file may hold many, one after the other."""
    with explained(str(path)):
        lines = [line.strip() + b"\n" for line in path.read_bytes().splitlines() if line.strip()]
    if not lines or len(lines) % 2 or b'"fairlog.head"' not in lines[0]:
        raise InputError(f"{path} holds no signed head; give a copy of a pool's head.json, or what an archiver posted")
    for number in range(0, len(lines), 2):
        place = f"{path}, line {number + 1}" if len(lines) > 2 else str(path)
        try:
            yield Expected(read_statement(lines[number] + lines[number + 1], Attestation), place)
        except ValueError as error:
            raise DifferenceError("signature", f"{place} was changed: {error}") from None


def _archive_check(origin: Origin, auditor: Auditor, unchecked: list[str], processes: int) -> "ArchiveCheck | None":
    archive = origin.archive if origin.files else archive_of(origin.live)
    if archive is None:
        return None
    from fairlog.audit.archived.verifying import ArchiveCheck

    return ArchiveCheck(archive, auditor, unchecked, processes, origin.advance)


def _verify_archive_alone(archive: "ArchiveCheck", auditor: Auditor, unchecked: list[str]) -> None:
    for pool in archive.pools():
        archive.check(pool)
        audited = auditor.of(pool)
        while not audited.vouchers.is_settled and archive.has_grown(pool):  # an erasure has overtaken us
            archive.check(pool)
        for seq, signed in list(audited.attested.expected.items()):
            if [each.place for each in signed] == [head_path(pool)]:
                del audited.attested.expected[seq]
                unchecked.append(f"pool {pool} is signed up to seq {seq}, beyond what has been archived so far")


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


def _result(auditor: Auditor, difference: Difference | None, unchecked: list[str]) -> Verification:
    signed = [each for _, audited in sorted(auditor.pools.items()) for each in audited.attested.found]
    pools = [each.report for _, each in sorted(auditor.pools.items()) if each.report.seq]
    return Verification(
        result="differs" if difference else "verified",
        difference=difference,
        pools=pools,
        heads=[found for found in auditor.heads.values() if found],
        sources=auditor.sources,
        archive=auditor.archive,
        signed_heads=[FoundSignature(head.pool, head.seq, head.time, place) for head, place in signed],
        signatures=auditor.signatures,
        unchecked=list(dict.fromkeys(unchecked)),
    )
