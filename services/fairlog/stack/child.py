"""A child process that can be stopped, killed, paused and started again."""

import signal
import subprocess
import time
from collections.abc import Callable, Mapping, Sequence
from contextlib import suppress
from pathlib import Path
from typing import Self

from fairlog.errors import UnavailableError

START_TIMEOUT_S = 180
STOP_GRACE_S = 30.0
POLL_S = 0.05
_TAIL_LINES = 8


class Child:
    """Appends its output to `log_path`. As a context manager it is started, awaited and stopped."""

    def __init__(self, name: str, command: Sequence[str], log_path: Path, env: Mapping[str, str] | None = None) -> None:
        self.name = name
        self.command = list(command)
        self.log_path = log_path
        self._env = env
        self._process: subprocess.Popen[bytes] | None = None
        self._log_start = 0

    def __enter__(self) -> Self:
        self.start()
        return self

    def __exit__(self, *_: object) -> None:
        self.stop()

    @property
    def process(self) -> subprocess.Popen[bytes]:
        assert self._process is not None, f"{self.name} was never started"
        return self._process

    @property
    def running(self) -> bool:
        return self._process is not None and self._process.poll() is None

    def is_ready(self) -> bool:
        return True

    def launch(self) -> None:
        """Start without waiting."""
        assert not self.running, f"{self.name} is already running"
        self.log_path.parent.mkdir(parents=True, exist_ok=True)
        with self.log_path.open("ab") as log:
            self._log_start = log.tell()
            # In a session of its own, so that Ctrl-C reaches only the parent, which stops its children in order.
            self._process = subprocess.Popen(
                self.command, stdin=subprocess.DEVNULL, stdout=log, stderr=log, env=self._env, start_new_session=True
            )

    def start(self) -> None:
        """Start, and wait until it serves."""
        self.launch()
        try:
            self.wait_until(self.is_ready)
        except BaseException:
            self.kill()
            raise

    def wait_until(self, condition: Callable[[], object], timeout_s: float = START_TIMEOUT_S) -> None:
        deadline = time.monotonic() + timeout_s
        while not condition():
            if not self.running:
                raise UnavailableError(self.describe_exit())
            if time.monotonic() > deadline:
                raise UnavailableError(f"{self.name} was not ready after {timeout_s:g} s. {self._quote_log()}")
            time.sleep(POLL_S)

    def stop(self, grace_s: float = STOP_GRACE_S) -> int | None:
        """SIGTERM, then SIGKILL once the grace is over. Returns the exit status."""
        if self._process is None:
            return None
        self._process.terminate()
        self.resume()
        with suppress(subprocess.TimeoutExpired):
            self._process.wait(grace_s)
        self.kill()
        return self._process.returncode

    def kill(self) -> None:
        if self._process is not None:
            self._process.kill()
            self._process.wait()

    def pause(self) -> None:
        self.process.send_signal(signal.SIGSTOP)

    def resume(self) -> None:
        self.process.send_signal(signal.SIGCONT)

    def output(self) -> str:
        """What it has printed since it was last started."""
        with self.log_path.open("rb") as log:
            log.seek(self._log_start)
            return log.read().decode(errors="replace")

    def how_it_ended(self) -> str:
        status = self.process.returncode
        return f"was killed by signal {-status}" if status < 0 else f"exited with status {status}"

    def describe_exit(self) -> str:
        return f"{self.name} {self.how_it_ended()}. {self._quote_log()}"

    def _quote_log(self) -> str:
        lines = [line for line in self.output().splitlines() if line and not line.startswith("\tat ")]
        return "\n  ".join([f"The end of {self.log_path}:", *lines[-_TAIL_LINES:]])
