"""These install from the package index that pip is set to use."""

import json
import re
import shutil
import subprocess
import sys
import venv
import zipfile

import pytest

from tests.support.commands import ROOT, environment

PIP = [sys.executable, "-m", "pip", "--disable-pip-version-check"]


def run(*command, **options):
    result = subprocess.run(list(map(str, command)), capture_output=True, text=True, **options)
    assert result.returncode == 0, result.stdout + result.stderr
    return result.stdout


@pytest.fixture(scope="module")
def source(tmp_path_factory):
    """Only what the Dockerfile copies, as a git repository."""
    folder = tmp_path_factory.mktemp("source")
    for copied in re.findall(r"^COPY (?!--)(.*) \S+$", (ROOT / "deploy/Dockerfile").read_text(), re.MULTILINE):
        for name in copied.split():
            (shutil.copytree if (ROOT / name).is_dir() else shutil.copy)(ROOT / name, folder / name)
    shutil.copy(ROOT / ".gitignore", folder)
    git = ["git", "-C", folder, "-c", "user.name=test", "-c", "user.email=test@localhost", "-c", "commit.gpgsign=false"]
    run(*git, "init")
    run(*git, "add", ".")
    run(*git, "commit", "--message", "Test")
    return folder


@pytest.fixture(scope="module")
def wheel(source, tmp_path_factory):
    folder = tmp_path_factory.mktemp("dist")
    run(sys.executable, "-m", "hatchling", "build", "-t", "wheel", "-d", folder, cwd=source)
    (built,) = folder.glob("*.whl")
    return built


@pytest.fixture(scope="module")
def installed_wheel(wheel, tmp_path_factory):
    """As the Dockerfile does it: the locked libraries, then the wheel."""
    locked = ["--require-hashes", "-r", ROOT / "requirements/runtime.txt"]
    return Installation(tmp_path_factory.mktemp("wheel"), locked, ["--no-index", wheel])


class Installation:
    def __init__(self, folder, *pip_arguments):
        self.folder = folder
        venv.create(folder / "venv", symlinks=True)
        for arguments in pip_arguments:
            run(*PIP, "--python", folder / "venv/bin/python", "install", "--no-compile", *arguments)

    def fairlog(self, *arguments):
        env = environment({"FAIRLOG_HOME": "home", "FAIRLOG_PARTITIONS": 2, "PYTHONPATH": ""})
        return run(self.folder / "venv/bin/fairlog", *arguments, cwd=self.folder, env=env)

    def check_that_it_schedules(self):
        events = [
            {"type": "cluster_queue.set", "name": "research"},
            {"type": "local_queue.set", "name": "main", "cluster_queue": "research"},
            {"type": "workload.submitted", "name": "train", "queue": "main", "pod_sets": [{"requests": {"cpu": 1}}]},
        ]
        (self.folder / "events.jsonl").write_text("\n".join(map(json.dumps, events)))
        last = json.loads(self.fairlog("replay", "events.jsonl").splitlines()[-1])
        assert [decision["type"] for decision in last["decisions"]] == ["queued", "admitted"]


def test_the_wheel_holds_every_file_of_both_packages(source, wheel):
    expected = {
        str(path.relative_to(package.parent))
        for package in (source / "services/fairlog", source / "schemas/fairlog_schemas")
        for path in package.rglob("*")
        if path.is_file() and path.suffix != ".pyc"
    }
    with zipfile.ZipFile(wheel) as archive:
        assert {name for name in archive.namelist() if ".dist-info/" not in name} == expected


def test_the_wheel_runs_outside_the_checkout_with_no_development_library(installed_wheel):
    installed_wheel.check_that_it_schedules()
    assert installed_wheel.fairlog("demo")
    import_everything = """
import importlib, pkgutil, fairlog
for module in pkgutil.walk_packages(fairlog.__path__, "fairlog."):
    if module.name != "fairlog.__main__":
        importlib.import_module(module.name)
print(fairlog.__file__)
"""
    assert str(installed_wheel.folder) in run(installed_wheel.folder / "venv/bin/python", "-Ic", import_everything)


@pytest.mark.usefixtures("local_programs")
def test_the_wheel_starts_a_stack_in_a_relative_home_beside_a_file_named_like_a_library(installed_wheel):
    (installed_wheel.folder / "redis.py").write_text("raise SystemExit('the wrong redis')")
    try:
        assert "fairlog is up" in installed_wheel.fairlog("up", "--detach")
        assert "scheduler" in installed_wheel.fairlog("status")
    finally:
        stopped = installed_wheel.fairlog("down")
    assert "Stopped" in stopped


def test_a_git_url_installs_and_runs_outside_the_checkout(source, tmp_path):
    pins = re.findall(r"^\w[^\\\n]*", (ROOT / "requirements/runtime.txt").read_text(), re.MULTILINE)
    (tmp_path / "pins.txt").write_text("\n".join(pins))  # so that someone else's release cannot fail this test
    Installation(tmp_path, ["-c", tmp_path / "pins.txt", f"git+{source.as_uri()}"]).check_that_it_schedules()
