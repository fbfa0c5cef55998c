import uuid
from contextlib import ExitStack
from functools import partial

import pytest

from tests.api.issuer import running_issuer
from tests.api.system import TREE, System, Visitor, team, write_identity
from tests.support import eventually
from tests.support.commands import Spawner
from tests.support.servers import delete_topics, running_redis


@pytest.fixture(scope="package")
def system(kafka, tmp_path_factory):
    folder, prefix = tmp_path_factory.mktemp("api"), f"test-{uuid.uuid4().hex[:12]}"
    with ExitStack() as stack:
        stack.callback(delete_topics, kafka, prefix)
        env = {
            "FAIRLOG_KAFKA": kafka,
            "FAIRLOG_REDIS": stack.enter_context(running_redis(folder / "redis")),
            "FAIRLOG_TOPIC_PREFIX": prefix,
            "FAIRLOG_PARTITIONS": "2",
            "FAIRLOG_HOME": str(folder / "home"),
        }
        issuer, identity = stack.enter_context(running_issuer()), folder / "identity.yaml"
        write_identity(identity, issuer.url)
        spawn = Spawner(env, folder / "logs")
        stack.callback(spawn.stop_all)
        system = System(env, spawn, issuer, identity)
        unguarded, guarded = system.unguarded, system.guarded
        for api in (unguarded, guarded):
            stack.callback(api.http.close)
            api.wait()
        eventually(lambda: unguarded.http.get("/v1/pools").json().get("view") == {})
        yield system
        assert "met a bug" not in unguarded.child.output() + guarded.child.output()


@pytest.fixture
def anyone(system):
    """A caller of the API without identity, in a new pool whose ClusterQueue `team` has two CPUs."""
    visitor = Visitor(system.unguarded, f"p{uuid.uuid4().hex[:8]}")
    visitor.send(*TREE, team(2))
    return visitor


@pytest.fixture
def as_user(system, anyone):
    """`as_user("owner")` calls the API that has identity, in the same pool."""
    return partial(Visitor, system.guarded, anyone.pool)
