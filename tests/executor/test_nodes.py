"""Three machines, a real distributed job, and all that can happen to them. The tests share a lab, and go in order."""

import json
import time
import uuid
from contextlib import ExitStack
from types import SimpleNamespace

import psutil
import pytest

from fairlog.stack.kafka import KafkaCluster
from fairlog.stack.redis import RedisServer
from tests.api.system import Api
from tests.executor.lab import NO_SERVERS, TIMEOUT_S, Lab, runs, two_gpus
from tests.support import eventually
from tests.support.commands import Cli, Spawner

pytestmark = pytest.mark.live


@pytest.fixture(scope="module")
def site(local_programs, tmp_path_factory):
    folder = tmp_path_factory.mktemp("lab")
    with ExitStack() as closing:
        kafka, redis = closing.enter_context(KafkaCluster(folder)), closing.enter_context(RedisServer(folder / "redis"))
        env = {
            "FAIRLOG_KAFKA": kafka.bootstrap_servers,
            "FAIRLOG_REDIS": redis.url,
            "FAIRLOG_TOPIC_PREFIX": f"test-{uuid.uuid4().hex[:12]}",
            "FAIRLOG_PARTITIONS": "1",
            "FAIRLOG_HOME": str(folder / "home"),
        }
        spawn, gpus = Spawner(env, folder / "logs"), two_gpus(folder)
        closing.callback(spawn.stop_all)
        scheduler, _, api = spawn("scheduler"), spawn("projector"), Api(spawn)
        closing.callback(api.http.close)
        api.wait()
        eventually(lambda: api.http.get("/v1/pools").json().get("view") == {}, timeout_s=180)
        lab, solo = (Lab(pool, api, spawn, folder, gpus, closing) for pool in ("lab", "solo"))
        machines = {name: lab.machine(name) for name in ("n1", "n2", "n3")}
        for machine in machines.values():
            machine.wait()
        eventually(lambda: lab.open_nodes() == set(machines))
        cli = Cli(NO_SERVERS | {"FAIRLOG_URL": api.url, "FAIRLOG_HOME": folder / "elsewhere"})
        yield SimpleNamespace(**locals())
        assert (lab.clashes(), solo.clashes()) == ([], [])
        assert not [child.name for child in spawn.children if "a bug" in child.log_path.read_text()]


def test_a_gang_spans_the_machines_is_preempted_and_runs_again(site):
    lab = site.lab
    assert {node["capacity"]["gpu"] for node in lab.visitor.read("nodes")["items"]} == {2}
    lab.submit("gang", count=6)
    first = lab.await_pods("gang", 1, 6)
    assert sorted(pod.node for pod in first) == ["n1", "n1", "n2", "n2", "n3", "n3"]
    assert {pod.node for pod in first} == set(lab.decisions("gang", "admitted")[0]["pod_sets"][0]["nodes"])

    lab.submit("urgent", gpu=2, priority=9)
    lab.await_pods("urgent", 1, 1)
    eventually(lambda: not any(map(runs, first)))
    lab.finish("urgent")
    lab.await_pods("gang", 2, 6)
    lab.finish("gang")
    assert site.cli("wait", "gang", "--pool", "lab").returncode == 0
    lines = site.cli("logs", "gang", "--pool", "lab", check=True).stdout.splitlines()
    assert lines == [f"[{rank}] rank {rank} of 6 has 1 GPUs, and the ranks add up to 15" for rank in range(6)]
    said = site.cli("logs", "gang", "--pool", "lab", "--attempt", 1, "--pod", 5, check=True).stdout
    assert said.splitlines()[-1] in (
        "fairlog: evicted: preempted by default/urgent",
        "fairlog: stopped, as its gang has broken off",
    )
    assert lab.clashes() == []


def test_the_first_pod_to_fail_ends_its_gang_with_its_status(site):
    script = 'test "$RANK" = 2 && exit 7; exec sleep 600'
    options = ("--pool", "lab", "--count", 3, "--gpu", 2, "--wait")
    result = site.cli("submit", "failing", *options, "--", "sh", "-c", script, cwd=site.folder)
    assert (result.returncode, result.stderr) == (7, "default/failing failed: pod 2 exited with status 7\n")


def test_a_restarted_executor_finds_its_pods_and_their_exit_statuses(site):
    lab, machine, successor = site.lab, site.machines["n1"], site.machines["n1"].successor()
    lab.visitor.send(*({"type": "node.cordoned", "name": name} for name in ("n2", "n3")))
    for name in ("goes-on", "ends", "dies"):
        lab.submit(name, pod_sets=[{"requests": {"cpu": 1} if name == "dies" else {"gpu": 1}}])
    (goes_on,), (ends,), (dies,) = (lab.await_pods(name, 1, 1) for name in ("goes-on", "ends", "dies"))
    assert machine.executor.stop() == 0
    lab.finish("ends")
    psutil.Process(dies.pid).kill()
    eventually(lambda: not runs(ends))
    machine.executor = successor
    successor.resume()
    assert lab.await_decision("ends", "ended")["outcome"] == "succeeded"
    assert lab.await_decision("dies", "ended")["reason"].startswith("the command was ended by signal 9")

    lab.submit("beside")
    lab.await_pods("beside", 1, 1)
    assert runs(goes_on)
    listed = site.cli("get", "workloads", "--node", "n1", "--pool", "lab", "-o", "json", check=True)
    assert {each["name"] for each in json.loads(listed.stdout)["items"]} == {"goes-on", "beside"}
    lab.finish("beside")

    lab.visitor.send({"type": "node.uncordoned", "name": "n2"})
    lab.await_decision("beside", "ended")
    site.cli("drain", "n1", "--yes", "--pool", "lab", check=True)
    assert sorted(pod.node for pod in lab.await_pods("goes-on", 1, 2)) == ["n1", "n2"]
    assert not runs(goes_on)
    lab.finish("goes-on")
    assert lab.await_decision("goes-on", "ended")["outcome"] == "succeeded"
    lab.visitor.send(*({"type": "node.uncordoned", "name": name} for name in ("n1", "n3")))
    assert lab.clashes() == []


def test_no_outage_counts_as_the_machines_death(site):
    def outlast_a_timeout():
        end_s = time.time() + TIMEOUT_S + 1
        eventually(lambda: not all(map(runs, pods)) or min(map(lab.last_alive_s, pods)) > end_s)
        assert all(map(runs, pods))

    lab = site.lab
    lab.submit("steady", count=3, gpu=2)
    pods = lab.await_pods("steady", 1, 3)
    site.scheduler.pause()
    site.kafka.brokers[0].pause()
    site.redis.kill()
    outlast_a_timeout()
    site.kafka.brokers[0].resume()
    site.api.child.kill()
    site.redis.start()
    outlast_a_timeout()
    site.api.child.launch()
    site.api.wait()
    eventually(lambda: lab.visitor.get("executors").is_success and set(lab.states().values()) == {"up"}, timeout_s=120)
    site.scheduler.resume()
    lab.finish("steady")
    assert lab.await_decision("steady", "ended")["outcome"] == "succeeded"
    assert lab.decisions("steady", "evicted") == []


def test_a_machine_dies_and_a_lone_executor_is_killed(site):
    lab, solo, lone = site.lab, site.solo, site.solo.machine("lone")
    solo.submit("orphan")
    lab.submit("pair", count=2, gpu=2)
    (orphan,), (victim, survivor) = solo.await_pods("orphan", 1, 1), lab.await_pods("pair", 1, 2)
    machine, process = site.machines[victim.node], psutil.Process(victim.pid)
    for each in (machine.executor, process.parent(), lone.executor):
        each.kill()

    assert lab.await_decision("pair", "released")["reason"] == "lost"
    assert not runs(victim)
    assert not runs(survivor)
    assert victim.node not in lab.open_nodes()
    assert solo.await_decision("orphan", "released")["time_s"] > solo.last_alive_s(orphan)
    assert not runs(orphan)
    status = site.cli("status")
    assert status.returncode == 1
    assert f"Problem: node {victim.node} of pool lab has been silent" in status.stdout
    assert "in pool solo, default/orphan waits for executor local, which is not heard" in status.stdout
    eventually(lambda: 'fairlog_executors{pool="lab",state="given_up"} 1.0' in site.api.http.get("/metrics").text)

    machine.executor = machine.successor()
    machine.executor.resume()
    lab.await_pods("pair", 2, 2)
    lab.finish("pair")
    assert lab.await_decision("pair", "ended")["outcome"] == "succeeded"
    eventually(lambda: lab.open_nodes() == set(site.machines))
    assert lab.clashes() == []


def test_a_machine_that_is_cut_off_stops_its_pods_before_they_run_elsewhere(site):
    lab = site.lab
    lab.submit("given-up")
    lab.submit("suspended")
    (given_up,), (suspended,) = lab.await_pods("given-up", 1, 1), lab.await_pods("suspended", 1, 1)
    assert given_up.node == suspended.node
    machine = site.machines[given_up.node]
    machine.is_cut = True
    # The ledger releases this one when its grace is over, long before its machine is given up.
    update = {"type": "workload.updated", "name": "suspended"}
    lab.visitor.send({"type": "node.cordoned", "name": machine.name}, update | {"active": False})
    lab.visitor.send(update | {"active": True})
    assert (
        lab.await_decision("suspended", "admitted", 2)["time_s"] < lab.await_decision("given-up", "released")["time_s"]
    )
    assert not runs(given_up)
    assert lab.decisions("given-up", "released")[0]["time_s"] > lab.last_alive_s(given_up)
    assert machine.executor.running

    machine.is_cut = False
    for name in ("suspended", "given-up"):
        assert lab.await_pods(name, 2, 1)[0].node != machine.name
        lab.finish(name)
        assert lab.await_decision(name, "ended")["outcome"] == "succeeded"
    eventually(lambda: lab.open_nodes() == set(site.machines))
    assert lab.clashes() == []
    assert machine.executor.output().count("not held to their CPUs") == 1
    site.cli("verify", "--pool", "lab", check=True)
