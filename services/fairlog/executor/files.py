"""An executor's own folder, and the output files in it."""

import asyncio
import time
from collections.abc import Container, Iterator
from contextlib import ExitStack, contextmanager, suppress
from pathlib import Path
from typing import NoReturn

from filelock import FileLock, Timeout

from fairlog.errors import FairlogError, InputError

_LOCK_WAIT_S = 1
_LONGEST_PAUSE_S = 3600


@contextmanager
def own_folder(home: Path, below: Path, notes: str, if_taken: str) -> Iterator[Path]:
    """For this process alone, with a folder `notes` in it. The system frees the lock however its holder ends."""
    folder = home.absolute() / below
    with ExitStack() as stack:
        try:
            for private in (home, folder):
                private.mkdir(mode=0o700, parents=True, exist_ok=True)
            (folder / notes).mkdir(exist_ok=True)
            stack.enter_context(FileLock(folder / "lock", timeout=_LOCK_WAIT_S))
        except Timeout:
            raise FairlogError(if_taken) from None
        except OSError as error:
            raise InputError(
                f"cannot keep data in {folder} ({error.strerror}); set FAIRLOG_HOME to a folder that you can write"
            ) from None
        yield folder


def write_whole(path: Path, content: bytes) -> None:
    draft = path.with_suffix(".new")
    draft.write_bytes(content)
    draft.replace(path)


def append_remark(output: Path, remark: str) -> None:
    with suppress(OSError):
        output.parent.mkdir(parents=True, exist_ok=True)
        with output.open("ab") as file:
            file.write(b"fairlog: %s\n" % remark.encode("utf-8" if remark.isprintable() else "unicode_escape"))


async def remove_old_output(folder: Path, keep_s: int, in_use: Container[Path]) -> NoReturn:
    def find_old() -> list[Path]:
        old, before_s = [], time.time() - keep_s
        for path in folder.rglob("*"):
            with suppress(OSError):
                old += [path] * (path.stat().st_mtime < before_s)
        return old

    while True:
        for path in await asyncio.to_thread(find_old):
            with suppress(OSError):  # a folder that is not empty stays
                if path.is_dir() and path.stat().st_mtime < time.time() - keep_s:
                    path.rmdir()
                elif path not in in_use:
                    path.unlink()
            await asyncio.sleep(0)
        await asyncio.sleep(min(keep_s / 2, _LONGEST_PAUSE_S))
