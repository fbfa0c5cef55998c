import json
import os
import signal
import socket
from contextlib import ExitStack

import psutil
import pytest

from fairlog.stack.members import SERVICES
from fairlog.stack.ports import LOOPBACK, free_port, is_free
from tests.support import eventually

pytestmark = pytest.mark.usefixtures("local_programs")


def running(home):
    return {process.name: process for process in home.processes()}


def kill_and_await_successor(home, name):
    victim = running(home)[name]
    os.kill(victim.pid, signal.SIGKILL)
    eventually(lambda: running(home).get(name, victim) != victim)


def publish_queue(fairlog, tmp_path, name):
    events = tmp_path / "events.jsonl"
    events.write_text(json.dumps({"type": "cluster_queue.set", "name": name}))
    fairlog("publish", events, check=True)
    eventually(lambda: name in fairlog("get", "queues").stdout)


def test_a_detached_stack_serves_heals_and_keeps_its_data(home, offline, tmp_path):
    port = free_port()
    elsewhere = {"FAIRLOG_KAFKA": f"{LOOPBACK}:{free_port()}", "FAIRLOG_KAFKA_TLS": "true", "FAIRLOG_REPLICATION": "3"}
    started = offline("up", "--detach", "--kafka-port", port, env=elsewhere, check=True)
    assert f"{LOOPBACK}:{port}" in started.stdout
    assert "unset FAIRLOG_KAFKA" in started.stderr
    assert json.loads((home.folder / "stack.json").read_text())["kafka"] == f"{LOOPBACK}:{port}"
    first = running(home)
    assert set(first) == {"supervisor", "kafka", "redis", *SERVICES}
    sockets = [each for process in first.values() for each in psutil.Process(process.pid).net_connections()]
    assert {each.laddr.ip.removeprefix("::ffff:") for each in sockets if each.status == "LISTEN"} == {LOOPBACK}
    publish_queue(offline, tmp_path, "before-the-crash")

    assert "running already" in offline("up", "--detach", check=True).stderr
    for second in (offline("up"), offline("up", "--detach", "--kafka-port", free_port())):
        assert second.returncode == 1
        assert "fairlog down" in second.stderr
    assert running(home) == first

    kill_and_await_successor(home, "redis")
    publish_queue(offline, tmp_path, "after-the-crash")
    ledger = offline("ledger", check=True).stdout

    everyone = running(home).values()
    assert "Stopped" in offline("down", check=True).stdout
    assert not [process for process in everyone if process.running]
    assert "fairlog up" in offline("get", "queues").stderr
    assert "Nothing runs" in offline("down", check=True).stdout

    with ExitStack() as squatters:
        for name in ("kafka", "controller"):
            squatters.enter_context(socket.create_server((LOOPBACK, home.ports()[name])))
        assert f"Port {port} is taken" in offline("up", "--detach", check=True).stderr
    assert offline("ledger", check=True).stdout == ledger
    eventually(lambda: "before-the-crash" in offline("get", "queues").stdout)

    orphans = running(home)
    os.kill(orphans["projector"].pid, signal.SIGSTOP)
    unready = offline("up", "--detach")
    assert unready.returncode == 1
    assert "projector is not ready (it does not answer)" in unready.stderr

    os.kill(orphans["supervisor"].pid, signal.SIGKILL)
    assert "Stopped" in offline("down", check=True).stdout
    assert not [process for process in orphans.values() if process.running]
    assert home.addresses() is None


def test_ctrl_c_stops_everything_and_so_does_a_child_that_keeps_crashing(home, foreground):
    up = foreground("up")
    up.wait_until(lambda: "fairlog is up" in up.output())
    everyone = running(home).values()
    os.killpg(up.process.pid, signal.SIGINT)  # as a terminal sends it
    assert up.process.wait(120) == 0
    assert "Traceback" not in up.output()
    assert not [process for process in everyone if process.running]
    assert home.addresses() is None

    up = foreground("up")
    up.wait_until(lambda: "fairlog is up" in up.output())
    for _ in range(4):
        kill_and_await_successor(home, "projector")
    everyone = running(home)
    os.kill(everyone["projector"].pid, signal.SIGKILL)
    assert up.process.wait(120) == 1
    assert "projector stopped 5 times" in up.output()
    assert not [process for process in everyone.values() if process.running]


@pytest.mark.parametrize("arguments", [["up"], ["up", "--detach"]], ids=" ".join)
def test_ctrl_c_during_the_start_leaves_nothing_running(home, foreground, arguments):
    up = foreground(*arguments)
    up.wait_until(lambda: "redis" in running(home))
    everyone = running(home).values()
    os.killpg(up.process.pid, signal.SIGINT)
    up.process.wait(120)
    assert "fairlog is up" not in up.output()
    assert "Traceback" not in up.output()
    assert not [process for process in everyone if process.running]


def test_a_server_that_cannot_start_is_named_with_its_log(home, offline):
    (home.folder / "redis").mkdir(parents=True)
    (home.folder / "redis" / "dump.rdb").write_text("no dump at all")
    result = offline("up", "--detach")
    assert result.returncode == 1
    assert "fairlog: redis exited with status 1" in result.stderr
    assert str(home.logs / "redis.log") in result.stderr
    assert "Traceback" not in result.stderr
    assert all(map(is_free, home.ports().values()))
    assert running(home) == {}


@pytest.mark.parametrize("arguments", [["up"], ["up", "--detach"]], ids=" ".join)
def test_a_taken_port_is_refused_with_the_cure(home, offline, arguments):
    port = free_port()
    with socket.create_server((LOOPBACK, port)):
        result = offline(*arguments, "--redis-port", port)
    assert result.returncode == 2
    assert f"port {port} is taken" in result.stderr
    assert "--redis-port" in result.stderr
    assert not (home.folder / "kafka").exists()
