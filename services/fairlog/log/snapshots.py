"""Snapshots of what a service has derived from a ledger partition. Losing them all loses only time.

A snapshot is its chunks and then a manifest, in a compacted topic and outside any transaction. Keys alternate between
two sets, so that compaction keeps the last whole snapshot even if the next one is torn.
"""

from contextlib import suppress
from hashlib import sha256
from typing import NamedTuple

import msgspec
import structlog

from fairlog.log.batches import Stored
from fairlog.log.connection import Kafka
from fairlog.log.deleting import delete_compacted_before
from fairlog.log.names import Role
from fairlog.log.reader import find_last, read_remaining
from fairlog.log.writer import PART_BYTES, open_writer

_MANIFEST_KEYS = (b"0/manifest", b"1/manifest")
_CHUNKS_PER_WRITE = 8
logger = structlog.get_logger()


class Snapshot(NamedTuple):
    offset: int  # where to go on in the ledger
    data: bytes


class _Manifest(msgspec.Struct, frozen=True):
    log: str
    version: str
    ledger_offset: int
    first_offset: int
    sha256: str
    slot: int


class SnapshotStore:
    """One partition's snapshots. Those of another `log_id` or `version` are passed over."""

    def __init__(self, kafka: Kafka, role: Role, partition: int, log_id: str, version: str) -> None:
        self._kafka = kafka
        self._topic = kafka.names.snapshots(role)
        self._partition = partition
        self._log_id = log_id
        self._version = version
        self._slot = 0

    async def save(self, snapshot: Snapshot) -> None:
        """`snapshot.offset` must be committed already."""
        data, digest = snapshot.data, sha256(snapshot.data).hexdigest()
        destination, headers = (self._topic, self._partition), [("sha256", digest.encode())]
        starts = range(0, len(data) or 1, PART_BYTES)
        offsets: list[range] = []
        async with open_writer(self._kafka.settings) as writer:
            for first in range(0, len(starts), _CHUNKS_PER_WRITE):
                chunks = [
                    (b"%d/%d" % (self._slot, start // PART_BYTES), data[start : start + PART_BYTES], headers)
                    for start in starts[first : first + _CHUNKS_PER_WRITE]
                ]
                offsets += (await writer.write({destination: chunks}))[destination]
            manifest = _Manifest(self._log_id, self._version, snapshot.offset, offsets[0].start, digest, self._slot)
            await writer.write({destination: [(_MANIFEST_KEYS[self._slot], msgspec.json.encode(manifest), ())]})
        self._slot ^= 1

    async def load(self) -> Snapshot | None:
        """The newest snapshot if it is whole, else the one before it, else None."""
        end = None
        for _ in _MANIFEST_KEYS:
            if not (found := await find_last(self._kafka, self._topic, self._partition, _last_manifest, end)):
                break
            manifest, end = found
            if (manifest.log, manifest.version) != (self._log_id, self._version):
                break
            ledger_ends = await self._kafka.end_offsets(self._kafka.names.ledger, [self._partition])
            if manifest.ledger_offset > ledger_ends[self._partition]:  # the brokers have lost entries
                break
            if (data := await self._read_chunks(manifest, end)) is not None:
                self._slot = 0 if manifest.slot else 1
                return Snapshot(manifest.ledger_offset, data)
            logger.warning("passing over a torn snapshot", partition=self._partition)
        return None

    async def delete_older(self, ledger_offset: int, *, is_in_use: bool) -> bool:
        """All that was saved before the ledger reached that offset. False while its service has yet to save anew."""
        end = (await self._kafka.end_offsets(self._topic, [self._partition]))[self._partition]
        found = await find_last(self._kafka, self._topic, self._partition, _last_manifest, end)
        if found and found[0].log == self._log_id and found[0].ledger_offset >= ledger_offset:
            end = found[0].first_offset
        elif is_in_use:
            return False
        await delete_compacted_before(self._kafka, self._topic, self._partition, end)
        return True

    async def _read_chunks(self, manifest: _Manifest, end: int) -> bytes | None:
        records = await read_remaining(self._kafka, self._topic, self._partition, manifest.first_offset, end)
        mark = ("sha256", manifest.sha256.encode())  # a former owner's chunks may lie in between
        data = b"".join(record.value or b"" for record in records if mark in record.headers)
        return data if sha256(data).hexdigest() == manifest.sha256 else None


def _last_manifest(records: list[Stored]) -> tuple[_Manifest, int] | None:
    for record in reversed(records):
        if record.key in _MANIFEST_KEYS:
            with suppress(ValueError):
                return msgspec.json.decode(record.value or b"", type=_Manifest), record.offset
    return None
