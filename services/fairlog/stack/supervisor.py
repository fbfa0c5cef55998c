"""Starts the stack's processes in order, restarts those that crash, and stops them all at the end."""

import os
import signal
import time
from collections import defaultdict
from collections.abc import Callable, Mapping

from filelock import Timeout

from fairlog.errors import FairlogError, UnavailableError
from fairlog.stack.child import START_TIMEOUT_S, Child
from fairlog.stack.home import Home
from fairlog.stack.members import assemble, choose_ports
from fairlog.stack.started import Started

SUPERVISOR = "supervisor"
_WATCH_INTERVAL_S = 0.2
_MOST_CRASHES = 5
_CRASH_WINDOW_S = 60


def stop_leftovers(home: Home) -> bool:
    """Stop what a supervisor left behind when it was killed. The caller holds the supervisor's lock."""
    home.unpublish()
    leftovers = [process for process in home.processes() if process.name != SUPERVISOR]
    for process in reversed(leftovers):
        process.stop()
    return bool(leftovers)


class Supervisor:
    def __init__(self, home: Home, say: Callable[[str], None]) -> None:
        self._home = home
        self._say = say
        self._children: list[Child] = []
        self._started = {SUPERVISOR: Started.of(SUPERVISOR, os.getpid())}
        self._crash_times_s: dict[str, list[float]] = defaultdict(list)
        self._stopping = False

    def run(self, demanded_ports: Mapping[str, int], on_ready: Callable[[], None]) -> None:
        """Return after SIGTERM, SIGINT or SIGHUP, with every child stopped."""
        try:
            lock = self._home.supervisor_lock().acquire(timeout=0.5)
        except Timeout:
            raise FairlogError(
                f"a stack already runs in {self._home.folder}; use it, stop it with `fairlog down`, "
                "or set FAIRLOG_HOME to start another"
            ) from None
        with lock:
            self._catch_signals()
            self._home.unpublish()
            self._home.note_processes([*self._started.values(), *self._home.processes()])
            try:
                if stop_leftovers(self._home):
                    self._say("Stopped the processes that an earlier `fairlog up` left behind.")
                self._serve(demanded_ports, on_ready)
            finally:
                self._home.unpublish()
                for child in reversed(self._children):
                    child.stop()
                self._home.forget_processes()

    def _catch_signals(self) -> None:
        def request_stop(*_: object) -> None:
            self._stopping = True  # an exception could fall between starting a child and noting it

        signal.signal(signal.SIGTERM, request_stop)
        signal.signal(signal.SIGINT, request_stop)
        if signal.getsignal(signal.SIGHUP) != signal.SIG_IGN:  # nohup
            signal.signal(signal.SIGHUP, request_stop)

    def _serve(self, demanded_ports: Mapping[str, int], on_ready: Callable[[], None]) -> None:
        ports = choose_ports(self._home, demanded_ports, self._say)
        self._home.note_ports(ports)
        members = assemble(self._home, ports)
        if slow := self._start_together(members.servers):
            raise UnavailableError(f"{slow.name} was not ready after {START_TIMEOUT_S} s; see {slow.log_path}")
        # A slow service may be reading a long ledger, or one pool may be damaged. Neither should keep the rest down.
        self._start_together(members.services)
        if self._stopping:
            return
        self._home.publish(members.addresses)
        on_ready()
        while not self._stopping:
            for child in self._children:
                if not child.running:
                    self._restart(child)
            time.sleep(_WATCH_INTERVAL_S)

    def _start_together(self, group: list[Child]) -> Child | None:
        """Return one that is not ready in time, if there is one."""
        if self._stopping:
            return None
        for child in group:
            self._children.append(child)
            self._launch(child)
        deadline = time.monotonic() + START_TIMEOUT_S
        while (group := [child for child in group if not child.is_ready()]) and not self._stopping:
            if dead := next((child for child in self._children if not child.running), None):
                raise UnavailableError(dead.describe_exit())
            if time.monotonic() > deadline:
                return group[0]
            time.sleep(_WATCH_INTERVAL_S)
        return None

    def _launch(self, child: Child) -> None:
        child.launch()
        self._started[child.name] = Started.of(child.name, child.process.pid)
        self._home.note_processes(self._started.values())

    def _restart(self, child: Child) -> None:
        now_s = time.monotonic()
        crashes = [time_s for time_s in self._crash_times_s[child.name] if now_s - time_s < _CRASH_WINDOW_S] + [now_s]
        self._crash_times_s[child.name] = crashes
        if len(crashes) >= _MOST_CRASHES:
            raise UnavailableError(
                f"{child.name} stopped {len(crashes)} times within {_CRASH_WINDOW_S} s, so the stack was stopped. "
                + child.describe_exit()
            )
        self._say(f"{child.name} {child.how_it_ended()}; starting it again. Its log is {child.log_path}")
        self._launch(child)
