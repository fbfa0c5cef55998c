"""Machines on loopback: each is an executor with a home of its own, which reaches the API through a relay."""

import shutil
import subprocess
import sys
from contextlib import suppress
from functools import partial
from pathlib import Path
from typing import NamedTuple

import psutil

from fairlog.stack.ports import LOOPBACK
from fairlog.stack.programs import MissingProgramError
from fairlog_schemas.times import parse_time
from tests.api.system import Visitor
from tests.executor.system import QUEUE
from tests.support import eventually
from tests.support.relay import Relay
from tests.support.servers import require

TIMEOUT_S = 18
NO_SERVERS = {"FAIRLOG_KAFKA": "", "FAIRLOG_REDIS": ""}
ON_SIGCONT = """
import signal, fairlog.cli.executor, fairlog.cli.main, fairlog.executor.node.service
signal.raise_signal(signal.SIGSTOP)
fairlog.cli.main.main()
"""
# The one stand-in: the calls of NVIDIA's library with which its own Python bindings count two GPUs.
NVML = """
int nvmlInitWithFlags(unsigned flags) { return 0; }
int nvmlDeviceGetCount_v2(unsigned *count) { *count = 2; return 0; }
int nvmlShutdown(void) { return 0; }
"""


def c_compiler():
    if found := shutil.which("cc"):
        return found
    raise MissingProgramError("a C compiler is missing; install gcc")


def two_gpus(folder):
    """The variables with which a process finds them."""
    command = [*require(c_compiler), "-shared", "-fPIC", "-x", "c", "-", "-o", folder / "libnvidia-ml.so.1"]
    subprocess.run(command, input=NVML.encode(), check=True)
    return {"LD_LIBRARY_PATH": folder}


class RunningPod(NamedTuple):
    node: str
    pid: int


class Machine:
    def __init__(self, lab, name, relay):
        self.name, self.is_cut = name, False
        self.relay = relay(lambda _: self.is_cut)
        env = {"FAIRLOG_URL": f"http://{LOOPBACK}:{self.relay.port}", "FAIRLOG_HOME": lab.folder / name}
        options = ("--node", name, "--pool", lab.pool, "--timeout", f"{TIMEOUT_S}s", "--capacity", "cpu=8")
        self._spawn = partial(lab.spawn, "executor", *options, env=NO_SERVERS | env | lab.gpus)
        self.executor = self._spawn()

    def successor(self):
        """An executor that has done its imports, which are slow on a busy machine, and starts on SIGCONT."""
        child = self._spawn(program=[sys.executable, "-c", ON_SIGCONT])
        child.wait_until(lambda: psutil.Process(child.process.pid).status() == psutil.STATUS_STOPPED)
        return child

    def wait(self):
        self.executor.wait_until(lambda: '"ready"' in self.executor.output())


class Lab:
    """One pool."""

    def __init__(self, pool, api, spawn, folder, gpus, closing):
        self.pool, self.spawn, self.folder, self.gpus = pool, spawn, folder / pool, gpus
        self.visitor = Visitor(api, pool)
        self.folder.mkdir()
        self._relay = lambda is_cut: closing.enter_context(Relay(api.port, is_cut))
        closing.callback(self._kill_pods)
        policy = [{"type": "pool.set", "nodes": True, "eviction_grace_s": 3}, *QUEUE]
        eventually(lambda: self.visitor.post(policy).is_success, timeout_s=180)  # the scheduler may still be starting

    def machine(self, name):
        return Machine(self, name, self._relay)

    def submit(self, name, count=1, gpu=1, **fields):
        command = [sys.executable, "-S", str(Path(__file__).with_name("gang_job.py")), str(self.folder)]
        event = {"type": "workload.submitted", "name": name, "queue": "main", "executor": "local"}
        pods = [{"count": count, "requests": {"gpu": gpu}}]
        self.visitor.send(event | {"payload": {"command": command}, "pod_sets": pods} | fields)

    def started(self):
        path = self.folder / "started"
        return [line.split() for line in path.read_text().splitlines()] if path.exists() else []

    def await_pods(self, name, attempt, count):
        """By rank."""

        def pods():
            found = sorted(line[2:] for line in self.started() if line[:2] == [name, str(attempt)])
            return [RunningPod(node, int(pid)) for _, node, pid in found] if len(found) == count else None

        return eventually(pods, timeout_s=150)

    def finish(self, name):
        (self.folder / f"finish-{name}").touch()

    def decisions(self, name, kind):
        return [
            one | {"time_s": parse_time(entry["time"]) / 1000}
            for entry in self.visitor.ledger()
            for one in entry["decisions"]
            if (one.get("workload"), one["type"]) == (f"default/{name}", kind)
        ]

    def await_decision(self, name, kind, number=1):
        return eventually(lambda: self.decisions(name, kind)[number - 1 :], timeout_s=150, interval_s=0.5)[0]

    def last_alive_s(self, pod):
        return (self.folder / f"alive-{pod.pid}").stat().st_mtime

    def states(self):
        return {each["name"]: each["state"] for each in self.visitor.read("executors")["items"]}

    def open_nodes(self):
        return {each["name"] for each in self.visitor.read("nodes")["items"] if each["schedulable"]}

    def clashes(self):
        return [path.name for path in self.folder.glob("clash-*")]

    def _kill_pods(self):
        for *_, pid in self.started():
            with suppress(psutil.Error):
                if str(self.folder) in (process := psutil.Process(int(pid))).cmdline():
                    process.kill()


def runs(pod):
    with suppress(psutil.NoSuchProcess):
        return psutil.Process(pod.pid).status() != psutil.STATUS_ZOMBIE
    return False
