"""The Python client and a named executor, with nothing but the API."""

from contextlib import aclosing

import pytest

from fairlog.client import FairlogError, UnavailableError, connect
from tests.api.system import SECRET, team, token_of, work
from tests.executor.lab import NO_SERVERS
from tests.support import eventually
from tests.support.commands import Cli


@pytest.fixture
def env_of(system, tmp_path):
    return lambda user: {
        "FAIRLOG_URL": system.guarded.url,
        "FAIRLOG_TOKEN": token_of(user),
        "FAIRLOG_HOME": str(tmp_path),
    }


async def test_an_executor_follows_and_reports_its_own_work(anyone, as_user, env_of):
    pool = anyone.pool
    as_user("other").send(work("foreign", executor="tpu", payload=SECRET))
    async with connect(env_of("owner")) as owner, connect(env_of("runner")) as runner:
        await owner.publish([work("early", pool=pool, executor="gpu", payload=[1])])
        async with aclosing(runner.follow("gpu", pool=pool)) as updates, aclosing(owner.watch(pool=pool)) as changes:
            (early,) = (await anext(updates)).admitted
            assert (early.name, early.user, early.payload) == ("early", "owner", b"[1]")
            first = await anext(changes)
            assert {each.name: each.payload for each in first.workloads} == {"foreign": b"", "early": b"[1]"}
            assert first.log

            await owner.send([work("late", pool=pool, executor="gpu", payload=[2])])
            assert [entry.refusal for entry in await runner.send([early.started(), early.finished()])] == [None, None]
            async for update in updates:
                if update.admitted:
                    assert [(each.name, each.payload) for each in update.admitted] == [("late", b"[2]")]
                    break
        foreign = {"type": "workload.finished", "pool": pool, "name": "foreign"}
        assert [entry.refusal.reason for entry in await runner.send([foreign])] == ["forbidden"]
        with pytest.raises(FairlogError, match="the API refused an event"):
            await runner.publish([foreign])


async def test_a_check_is_followed_with_a_token_that_may_do_nothing_else(anyone, env_of):
    anyone.send(
        {"type": "admission_check.set", "name": "approval"}, team(2) | {"admission_checks": [{"name": "approval"}]}
    )
    async with (
        connect(env_of("approver")) as client,
        aclosing(client.follow_check("approval", pool=anyone.pool)) as updates,
    ):
        assert (await anext(updates)).awaited == ()
        anyone.send(work("asks"))
        (request,) = (await anext(updates)).awaited
        await client.publish([request.ready()])
        assert (await anext(updates)).closed == (request,)
    assert anyone.states() == {"asks": "admitted"}


async def test_a_wrong_token_shows_at_once_and_kafka_goes_first(system, env_of):
    with pytest.raises(FairlogError, match="the token is not known") as caught:
        async with connect(env_of("a-stranger")):
            pass
    assert not isinstance(caught.value, UnavailableError)
    async with connect(env_of("a-stranger") | system.env) as client:
        (entry,) = await client.send([{"type": "flavor.set", "name": "f", "pool": "both"}])
    assert entry.refusal is None


def test_a_named_executor_is_seen_and_its_output_is_read(system, anyone, as_user, env_of):
    executor = system.spawn("executor", "--name", "gpu", "--pool", anyone.pool, env=NO_SERVERS | env_of("runner"))
    owner = Cli(env_of("owner"))
    owner(
        "submit",
        "greet",
        "--pool",
        anyone.pool,
        "--executor",
        "gpu",
        "--cpu",
        1,
        "--wait",
        "--",
        "echo",
        "hi",
        check=True,
    )
    assert owner("logs", "greet", "--pool", anyone.pool, check=True).stdout == "hi\nfairlog: succeeded\n"
    refusal = Cli(env_of("other"))("logs", "greet", "--pool", anyone.pool)
    assert (refusal.returncode, refusal.stdout, "someone else's" in refusal.stderr) == (1, "", True)
    assert [(each["name"], each["state"]) for each in anyone.read("executors")["items"]] == [("gpu", "up")]

    anyone.send(work("forsaken", executor="absent"))
    (unserved,) = eventually(lambda: anyone.read("executors")["unserved"], interval_s=1)
    assert unserved == {"pool": anyone.pool, "executor": "absent", "workloads": 1, "example": "default/forsaken"}
    anyone.send({"type": "workload.finished", "name": "forsaken"})
    assert executor.stop() == 0
