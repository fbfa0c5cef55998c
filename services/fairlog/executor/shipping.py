"""Passing on what commands write, a part with each heartbeat."""

import asyncio
import os
import time
from collections import deque
from contextlib import suppress
from dataclasses import dataclass
from pathlib import Path

from fairlog.client import Attempt
from fairlog.heartbeats.outputs import POD_BYTES
from fairlog.heartbeats.wire import Chunk, OutputSource

MOST_CLOSED_FILES = 10_000  # older ones are given up, as there may be no Redis to take them
_BEAT_BYTES = 512 << 10  # as Base64 it stays within nginx's default limit
_CHUNK_OVERHEAD_BYTES = 1024
_LOOK_EVERY_S = 0.5


@dataclass
class _File:
    source: OutputSource
    sent_bytes: int = 0
    is_closed: bool = False


class Shipper:
    """It contains the files that are still written."""

    def __init__(self) -> None:
        self._files: dict[Path, _File] = {}
        self._closed: deque[Path] = deque()
        self._under_way: dict[Path, Chunk] = {}
        self._has_failed = False

    def __contains__(self, path: object) -> bool:
        return isinstance(path, Path) and path in self._files and not self._files[path].is_closed

    def open(self, attempt: Attempt, path: Path, pod: int = 0, pod_count: int = 1) -> None:
        source = OutputSource(
            namespace=attempt.namespace,
            name=attempt.name,
            uid=attempt.uid,
            submitted=attempt.submitted,
            user=attempt.user,
            cluster_queue=attempt.cluster_queue,
            attempt=attempt.number,
            pod=pod,
            pod_count=pod_count,
            file=os.fsencode(path).decode(errors="replace"),
        )
        self._files[path] = _File(source)

    def close(self, path: Path) -> None:
        if file := self._files.get(path):
            file.is_closed = True
            self._closed.append(path)
        if len(self._closed) > MOST_CLOSED_FILES and (oldest := self._closed.popleft()) not in self:
            self._files.pop(oldest, None)
            self._under_way.pop(oldest, None)

    def chunks(self) -> tuple[Chunk, ...]:
        """None after a failure, in case it was their size that kept the heartbeat from arriving."""
        self._under_way, room = {}, 0 if self._has_failed else _BEAT_BYTES
        for path, file in sorted(self._files.items(), key=lambda item: not item[1].is_closed):
            if room > _CHUNK_OVERHEAD_BYTES and _has_news(path, file):
                chunk = self._under_way[path] = _read(path, file, room - _CHUNK_OVERHEAD_BYTES)
                room -= len(chunk.data) + _CHUNK_OVERHEAD_BYTES
        return tuple(self._under_way.values())

    def note_answer(self, *, is_stored: bool) -> None:
        self._has_failed = not is_stored
        for path, chunk in self._under_way.items() if is_stored else ():
            file = self._files.pop(path)
            file.sent_bytes = chunk.offset + len(chunk.data)
            if not (chunk.is_last and file.is_closed):
                self._files[path] = file  # at the end, so that files take turns

    async def wait(self, changed: asyncio.Event, seconds: float) -> None:
        """Until there is something to say, or the time is over."""
        end_s = time.monotonic() + seconds
        while (left_s := end_s - time.monotonic()) > 0:
            with suppress(TimeoutError):
                async with asyncio.timeout(min(left_s, _LOOK_EVERY_S)):
                    await changed.wait()
            if changed.is_set() or (not self._has_failed and any(_has_news(*item) for item in self._files.items())):
                return


def _size(path: Path) -> int:
    with suppress(OSError):
        return path.stat().st_size
    return 0


def _has_news(path: Path, file: _File) -> bool:
    return file.is_closed or _size(path) != file.sent_bytes


def _read(path: Path, file: _File, most_bytes: int) -> Chunk:
    """A file that has shrunk was emptied by its command. What Redis would not keep is left out."""
    size, data = _size(path), b""
    offset = max(file.sent_bytes if file.sent_bytes <= size else 0, size - POD_BYTES)
    with suppress(OSError), path.open("rb") as opened:
        data = os.pread(opened.fileno(), most_bytes, offset)
    is_last = file.is_closed and (offset + len(data) >= size or not data)
    return Chunk(source=file.source, offset=offset, data=data, is_last=is_last)
