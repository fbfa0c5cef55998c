"""A scheduler, the executor and real processes, driven as a user would."""

import asyncio
import json
import sys
from pathlib import Path

import psutil

from fairlog.client import connect
from fairlog.log.ledger import read_ledger
from fairlog.settings import Settings
from tests.support import eventually

# It and a child in another process group print their ids and sleep. With "stubborn", both ignore SIGTERM.
SLEEPER = """
import os, signal, subprocess, sys, time
stubborn = "stubborn" in sys.argv
signal.signal(signal.SIGTERM, signal.SIG_IGN if stubborn else lambda *_: sys.exit(print("saving")))
child = subprocess.Popen(["sleep", "120"], process_group=0)
print("pids", os.getpid(), child.pid, flush=True)
time.sleep(120)
"""
QUEUE = [
    {"type": "cluster_queue.set", "name": "team", "preemption": {"within_queue": "LowerPriority"}},
    {"type": "local_queue.set", "name": "main", "cluster_queue": "team"},
]


def python(program, *arguments):
    return [sys.executable, "-S", "-c", program, *arguments]


def work(name, command=None, cpu=1, count=1, **fields):
    event = {"type": "workload.submitted", "name": name, "queue": "main", "executor": "local"}
    payload = {"payload": {"command": command}} if command else {}
    return event | payload | {"pod_sets": [{"count": count, "requests": {"cpu": cpu}}]} | fields


def one_node(cpu, **settings):
    node = {"type": "node.set", "name": "n1", "capacity": {"cpu": cpu}}
    return [{"type": "pool.set", "nodes": True, **settings}, node, *QUEUE]


def are_gone(processes):
    def runs(process):
        try:
            return process.is_running() and process.status() != psutil.STATUS_ZOMBIE
        except psutil.NoSuchProcess:
            return False

    return not any(map(runs, processes))


class System:
    def __init__(self, env, fairlog, spawn, folder):
        self.env, self.fairlog, self.spawn, self.folder = env, fairlog, spawn, folder
        self.scheduler = spawn("scheduler")

    def executor(self, **env):
        child = self.spawn("executor", env=env)
        child.wait_until(lambda: '"ready"' in child.output())
        return child

    def send(self, *events):
        async def send():
            async with connect(self.env) as client:
                return await client.send(events)

        assert [entry.refusal for entry in asyncio.run(send())] == [None] * len(events)

    def ledger(self):
        async def read():
            lines = read_ledger(Settings.from_environment(self.env), pool="default")
            return [json.loads(line.line) async for some in lines for line in some]

        return asyncio.run(read())

    def story(self, name):
        """Each decision about the workload but `queued`, as `decision: the event that caused it`."""
        return [
            " ".join(filter(None, [one["type"], one.get("outcome"), one.get("reason")])) + f": {entry['event']['type']}"
            for entry in self.ledger()
            for one in entry["decisions"]
            if one.get("workload") == f"default/{name}" and one["type"] != "queued"
        ]

    def await_step(self, name, step):
        def story():
            told = self.story(name)
            assert any(line.startswith(step) for line in told), told
            return told

        return eventually(story)

    def output(self, name, attempt=1):
        folder = Path(self.env["FAIRLOG_HOME"], "executors/local/default/output/default", name)
        return "".join(path.read_text() for path in folder.glob(f"*.{attempt}.log"))

    def await_sleeper(self, name, attempt=1):
        eventually(lambda: self.output(name, attempt).endswith("\n"))
        return [psutil.Process(int(pid)) for pid in self.output(name, attempt).split()[1:3]]
