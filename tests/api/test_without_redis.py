"""Senders while Redis is full, evicts keys or is gone."""

import pytest
import redis

from fairlog.stack.redis import RedisServer
from tests.api.system import SECRET, TREE, Api, Visitor, about, reason_of, team, work, write_identity
from tests.support import eventually


@pytest.mark.usefixtures("local_programs")
def test_reports_are_checked_and_decided_whatever_becomes_of_redis(stack_env, spawn, tmp_path):
    write_identity(tmp_path / "identity.yaml", "https://login.invalid")
    with RedisServer(tmp_path / "redis") as server, redis.Redis.from_url(server.url) as client:
        stack_env["FAIRLOG_REDIS"] = server.url
        spawn("scheduler")
        projector, api = spawn("projector"), Api(spawn, "--identity", tmp_path / "identity.yaml")
        api.wait()
        admin, owner, lead, runner, rival = (
            Visitor(api, "default", user) for user in ("admin", "owner", "lead", "runner", "rival")
        )
        admin.send(*TREE, team(1))
        owner.send(work("first", executor="gpu"))
        eventually(lambda: owner.get("workloads").json().get("total"))

        def hand_over(running, following):
            """Only the right executor can free the quota, and a queue's administrator keeps their rights."""
            owner.send(work(following, executor="gpu", payload=SECRET), work("spare"))
            assert reason_of(rival.post(about(running, "finished"))) == (403, "forbidden")
            (entry,) = runner.send(about(running, "finished"))
            assert [one["payload"] for one in entry["decisions"] if one["type"] == "admitted"] == [SECRET]
            lead.send(about("spare", "cancelled"))

        projector.pause()
        client.delete(*client.keys("*:index:*"))
        assert reason_of(owner.get("workloads")) == (503, "view_not_ready")
        assert reason_of(rival.post(about("first", "finished"))) == (403, "forbidden")
        projector.resume()
        eventually(lambda: owner.get("workloads").json().get("total") == 1)
        assert "Redis has lost a key" in projector.output()

        client.config_set("maxmemory", 1)
        hand_over("first", "second")
        eventually(lambda: "is full" in projector.output())
        assert owner.states() == {"first": "admitted"}
        client.config_set("maxmemory", 0)
        eventually(lambda: owner.states(state="live") == {"second": "admitted"})

        server.kill()
        hand_over("second", "third")
        server.start()
        eventually(lambda: owner.get("workloads", state="live").json().get("total") == 1)
        assert owner.states(state="live") == {"third": "admitted"}
