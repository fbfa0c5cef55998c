"""The executor's folder: each attempt's output, and the notes from which a restart knows what it left behind."""

import shutil
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from pathlib import Path
from typing import BinaryIO

import psutil

from fairlog.client.attempts import Attempt, attempt_id
from fairlog.executor.files import own_folder, write_whole
from fairlog.executor.sessions import members

MARK_VARIABLE = "FAIRLOG_ATTEMPT_ID"
_CLOCK_SLACK_S = 2  # the system knows when a process began to about a second


class Note:
    """A folder that is made before an attempt is claimed, and removed once the ledger has released it."""

    def __init__(self, folder: Path) -> None:
        self.id = folder.name
        self._folder = folder

    def exists(self) -> bool:
        return self._folder.is_dir()

    def make(self) -> None:
        self._folder.mkdir(exist_ok=True)

    def remove(self) -> None:
        shutil.rmtree(self._folder, ignore_errors=True)

    def open_leader_file(self, index: int) -> BinaryIO:
        """The new process writes its own id here before it runs the command, so none ever runs unnoted."""
        return (self._folder / f"{index}.pid").open("wb")

    def surviving_sessions(self) -> set[int]:
        files = self._folder.glob("*.pid")
        noted = {int(text): path.stat().st_mtime for path in files if (text := path.read_bytes()).isdigit()}
        return {
            session
            for session, noted_s in noted.items()
            if any(self._is_ours(process, session, noted_s) for process in members({session}))
        }

    def _is_ours(self, process: psutil.Process, session: int, noted_s: float) -> bool:
        """Process ids come round again, and a stranger must not be signalled."""
        try:
            if process.pid == session and process.create_time() <= noted_s + _CLOCK_SLACK_S:
                return True
            return process.environ().get(MARK_VARIABLE) == self.id
        except psutil.Error:
            return False

    def write_report(self, json: bytes) -> None:
        write_whole(self._folder / "report.json", json)

    def read_report(self) -> bytes:
        with suppress(FileNotFoundError):
            return (self._folder / "report.json").read_bytes()
        return b""


class Journal:
    def __init__(self, folder: Path) -> None:
        self.output_folder = folder / "output"
        self._notes = folder / "attempts"

    def note(self, attempt: Attempt) -> Note:
        return Note(self._notes / attempt_id(attempt))

    def notes(self) -> list[Note]:
        return [Note(folder) for folder in self._notes.iterdir()]

    def output_path(self, attempt: Attempt) -> Path:
        """No name of a namespace or a workload can hold a slash or begin with a dot."""
        return self.output_folder / attempt.namespace / attempt.name / f"{attempt.uid}.{attempt.number}.log"


@contextmanager
def open_journal(home: Path, executor: str, pool: str) -> Iterator[Journal]:
    taken = f"executor {executor} already runs here for pool {pool}; stop it, or give this one another --name"
    with own_folder(home, Path("executors", executor, pool), "attempts", taken) as folder:
        yield Journal(folder)
