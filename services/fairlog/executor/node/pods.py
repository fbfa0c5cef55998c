"""Starting keepers, and talking to them. Each pod has a named pipe, by which a new executor finds its keeper again."""

import asyncio
import os
import socket
import subprocess
import sys
from contextlib import closing, suppress
from pathlib import Path

import msgspec
import psutil

from fairlog.executor import sessions
from fairlog.executor.launching import inherited_environment
from fairlog.executor.node import keeper
from fairlog.executor.node.cgroups import kill_all_in
from fairlog.executor.node.keeper import MESSAGE, Outcome, Spec

MARK_VARIABLE = "FAIRLOG_POD_ID"
_KILL_AGAIN_S = 0.05


class Nursery:
    """The process from which keepers are forked. It ends with the executor, and they do not."""

    def __init__(self) -> None:
        self._start()

    def ask_for_keeper(self, pod: Path, control: int) -> None:
        if self._process.poll() is not None:
            self.close()
            self._start()
        socket.send_fds(self._requests, [bytes(pod)], [control])

    def close(self) -> None:
        self._requests.close()
        self._process.wait()

    def _start(self) -> None:
        self._requests, theirs = socket.socketpair(socket.AF_UNIX, socket.SOCK_SEQPACKET)
        with closing(theirs):
            self._process = subprocess.Popen(
                [sys.executable, "-P", "-m", keeper.__name__],
                stdin=theirs.fileno(),
                stdout=subprocess.DEVNULL,
                stderr=subprocess.DEVNULL,
                env=inherited_environment(),
                start_new_session=True,
            )


class Pod:
    """Its files are `path` with a suffix each. Its processes have `mark` in MARK_VARIABLE."""

    def __init__(self, path: Path, mark: str) -> None:
        self.mark = mark
        self._path = path
        self._pipe = path.with_suffix(".pipe")
        self._control: int | None = None
        self._knows_session = False  # once a session has ended unwatched, its id may become a stranger's

    @property
    def was_launched(self) -> bool:
        return self._pipe.exists()

    def launch(self, nursery: Nursery, spec: Spec, lease: tuple[float, float]) -> None:
        """The pipe has a reader from the first moment on: this process, then the request, and then the keeper."""
        os.mkfifo(self._pipe, 0o600)
        self._path.with_suffix(".spec").write_bytes(msgspec.msgpack.encode(spec))
        reader = os.open(self._pipe, os.O_RDWR | os.O_NONBLOCK)
        try:
            self._control = os.open(self._pipe, os.O_WRONLY | os.O_NONBLOCK)
            self.renew(lease)
            nursery.ask_for_keeper(self._path, reader)
        finally:
            os.close(reader)

    def find_again(self) -> None:
        with suppress(OSError):  # it has no reader, so the keeper has ended
            self._control = os.open(self._pipe, os.O_WRONLY | os.O_NONBLOCK)

    def renew(self, lease: tuple[float, float]) -> None:
        self._tell(MESSAGE.pack(True, *lease))

    def stop(self, kill_at_s: float) -> None:
        self._tell(MESSAGE.pack(False, 0, kill_at_s))

    async def outcome(self) -> Outcome | None:
        """Once nothing is left of it. None if its keeper was killed, or the machine was restarted."""
        if (control := self._control) is not None:
            loop, gone = asyncio.get_running_loop(), asyncio.Event()
            loop.add_reader(control, gone.set)  # the end that writes is readable when it has an error
            try:
                await gone.wait()
            finally:
                loop.remove_reader(control)
                self._control = None
                os.close(control)
            self._knows_session = True
        with suppress(OSError, ValueError):
            return msgspec.json.decode(self._path.with_suffix(".outcome").read_bytes(), type=Outcome)
        while await asyncio.to_thread(self._kill_orphans):  # noqa: ASYNC110 - they are no children of this process
            await asyncio.sleep(_KILL_AGAIN_S)
        return None

    def _tell(self, message: bytes) -> None:
        if self._control is not None:
            with suppress(BrokenPipeError, BlockingIOError):
                os.write(self._control, message)

    def _kill_orphans(self) -> bool:
        """Whether any was found: in its cgroup, in its command's session, or with its mark."""
        orphans = [process for process in psutil.process_iter() if self._has_mark(process)]
        with suppress(OSError, ValueError):
            members = sessions.members({int(self._path.with_suffix(".session").read_text())})
            self._knows_session |= any(map(self._has_mark, members))
            orphans += members if self._knows_session else []
        found = False
        for process in orphans:
            with suppress(psutil.Error):
                process.kill()
                found = True
        with suppress(OSError, ValueError):
            if cgroup := msgspec.msgpack.decode(self._path.with_suffix(".spec").read_bytes(), type=Spec).cgroup:
                found |= kill_all_in(Path(os.fsdecode(cgroup)))
        return found

    def _has_mark(self, process: psutil.Process) -> bool:
        with suppress(psutil.Error):
            return process.environ().get(MARK_VARIABLE) == self.mark
        return False
