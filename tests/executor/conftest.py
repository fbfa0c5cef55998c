import pytest

from tests.executor.system import System


@pytest.fixture
def system(stack_env, fairlog, spawn, tmp_path):
    return System(stack_env, fairlog, spawn, tmp_path)
