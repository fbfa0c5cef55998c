"""Runs the CLI as a user does: in a process of its own."""

import os
import subprocess
import sys
from pathlib import Path

from fairlog.stack.child import Child

ROOT = Path(__file__).parents[2]
FAIRLOG = [sys.executable, "-m", "fairlog"]


def environment(settings):
    """This process's environment, with no fairlog setting but `settings`."""
    inherited = {name: value for name, value in os.environ.items() if not name.startswith("FAIRLOG_")}
    return inherited | {name: str(value) for name, value in settings.items()}


class Cli:
    """`cli("get", "pools")` returns the CompletedProcess. Takes `env` (added), and subprocess.run's options."""

    def __init__(self, settings):
        self.settings = settings

    def __call__(self, *arguments, env=None, check=False, **options):
        defaults = {"capture_output": True, "text": True, "timeout": 120}
        if "input" not in options:
            defaults["stdin"] = subprocess.DEVNULL
        command = [*FAIRLOG, *map(str, arguments)]
        result = subprocess.run(command, env=environment(self.settings | (env or {})), **defaults | options)
        said = f"{result.stdout}{result.stderr}"
        assert not check or result.returncode == 0, f"fairlog {arguments} exited {result.returncode}: {said}"
        return result


class Spawner:
    """`spawn("scheduler")` returns the running Child."""

    def __init__(self, settings, log_folder):
        self.settings = settings
        self.log_folder = log_folder
        self.children = []

    def __call__(self, *arguments, env=None, program=FAIRLOG):
        name = f"{arguments[0]}-{len(self.children)}"
        command = [*map(str, program), *map(str, arguments)]
        child = Child(name, command, self.log_folder / f"{name}.log", environment(self.settings | (env or {})))
        self.children.append(child)
        child.launch()
        return child

    def stop_all(self):
        for child in self.children:
            child.process.terminate()
        for child in self.children:
            child.stop(grace_s=10)
            print(f"--- {child.name}\n{child.log_path.read_text(errors='replace')[-6000:]}")  # shown if the test failed
