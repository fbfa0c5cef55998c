"""The folder in which `fairlog up` keeps its data, and its notes of what runs."""

from collections.abc import Iterable
from dataclasses import dataclass
from pathlib import Path
from typing import Self, TypeVar

import msgspec
from filelock import BaseFileLock, FileLock

from fairlog.errors import InputError
from fairlog.settings import home_folder
from fairlog.stack.started import Started

T = TypeVar("T")


class Addresses(msgspec.Struct, frozen=True):
    """What clients read from stack.json."""

    kafka: str
    redis: str
    archive: str | None = None


@dataclass(frozen=True)
class Home:
    """A note that is missing or damaged reads as empty: none of them holds anything that cannot be made again."""

    folder: Path

    @classmethod
    def from_environment(cls) -> Self:
        return cls(home_folder().absolute())

    @property
    def logs(self) -> Path:
        return self.folder / "logs"

    def create(self) -> None:
        try:
            self.folder.mkdir(mode=0o700, parents=True, exist_ok=True)
            self.logs.mkdir(exist_ok=True)
        except OSError as error:
            raise InputError(
                f"cannot keep data in {self.folder} ({error.strerror}); set FAIRLOG_HOME to a folder that you can write"
            ) from None

    def supervisor_lock(self) -> BaseFileLock:
        """Held for as long as the stack is looked after. The system frees it however its holder ends."""
        return FileLock(self.folder / "supervisor.lock")

    def command_lock(self) -> BaseFileLock:
        """Makes `up --detach` and `down` take turns."""
        return FileLock(self.folder / "command.lock")

    def addresses(self) -> Addresses | None:
        return self._read("stack.json", Addresses)

    def publish(self, addresses: Addresses) -> None:
        self._write("stack.json", addresses)

    def unpublish(self) -> None:
        (self.folder / "stack.json").unlink(missing_ok=True)

    def processes(self) -> list[Started]:
        """Those that still run, in the order in which they were started."""
        return [process for process in self._read("processes.json", list[Started]) or [] if process.running]

    def note_processes(self, processes: Iterable[Started]) -> None:
        self._write("processes.json", list(processes))

    def forget_processes(self) -> None:
        (self.folder / "processes.json").unlink(missing_ok=True)

    def ports(self) -> dict[str, int]:
        return self._read("ports.json", dict[str, int]) or {}

    def note_ports(self, ports: dict[str, int]) -> None:
        self._write("ports.json", ports)

    def _read(self, name: str, kind: type[T]) -> T | None:
        try:
            return msgspec.json.decode((self.folder / name).read_bytes(), type=kind)
        except (FileNotFoundError, ValueError):
            return None

    def _write(self, name: str, value: object) -> None:
        draft = self.folder / f"{name}.new"
        draft.write_bytes(msgspec.json.encode(value) + b"\n")
        draft.replace(self.folder / name)
