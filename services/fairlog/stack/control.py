"""Starting a supervisor in the background, and stopping one from outside."""

import time
from collections.abc import Callable, Mapping

from filelock import Timeout

from fairlog.errors import FairlogError, UnavailableError
from fairlog.stack.child import POLL_S, STOP_GRACE_S, Child
from fairlog.stack.home import Home
from fairlog.stack.members import FAIRLOG, SERVICES, choose_ports, why_not_ready
from fairlog.stack.supervisor import SUPERVISOR, stop_leftovers

_SUPERVISOR_GRACE_S = STOP_GRACE_S * (len(SERVICES) + 2)  # it gives each child its grace in turn
_PASSING_TROUBLE_S = 5


def start_detached(home: Home, demanded_ports: Mapping[str, int], say: Callable[[str], None]) -> None:
    """Return once a stack runs in `home`, whoever started it."""
    with home.command_lock():
        if _await_running_stack(home):
            _refuse_other_ports(home, demanded_ports)
            say("fairlog was running already.")
            return
        _clear(home)
        ports = choose_ports(home, demanded_ports, say)
        home.note_ports(ports)
        options = [f"--{name}-port={port}" for name, port in demanded_ports.items()]
        supervisor = Child("fairlog up", [*FAIRLOG, "up", *options], home.logs / "up.log")
        try:
            supervisor.launch()
            while supervisor.running and home.addresses() is None:
                time.sleep(POLL_S)
        except BaseException:
            supervisor.stop(_SUPERVISOR_GRACE_S)
            raise
        if not supervisor.running:
            _, blamed, cause = supervisor.output().partition("\nfairlog: ")
            raise UnavailableError(cause.strip() if blamed else supervisor.describe_exit())


def unready_services(home: Home) -> list[str]:
    """A line for each service that stays unready for more than a moment."""
    ports, deadline = home.ports(), time.monotonic() + _PASSING_TROUBLE_S
    while True:
        causes = {name: why_not_ready(ports[name]) for name in SERVICES if name in ports}
        if not any(causes.values()) or time.monotonic() > deadline:
            return [f"{name} is not ready ({why}); see {home.logs / name}.log" for name, why in causes.items() if why]
        time.sleep(POLL_S)


def stop(home: Home) -> bool:
    """Stop what `up` started in `home`. Return whether anything ran."""
    if not home.folder.is_dir():
        return False
    with home.command_lock():
        supervisors = [process for process in home.processes() if process.name == SUPERVISOR]
        for supervisor in supervisors:
            supervisor.stop(_SUPERVISOR_GRACE_S)
        return _clear(home) or bool(supervisors)


def _await_running_stack(home: Home) -> bool:
    while any(process.name == SUPERVISOR for process in home.processes()):
        if home.addresses():
            return True
        time.sleep(POLL_S)
    return False


def _refuse_other_ports(home: Home, demanded_ports: Mapping[str, int]) -> None:
    ports = home.ports()
    for name, port in demanded_ports.items():
        if ports.get(name) != port:
            raise FairlogError(f"a stack already runs with {name} on port {ports.get(name)}; run `fairlog down` first")


def _clear(home: Home) -> bool:
    try:
        with home.supervisor_lock().acquire(timeout=2):
            stopped_some = stop_leftovers(home)
            home.forget_processes()
            return stopped_some
    except Timeout:
        raise FairlogError(
            f"a `fairlog up` runs in {home.folder}, but processes.json there does not name it; "
            "stop it with Ctrl-C or `kill`"
        ) from None
