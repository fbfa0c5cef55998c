"""A command takes about as long as its imports, so these say what the quick ones must do without."""

import re

import pytest

from fairlog.stack.ports import LOOPBACK, free_port
from tests.readmodel.example import EVENTS
from tests.readmodel.test_get import project

HEAVY = {
    *("aiohttp", "aiokafka", "asyncio", "httpx", "importlib.metadata", "jinja2", "msgspec", "redis"),
    *("prometheus_client", "structlog", "tabulate", "tenacity", "tqdm", "yaml"),
    *("fairlog.engine", "fairlog.formats", "fairlog.log", "fairlog_schemas"),
}
FOR_VIEWS = {"msgspec", "fairlog_schemas"}
FOR_REDIS = {*FOR_VIEWS, "redis", "asyncio", "importlib.metadata"}  # redis-py itself imports the last two


@pytest.fixture
def run(offline):
    """What the command printed, and which heavy modules it imported."""

    def run(command, **env):
        result = offline(*command.split(), env={"PYTHONPROFILEIMPORTTIME": 1, **env})
        imported = re.findall(r"^import time:.* (\S+)$", result.stderr, re.MULTILINE)
        return result.stdout + result.stderr, HEAVY.intersection(imported)

    return run


@pytest.mark.parametrize(("command", "needed"), [("--help", set()), ("get --help", FOR_VIEWS)])
def test_help_imports_no_client(run, command, needed):
    printed, heavy = run(command)
    assert "Usage: fairlog" in printed
    assert heavy == needed


@pytest.mark.parametrize(
    ("command", "shown", "needed"),
    [
        ("get workloads", "urgent", {"tabulate"}),
        ("get queues", "teaching", {"tabulate"}),
        ("get user ann", "HEADROOM", {"tabulate"}),
        ("get nodes -o json", '"cordoned"', set()),
        ("get config", "local_queue.set", {"yaml"}),
    ],
)
def test_get_imports_only_what_reads_redis_and_what_prints(run, redis_url, command, shown, needed):
    project(redis_url, EVENTS)
    printed, heavy = run(command, FAIRLOG_REDIS=redis_url)
    assert shown in printed
    assert heavy == FOR_REDIS | needed


@pytest.mark.parametrize("command", ["get workloads", "get queues --at 1"])
def test_get_through_the_api_imports_neither_the_engine_nor_another_client(run, command):
    printed, heavy = run(command, FAIRLOG_URL=f"http://{LOOPBACK}:{free_port()}")
    assert "cannot reach the API" in printed
    assert heavy - {"importlib.metadata"} == {*FOR_VIEWS, "asyncio", "httpx", "tenacity"}
