"""Holding each pod to its CPUs and memory, in a cgroup v2 subtree that is this executor's alone."""

import os
from contextlib import suppress
from pathlib import Path

import structlog

from fairlog.errors import InputError
from fairlog_schemas.quantity import Resources

_MOUNT = Path("/sys/fs/cgroup")
_OWN_LEAF = "executor"  # a cgroup that hands controllers down may hold no process itself
_CONTROLLERS = {"cpu", "memory"}
_PERIOD_US = 100_000
_LEAST_QUOTA_US = 1000


class Cgroups:
    """Without a `root` it holds nothing."""

    def __init__(self, root: Path | None) -> None:
        self._root = root

    def make(self, pod: str, requests: Resources) -> Path | None:
        if self._root is None:
            return None
        (folder := self._root / f"pod-{pod}").mkdir(exist_ok=True)
        for name, value in limits_for(requests).items():
            if name != "memory.swap.max" or (folder / name).exists():  # a kernel may not count swap
                (folder / name).write_text(value)
        return folder

    def remove(self, pod: str) -> bool:
        """Whether the kernel has killed something in it for lack of memory."""
        events: dict[str, str] = {}
        if self._root:
            folder = self._root / f"pod-{pod}"
            with suppress(OSError):
                events = dict(line.split() for line in (folder / "memory.events").read_text().splitlines())
                folder.rmdir()
        return events.get("oom_kill", "0") != "0"


def kill_all_in(cgroup: Path) -> bool:
    """Whether anything was left to kill. Linux before 5.14 cannot do this."""
    with suppress(OSError):
        (cgroup / "cgroup.kill").write_text("1")
        return "populated 1" in (cgroup / "cgroup.events").read_text().splitlines()
    return False


def limits_for(requests: Resources) -> dict[str, str]:
    """By file. A pod that does not ask for a resource is not held in it."""
    limits = {}
    if (cpu := requests.get("cpu")) and cpu.milli:
        limits["cpu.max"] = f"{max(cpu.milli * _PERIOD_US // 1000, _LEAST_QUOTA_US)} {_PERIOD_US}"
    if (memory := requests.get("memory")) and memory.milli:
        limits |= {"memory.max": str(memory.milli // 1000), "memory.swap.max": "0", "memory.oom.group": "1"}
    return limits


def open_cgroups(given: Path | None) -> Cgroups:
    """In the folder that is given, or else in the cgroup that systemd has delegated to this process."""
    root = given or _delegated()
    try:
        if root is None:
            raise OSError("no cgroup v2 is delegated to it")
        _take(root)
    except OSError as error:
        cause = error.strerror or str(error)
        if given:
            raise InputError(
                f"--cgroup {given} cannot be used ({cause}); give a cgroup v2 that you can write"
            ) from None
        cure = "run it with systemd's Delegate=yes, or give --cgroup"
        structlog.get_logger().warning(f"pods are not held to their CPUs and memory; {cure}", cause=cause)
        return Cgroups(None)
    return Cgroups(root.absolute())


def _take(root: Path) -> None:
    if not _CONTROLLERS.issubset((root / "cgroup.controllers").read_text().split()):
        raise OSError("it lacks the controllers cpu and memory")
    if not (root / "cgroup.type").exists():
        raise OSError("it is the root of the whole machine")
    if str(os.getpid()) in (root / "cgroup.procs").read_text().split():
        (root / _OWN_LEAF).mkdir(exist_ok=True)
        (root / _OWN_LEAF / "cgroup.procs").write_text("0")
    (root / "cgroup.subtree_control").write_text(" ".join(f"+{name}" for name in sorted(_CONTROLLERS)))


def _delegated() -> Path | None:
    """systemd marks it so. A user's whole manager is delegated too, but not the unit in it that this process is in."""
    with suppress(OSError, StopIteration):
        line = next(line for line in Path("/proc/self/cgroup").read_text().splitlines() if line.startswith("0::/"))
        own = _MOUNT / line.removeprefix("0::/")
        unit = own.parent if own.name == _OWN_LEAF else own
        if {"user.delegate", "trusted.delegate"}.intersection(os.listxattr(unit)):
            return unit
    return None
