"""An archive in an S3-compatible store, which must honour If-Match and If-None-Match on writes."""

import io
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from datetime import timedelta
from typing import Any, BinaryIO

from obstore.exceptions import AlreadyExistsError, BaseError, NotFoundError, PreconditionError
from obstore.store import S3Store

from fairlog.archive.store import Stored, is_hidden
from fairlog.errors import UnavailableError
from fairlog.settings import ArchiveSettings

_ABSENT = (FileNotFoundError, NotFoundError)


class Bucket:
    def __init__(self, settings: ArchiveSettings) -> None:
        self._location = settings.location
        given = {name: getattr(settings, name) for name in ("endpoint", "region", "access_key_id", "secret_access_key")}
        config: Any = {name: value for name, value in given.items() if value}
        client: Any = {"allow_http": (settings.endpoint or "").startswith("http://"), "timeout": timedelta(minutes=2)}
        if settings.ca_file:
            client["root_certificate"] = settings.ca_file.read_bytes()
        with self._explained():
            self._store = S3Store.from_url(
                settings.location, config=config, client_options=client, retry_config={"max_retries": 3}
            )

    def read(self, path: str) -> Stored | None:
        with self._explained(), suppress(*_ABSENT):
            found = self._store.get(path)
            version = found.meta["e_tag"] or ""
            return Stored(bytes(found.bytes()), version)
        return None

    def open(self, path: str) -> BinaryIO | None:
        with self._explained(), suppress(*_ABSENT):
            return io.BufferedReader(_Ranges(self, path, self._store.head(path)["size"]))
        return None

    def read_range(self, path: str, start: int, end: int) -> bytes:
        with self._explained():
            return bytes(self._store.get_range(path, start=start, end=end))

    def write(self, path: str, data: bytes, replacing: Stored | None = None) -> bool:
        with self._explained(), suppress(AlreadyExistsError, PreconditionError):
            self._store.put(
                path, data, mode={"e_tag": replacing.version} if replacing else "create", use_multipart=False
            )
            return True
        return False

    def has_file(self, path: str) -> bool:
        return self.open(path) is not None

    def names(self, folder: str) -> list[str]:
        with self._explained():
            found = self._store.list_with_delimiter(folder)
        files = (name for each in found["objects"] if not is_hidden(name := each["path"].rpartition("/")[2]))
        return sorted([*files, *(path.rpartition("/")[2] for path in found["common_prefixes"])])

    @contextmanager
    def _explained(self) -> Iterator[None]:
        try:
            yield
        except (BaseError, OSError) as error:
            cause = " ".join(str(error).partition("Debug source")[0].split())[:400]
            raise UnavailableError(
                f"the archive in {self._location} cannot be used ({cause}); check the FAIRLOG_ARCHIVE settings"
            ) from None


class _Ranges(io.RawIOBase):
    def __init__(self, bucket: Bucket, path: str, size: int) -> None:
        self._bucket, self._path, self._size, self._at = bucket, path, size, 0

    def readable(self) -> bool:
        return True

    def seekable(self) -> bool:
        return True

    def seek(self, offset: int, whence: int = io.SEEK_SET) -> int:
        self._at = offset + (0, self._at, self._size)[whence]
        return self._at

    def readinto(self, buffer: Any) -> int:
        end = min(self._size, self._at + len(buffer))
        data = self._bucket.read_range(self._path, self._at, end) if end > self._at else b""
        buffer[: len(data)] = data
        self._at += len(data)
        return len(data)
