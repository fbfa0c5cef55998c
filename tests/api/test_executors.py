"""A node's token, the rights to a command's output, and a node's executor that has Kafka and Redis itself."""

import json
import os
import pwd
import subprocess

import pytest

from fairlog.heartbeats.wire import NAME_LABEL, TIMEOUT_LABEL
from tests.api.system import Visitor, reason_of, team, token_of, work
from tests.executor.lab import NO_SERVERS
from tests.support import eventually
from tests.support.commands import FAIRLOG, Cli, environment

NODES_ON = {"type": "pool.set", "nodes": True}
POOL = "machines"  # the identity file has the nodes `mine` and `theirs` in it


def command(name, script, **fields):
    return work(name, executor="local", payload={"command": ["sh", "-c", script], "directory": "/"}, **fields)


def on(node):
    return {"pod_sets": [{"requests": {"cpu": 1}, "node_selector": {NAME_LABEL: node}}]}


def heartbeat(visitor, name, shares=(), output=(), machine="m", uptime_ms=1, cpu=4):
    contact = {"address": "127.0.0.1", "port": visitor.api.port, "key": "k"}
    node = {"machine": machine, "boot": "b", "uptime_ms": uptime_ms, "contact": contact, "capacity": {"cpu": cpu}}
    body = {"name": name, "host": "h", "timeout_s": 3600, "output": list(output)}
    body["node"] = node | {"shares": list(shares)}
    return visitor.api.http.post(f"/v1/pools/{visitor.pool}/heartbeat", json=body, headers=visitor.headers)


@pytest.fixture(scope="module")
def admin(system):
    visitor = Visitor(system.guarded, POOL, "admin")
    route = {"type": "local_queue.set", "name": "main", "cluster_queue": "team"}
    visitor.send(NODES_ON, {"type": "flavor.set", "name": "f"}, team(8), route)
    return visitor


def test_a_capacity_that_could_not_be_read_back_is_refused(anyone):
    response = heartbeat(anyone, "huge", cpu="1e150")
    assert (response.status_code, "a capacity is above" in response.text) == (400, True)
    assert anyone.read("executors")["items"] == []


def test_a_nodes_token_speaks_for_its_own_pods_alone(system, admin):
    mine, theirs, owner = (Visitor(system.guarded, POOL, user) for user in ("node-mine", "node-theirs", "owner"))
    for visitor, name in ((mine, "mine"), (theirs, "theirs")):
        eventually(lambda: heartbeat(visitor, name) and admin.read("nodes", name=name)["items"])  # noqa: B023
    owner.send(command("here", "true", **on("mine")), command("there", "true", **on("theirs")))
    (here,) = eventually(lambda: mine.read("orders", node="mine")["items"])
    (there,) = eventually(lambda: theirs.read("orders", node="theirs")["items"])
    assert (here["attempt"]["name"], there["attempt"]["name"]) == ("here", "there")

    refused = [
        mine.get("orders", node="theirs"),
        mine.get("workloads"),
        mine.get("output", workload="there"),
        mine.post({"type": "workload.finished", "name": "there"}),
        heartbeat(mine, "theirs"),
        heartbeat(Visitor(system.guarded, "default", "node-mine"), "mine"),
        heartbeat(owner, "mine"),
    ]
    assert {reason_of(response) for response in refused} == {(403, "forbidden")}

    def all_about(order):
        attempt = order["attempt"]
        source = {key: attempt[key] for key in ("namespace", "name", "uid", "submitted", "user", "cluster_queue")}
        chunk = {"source": source | {"attempt": 1, "pod": 0, "pod_count": 1, "file": "f"}, "offset": 0, "data": "aGk="}
        return {"order": order["id"], "uid": attempt["uid"], "pods": 1, "state": "succeeded"}, chunk

    assert heartbeat(mine, "mine", *zip(all_about(there), all_about(here), strict=True)).json()["outcome"] == "heard"
    eventually(lambda: admin.states()["here"] == "succeeded")
    assert admin.states()["there"] == "admitted"
    assert [owner.read("output", workload=name)["text"] for name in ("here", "there")] == ["hi", ""]
    assert reason_of(Visitor(system.guarded, POOL, "other").get("output", workload="here")) == (403, "forbidden")

    heartbeat(mine, "mine", [all_about(there)[0] | {"state": "running"}])
    assert {each["name"]: each["pods"] for each in admin.read("executors")["items"]} == {"mine": 0, "theirs": 0}

    # An executor named `local` claims an attempt first, so the node must not run it as well.
    owner.send(command("taken", "true", **on("mine")), command("left", "true", **on("mine")))
    taken, left = eventually(lambda: (found := mine.read("orders", node="mine")["items"])[1:] and found)
    claim = {"type": "workload.started", "name": "taken", "id": f"started.{taken['id'].rpartition('-')[0]}"}
    (entry,) = admin.send(claim | {"uid": taken["attempt"]["uid"], "attempt": 1})
    assert entry["event"]["id"] == claim["id"]
    eventually(lambda: mine.read("orders", node="mine")["items"] == [left])
    ready = [all_about(order)[0] | {"state": "ready", "port": 1} for order in (taken, left)]
    assert list(heartbeat(mine, "mine", ready).json()["cleared"]) == [left["id"]]

    assert "has another executor, on h" in heartbeat(mine, "mine", machine="another").json()["problem"]
    assert heartbeat(mine, "mine", uptime_ms=0).json()["outcome"] == "refused"


@pytest.mark.skipif(os.geteuid() != 0, reason="only root can start a command as another user")
def test_root_starts_a_command_as_its_submitter_and_never_as_root(system, admin, tmp_path):
    env = NO_SERVERS | {"FAIRLOG_URL": system.guarded.url, "FAIRLOG_HOME": tmp_path / "home"}
    options = ("executor", "--node", "real", "--pool", POOL, "--capacity", "cpu=4")
    with_token = env | {"FAIRLOG_TOKEN": token_of("node-real"), "A_SECRET": "of the executor"}
    refusal = Cli(with_token)(*options)
    assert (refusal.returncode, "would run commands as root" in refusal.stderr) == (2, True)

    (users := tmp_path / "users.yaml").write_text("owner: nobody\nlead: root\n")
    assert "is not node real" in Cli(env | {"FAIRLOG_TOKEN": token_of("node-mine")})(*options, "--users", users).stderr
    executor = system.spawn(*options, "--users", users, env=with_token)
    script = 'id -u; id -G; echo "$USER $A_SECRET$FAIRLOG_TOKEN" >> /dev/stdout'
    for user in ("owner", "lead", "other"):
        Visitor(system.guarded, POOL, user).send(command(f"of-{user}", script, **on("real")))
    ends = {"of-owner": "succeeded", "of-lead": "failed", "of-other": "failed"}
    eventually(lambda: admin.states(prefix="of-") == ends, timeout_s=120)
    nobody = pwd.getpwnam("nobody")
    assert admin.read("output", workload="of-owner")["text"] == f"{nobody.pw_uid}\n{nobody.pw_gid}\nnobody \n"
    assert "is mapped to root" in admin.read("output", workload="of-lead")["text"]
    assert "has no account here" in admin.read("output", workload="of-other")["text"]
    assert executor.stop() == 0


def test_with_kafka_and_redis_it_needs_no_api_and_logs_follows_until_the_end(system, anyone, tmp_path):
    pool, home = ("--pool", anyone.pool), {"FAIRLOG_HOME": tmp_path / "home"}
    executor = system.spawn(
        "executor", "--node", "n", *pool, "--label", "disk=ssd", "--capacity", "gpu=1", "--keep-output", "20s", env=home
    )
    executor.wait_until(lambda: "has no nodes" in executor.output())
    anyone.send(NODES_ON, {"type": "node.set", "name": "n", "labels": {"rack": "a"}})
    anyone.send(
        command("talks", f'echo "één [$CUDA_VISIBLE_DEVICES]"; until test -e {tmp_path}/go; do sleep 0.1; done; echo 2')
    )
    arguments = [*FAIRLOG, "logs", "talks", "-f", *pool]
    with subprocess.Popen(arguments, env=environment(system.env), stdout=subprocess.PIPE, encoding="utf-8") as logs:
        assert logs.stdout.readline() == "één []\n"
        (tmp_path / "go").touch()
        assert (logs.stdout.read(), logs.wait()) == ("2\n", 0)
    assert anyone.read("nodes")["items"][0]["labels"] == {
        "rack": "a",
        "disk": "ssd",
        NAME_LABEL: "n",
        TIMEOUT_LABEL: "45",
    }
    (shown,) = [
        each
        for each in json.loads(Cli(system.env)("status", "-o", "json").stdout)["executors"]
        if each["pool"] == anyone.pool
    ]
    assert (shown["name"], shown["kind"], shown["state"]) == ("n", "node", "up")

    eventually(
        lambda: not list(tmp_path.rglob("*.log")) and not anyone.read("output", workload="talks")["pods"], interval_s=1
    )
    assert "its output has been removed" in Cli(system.env)("logs", "talks", *pool).stderr
    assert executor.stop() == 0
