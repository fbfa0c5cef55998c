"""The Python client and a named executor, with nothing but the API."""

import sys
from contextlib import aclosing

import pytest
from msgspec.structs import replace

from fairlog.client import FairlogError, UnavailableError, connect
from fairlog.client.attempts import claim_id
from fairlog_schemas.decisions import Duplicate
from tests.api.system import SECRET, team, token_of, work
from tests.executor.lab import NO_SERVERS
from tests.support import eventually
from tests.support.commands import Cli


def fairlog_that_believes_it_is(uid):
    """Root and others both run these tests, and no other account may be able to read this Python."""
    return [sys.executable, "-c", f"import os, fairlog.cli.main; os.geteuid = lambda: {uid}; fairlog.cli.main.main()"]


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


async def test_callers_share_the_id_of_a_claim_and_can_take_no_other(anyone, as_user, env_of):
    as_user("owner").send(work("first", executor="gpu"), work("second", executor="gpu"))
    async with (
        connect(env_of("runner")) as runner,
        connect(env_of("admin")) as admin,
        connect(env_of("rival")) as rival,
        aclosing(runner.follow("gpu", pool=anyone.pool)) as updates,
    ):
        first, second = (await anext(updates)).admitted
        claim = replace(first.started(), id=claim_id(first), actor="one")
        assert (await rival.send([claim]))[0].refusal.reason == "forbidden"
        won, repeat = await runner.send([claim, replace(claim, actor="namesake")])
        assert won.refusal is None
        assert repeat.refusal == (await admin.send([claim]))[0].refusal == Duplicate(of=won.seq)
        await runner.send([replace(claim, id=claim_id(second))])
    assert [(entry["event"]["id"], entry["event"]["actor"]) for entry in anyone.ledger(after=won.seq - 1)] == [
        (claim.id, "runner:one"),
        (claim.id, "runner:namesake"),
        (claim.id, "admin:one"),
        (f"runner:{claim_id(second)}", "runner"),
    ]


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
    arguments, env = ("executor", "--name", "gpu", "--pool", anyone.pool), NO_SERVERS | env_of("runner")
    root, executor = (system.spawn(*arguments, env=env, program=fairlog_that_believes_it_is(uid)) for uid in (0, 1))
    assert (root.process.wait(120), "would run commands as root" in root.log_path.read_text()) == (2, True)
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
