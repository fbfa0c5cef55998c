import pytest

from fairlog.settings import Settings


@pytest.fixture
def settings(stack_env):
    stack_env["FAIRLOG_SESSION_TIMEOUT_MS"] = "6000"
    return Settings.from_environment(stack_env)
