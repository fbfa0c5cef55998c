"""A pod's keeper: the parent of its command, which outlives the executor.

It notes how the command ended, and stops all that the command has started when it is told to, or when its lease is not
renewed in time. Run as a program, this module forks a keeper for each request, as that is far quicker than starting
Python. So it imports little.
"""

import ctypes
import errno
import math
import os
import select
import signal
import socket
import struct
import time
from contextlib import suppress
from pathlib import Path
from typing import Literal, NoReturn

import msgspec
import psutil
from msgspec import Struct

MESSAGE = struct.Struct("?dd")  # whether it is a lease or an order to stop, and the times for SIGTERM and SIGKILL
LEFTOVERS_GRACE_S = 5.0
Cause = Literal["exited", "stopped", "lapsed", "unusable", "shortage"]
_SHORTAGES = (errno.EAGAIN, errno.ENOMEM, errno.EMFILE, errno.ENFILE)
_PR_SET_PDEATHSIG, _PR_SET_CHILD_SUBREAPER = 1, 36
_KILL_AGAIN_S = 0.05
_LONGEST_SLEEP_S = 1  # a timeout stands still while the machine is suspended, and the lease does not
_LIBC = ctypes.CDLL(None)


class Account(Struct, frozen=True):
    uid: int
    gid: int
    groups: tuple[int, ...]


class Spec(Struct, frozen=True, kw_only=True):
    """Paths and variables are bytes, as they need not be UTF-8."""

    command: tuple[str, ...]
    directory: str | None
    env: list[tuple[bytes, bytes]]
    output: bytes
    account: Account | None
    cgroup: bytes | None


class Outcome(Struct, frozen=True):
    """A negative `status` is a signal."""

    cause: Cause
    status: int = 0


def now_s() -> float:
    """The same in all processes of one boot. It counts the time for which the machine was suspended."""
    return time.clock_gettime(time.CLOCK_BOOTTIME)


class _Keeper:
    def __init__(self, control: int) -> None:
        self._control = control
        self._lapse_s = self._lease_kill_s = 0.0
        self._kill_s = math.inf
        self._is_told_to_stop = False
        self._has_lapsed = False
        self._outcome: Outcome | None = None

    def keep(self, spec: Spec, session_file: Path) -> Outcome:
        """Return when nothing is left of the command."""
        _LIBC.prctl(_PR_SET_CHILD_SUBREAPER, 1, 0, 0, 0)  # even what calls setsid stays below this process
        signals, wakeup = os.pipe2(os.O_NONBLOCK | os.O_CLOEXEC)
        signal.set_wakeup_fd(wakeup, warn_on_full_buffer=False)
        signal.signal(signal.SIGCHLD, lambda *_: None)
        signal.signal(signal.SIGTERM, lambda *_: self._lapse())
        self._listen()
        if early := self._cause_to_stop():
            return early
        failures, failure = os.pipe2(os.O_NONBLOCK | os.O_CLOEXEC)
        if not (leader := os.fork()):
            _become(spec, session_file, failure)
        os.close(failure)
        has_terminated = False
        while self._reap(leader, failures):
            self._outcome = self._outcome or self._cause_to_stop()
            due_s = min(self._kill_s, self._lease_kill_s if self._has_lapsed else self._lapse_s)
            if self._outcome and not has_terminated:
                has_terminated = True
                _signal_all(signal.SIGTERM, signal.SIGCONT)  # one that is stopped would not hear of it
            if self._outcome and now_s() >= min(self._kill_s, self._lease_kill_s):
                _signal_all(signal.SIGKILL)
            select.select([self._control, signals], [], [], min(max(due_s - now_s(), _KILL_AGAIN_S), _LONGEST_SLEEP_S))
            _drain(signals)
            self._listen()
        return self._outcome or Outcome("lapsed")

    def _listen(self) -> None:
        for is_lease, term_s, kill_s in MESSAGE.iter_unpack(_drain(self._control)):
            if not is_lease:
                self._is_told_to_stop, self._kill_s = True, min(self._kill_s, kill_s)
            elif not self._has_lapsed:
                self._lapse_s, self._lease_kill_s = term_s, kill_s
        self._has_lapsed |= now_s() >= self._lapse_s

    def _lapse(self) -> None:
        """As when the machine shuts down: whatever ends the command then is not its own fault."""
        self._has_lapsed, self._kill_s = True, min(self._kill_s, now_s() + LEFTOVERS_GRACE_S)
        self._outcome = self._outcome or Outcome("lapsed")

    def _cause_to_stop(self) -> Outcome | None:
        return Outcome("stopped") if self._is_told_to_stop else Outcome("lapsed") if self._has_lapsed else None

    def _reap(self, leader: int, failures: int) -> bool:
        """Whether any process is left."""
        with suppress(ChildProcessError):
            while (ended := os.waitpid(-1, os.WNOHANG))[0]:
                if ended[0] == leader and self._outcome is None:
                    causes: dict[bytes, Cause] = {b"": "exited", b"u": "unusable", b"s": "shortage"}
                    self._outcome = Outcome(causes[_drain(failures)], os.waitstatus_to_exitcode(ended[1]))
                    self._kill_s = min(self._kill_s, now_s() + LEFTOVERS_GRACE_S)
            return True
        return False


def _become(spec: Spec, session_file: Path, failure: int) -> NoReturn:
    """The folder is entered and the program is found with the user's rights, not with the executor's."""
    problem = None
    try:
        signal.set_wakeup_fd(-1)
        for number in (signal.SIGTERM, signal.SIGINT, signal.SIGHUP, signal.SIGQUIT, signal.SIGPIPE, signal.SIGXFSZ):
            signal.signal(number, signal.SIG_DFL)
        os.setsid()
        session_file.write_text(str(os.getpid()))
        output = os.open(spec.output, os.O_WRONLY | os.O_APPEND | os.O_CREAT, 0o600)
        os.dup2(output, 1)
        os.dup2(output, 2)
        if spec.cgroup:
            Path(os.fsdecode(spec.cgroup), "cgroup.procs").write_text("0")
        if account := spec.account:
            os.fchown(output, account.uid, account.gid)  # or it could not open /dev/stdout
            os.setgroups(account.groups)
            os.setgid(account.gid)
            os.setuid(account.uid)
        _LIBC.prctl(_PR_SET_PDEATHSIG, signal.SIGKILL, 0, 0, 0)  # after setuid, which clears it
        problem = f"cannot enter {spec.directory!r} ({{}}); submit from a folder that"
        os.chdir(spec.directory or ".")
        problem = f"cannot run {spec.command[0]!r} ({{}}); name a program, with each argument apart, that"
        os.execvpe(spec.command[0], spec.command, dict(spec.env))
    except OSError as error:
        is_shortage = problem is None or error.errno in _SHORTAGES
        os.write(failure, b"s" if is_shortage else b"u")
        said = (
            str(error) if is_shortage else f"{str(error.strerror).join(str(problem).rsplit('{}', 1))} this machine has"
        )
        os.write(2, f"fairlog: {said}\n".encode(errors="backslashreplace"))
    finally:
        os._exit(127)


def _signal_all(*numbers: int) -> None:
    for process in psutil.Process().children(recursive=True):
        with suppress(psutil.Error):
            for number in numbers:
                process.send_signal(number)


def _drain(pipe: int) -> bytes:
    data = b""
    with suppress(BlockingIOError):
        while more := os.read(pipe, MESSAGE.size * 1024):
            data += more
    return data


def _keep(pod: Path, control: int) -> NoReturn:
    """The executor knows that this process has ended when nobody reads `control` any more."""
    try:
        os.setsid()
        os.set_inheritable(control, False)
        spec = msgspec.msgpack.decode(pod.with_suffix(".spec").read_bytes(), type=Spec)
        outcome = _Keeper(control).keep(spec, pod.with_suffix(".session"))
        pod.with_suffix(".outcome").write_bytes(msgspec.json.encode(outcome))
    finally:
        os._exit(0)


def _serve(requests: socket.socket) -> None:
    signal.signal(signal.SIGCHLD, signal.SIG_IGN)  # the system collects the keepers
    while (request := socket.recv_fds(requests, 8192, 1))[0]:
        path, (control,), *_ = request
        with suppress(OSError):  # the executor finds the pod gone, with no outcome
            if not os.fork():
                requests.close()
                _keep(Path(os.fsdecode(path)), control)
        os.close(control)


if __name__ == "__main__":
    _requests = socket.socket(fileno=os.dup(0))
    os.dup2(os.open(os.devnull, os.O_RDONLY), 0)
    _serve(_requests)
