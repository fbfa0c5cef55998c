"""Where an archive lies. Every write is whole or absent, and conditional, so writers need not take turns."""

import os
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from hashlib import sha256
from pathlib import Path
from typing import BinaryIO, NamedTuple, Protocol

from fairlog.errors import UnavailableError
from fairlog.settings import ArchiveSettings

_LOCK_PATIENCE_S = 20


class Stored(NamedTuple):
    data: bytes
    version: str


class Store(Protocol):
    """Paths have slashes, and are below the archive's root. A failure is an UnavailableError."""

    def read(self, path: str) -> Stored | None: ...

    def open(self, path: str) -> BinaryIO | None:
        """For reading parts of a file that is never replaced."""

    def write(self, path: str, data: bytes, replacing: Stored | None = None) -> bool:
        """False, with nothing written, unless the file is still absent or still `replacing`."""

    def has_file(self, path: str) -> bool: ...

    def names(self, folder: str) -> list[str]:
        """Of the files and folders directly in it, in order."""


def is_hidden(name: str) -> bool:
    """Of a file, like a lock or a draft. A table or a folder never is, as some query engines would read it."""
    return name.startswith(".") and not name.endswith(".parquet")


def open_store(settings: ArchiveSettings) -> Store:
    if not settings.location.startswith("s3://"):
        return Folder(Path(settings.location))
    from fairlog.archive.bucket import Bucket

    return Bucket(settings)


class Folder:
    """Each subfolder has one draft, under its lock, so what a killed writer leaves is gone with the next write."""

    def __init__(self, root: Path) -> None:
        self._root = root

    def read(self, path: str) -> Stored | None:
        with self._explained(), suppress(FileNotFoundError):
            return Stored(data := (self._root / path).read_bytes(), sha256(data).hexdigest())
        return None

    def open(self, path: str) -> BinaryIO | None:
        with self._explained(), suppress(FileNotFoundError):
            return (self._root / path).open("rb")
        return None

    def write(self, path: str, data: bytes, replacing: Stored | None = None) -> bool:
        from filelock import FileLock  # which readers do without

        file = self._root / path
        with self._explained():
            _make_folder(file.parent)
            with FileLock(file.with_name(".lock"), timeout=_LOCK_PATIENCE_S):
                if self.read(path) != replacing:
                    return False
                with (draft := file.with_name(".draft")).open("wb") as stream:
                    stream.write(data)
                _sync(draft)
                draft.replace(file)
                _sync(file.parent)
        return True

    def has_file(self, path: str) -> bool:
        with self._explained():
            return (self._root / path).is_file()

    def names(self, folder: str) -> list[str]:
        with self._explained(), suppress(FileNotFoundError, NotADirectoryError):
            found = (self._root / folder).iterdir()
            return sorted(each.name for each in found if not is_hidden(each.name) or each.is_dir())
        return []

    @contextmanager
    def _explained(self) -> Iterator[None]:
        try:
            yield
        except OSError as error:
            raise UnavailableError(f"the archive in {self._root} cannot be used ({error}); check that folder") from None


def _make_folder(folder: Path) -> None:
    if not folder.is_dir():
        _make_folder(folder.parent)
        folder.mkdir(exist_ok=True)
        _sync(folder.parent)


def _sync(path: Path) -> None:
    """A trim may follow, so a power cut must not undo a write."""
    descriptor = os.open(path, os.O_RDONLY)
    try:
        os.fsync(descriptor)
    finally:
        os.close(descriptor)
