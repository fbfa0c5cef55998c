import pytest

from fairlog.settings import Settings
from tests.support.servers import delete_topics


@pytest.fixture
def settings(stack_env):
    stack_env["FAIRLOG_SESSION_TIMEOUT_MS"] = "6000"
    return Settings.from_environment(stack_env)


@pytest.fixture
def elsewhere(stack_env, kafka):
    """Other topics, with another number of partitions."""
    env = {"FAIRLOG_TOPIC_PREFIX": "new-" + stack_env["FAIRLOG_TOPIC_PREFIX"], "FAIRLOG_PARTITIONS": "7"}
    yield env
    delete_topics(kafka, env["FAIRLOG_TOPIC_PREFIX"])
