"""Waiting, arrays and steering many workloads at once, both with direct access and through the API."""

import json
import os
import pty
import subprocess
from contextlib import suppress

import pytest

from tests.api.system import about, token_of, work
from tests.api.test_cli import run  # noqa: F401 - a fixture
from tests.support import eventually
from tests.support.commands import FAIRLOG, environment


@pytest.fixture(params=[None, "admin"], ids=["direct", "api"])
def say(request, run, anyone):  # noqa: F811
    """`say("cancel a")` gives the exit status, stdout and stderr."""

    def say(command, stdin=None):
        verb, _, rest = command.partition(" ")
        return run(request.param, f"{verb} --pool {anyone.pool} {rest}", stdin)

    return say


def test_an_array_is_submitted_steered_and_waited_for_as_one(say, anyone):
    anyone.send(work("sweep-other", cpu=9))
    assert say("submit sweep --array 1-49:2,3 --cpu 1 --retries 0")[:2] == (
        0,
        "array default/sweep: 2 admitted, 23 waiting\n",
    )
    assert anyone.ledger()[-1]["event"]["max_attempts"] == 1
    assert say("update --array sweep --state waiting --priority 7 -y")[0] == 0
    eventually(lambda: [view["priority"] for view in anyone.read("workloads", prefix="sweep-4")["items"]] == [7] * 5)
    status, _, stderr = say("wait --array sweep --timeout 1s")
    assert (status, "default/sweep-1 and 24 more" in stderr) == (124, True)
    assert say("cancel --array sweep", "y\n")[0] == 0
    admitted = [one["workload"] for entry in anyone.ledger() for one in entry["decisions"] if one["type"] == "admitted"]
    assert admitted == ["default/sweep-1", "default/sweep-3"]
    anyone.send(about("sweep-1", "released"), about("sweep-3", "released"))
    status, _, stderr = say("wait --array sweep")
    assert (status, stderr.count(" cancelled\n"), anyone.states(state="live")) == (1, 25, {"sweep-other": "waiting"})


def test_many_are_steered_only_after_a_confirmation_and_only_if_they_match(say, anyone):
    anyone.send(*(work(name, cpu=9, user=user) for name, user in {"a": "u1", "b": "u1", "c": "u2"}.items()))
    for answer in ("n\n", ""):
        status, _, stderr = say("suspend --user u1", answer)
        assert (status, "default/b, waiting, of u1" in stderr, "2 workloads will be" in stderr) == (1, True, True)
    assert set(anyone.states().values()) == {"waiting"}
    assert say("suspend --user u1 --queue team --yes")[1] == "default/a suspended\ndefault/b suspended\n"
    assert [entry["event"]["name"] for entry in json.loads(say("resume --queue main -y -o json")[1])] == ["a", "b"]
    assert say("cancel --user nobody -o json") == (0, "[]\n", "No workload matches, so none was cancelled.\n")
    anyone.send({"type": "local_queue.set", "name": "side", "cluster_queue": "beside"})
    assert say("update c --to-queue side")[1] == "default/c updated, and admitted to beside\n"


def test_wait_exits_as_the_first_that_did_not_succeed(say, anyone):
    reasons = {"three": "the command exited with status 3", "killed": "pod 1 was ended by signal 9 (Killed)"}
    reasons |= {"odd": "the command exited with status 256", "other": "out of memory"}
    anyone.send(work("fine"), about("fine", "finished"))
    for name, reason in reasons.items():
        anyone.send(work(name), about(name, "finished", outcome="failed", reason=reason))
    statuses = {"fine": 0, "fine three killed": 3, "killed three": 137, "odd": 1, "other": 1, "unheard-of": 1}
    assert {names: say(f"wait {names}")[0] for names in statuses} == statuses


def test_wait_is_not_misled_by_a_workload_that_takes_the_name(system, anyone):
    waiter = system.spawn("submit", "a", "--cpu", 1, "--wait", "--pool", anyone.pool)
    eventually(anyone.states)
    ending = about("a", "finished", outcome="failed", reason="the command exited with status 5")
    anyone.send({"type": "batch", "events": [ending, work("a")]})
    assert waiter.process.wait(60) == 5, waiter.output()


def test_get_watch_shows_each_change_of_its_answer(system, anyone):
    env = {"FAIRLOG_URL": system.guarded.url, "FAIRLOG_TOKEN": token_of("other")}
    watcher = system.spawn("get", "workloads", "--watch", "--pool", anyone.pool, env=env)
    eventually(lambda: "No workloads found" in watcher.output())
    anyone.send(work("a"))
    eventually(lambda: "admitted" in watcher.output())
    anyone.send(about("a", "started"))
    eventually(lambda: "running" in watcher.output())
    watcher.stop()
    assert watcher.output().count("NAMESPACE") == 2


def test_the_shell_is_offered_the_names_of_live_workloads(run, anyone):  # noqa: F811
    anyone.send(work("train"), work("tune"), work("trained"), about("trained", "finished"))
    words = f"main cancel --pool {anyone.pool} tr"
    asked = {"_FAIRLOG_COMPLETE": "bash_complete", "COMP_WORDS": words, "COMP_CWORD": "4"}
    assert run("other", "", **asked)[:2] == (0, "plain,train\n")


def test_get_watch_draws_a_terminal_anew(system, anyone):
    screen, terminal = pty.openpty()
    command, drawn = [*FAIRLOG, "get", "workloads", "-w", "--pool", anyone.pool], bytearray()
    os.set_blocking(screen, False)

    def last_drawing():
        with suppress(BlockingIOError):
            drawn.extend(os.read(screen, 65536))
        return drawn.rpartition(b"\x1b[2J")[2]

    anyone.send(work("a"))
    with subprocess.Popen(command, env=environment(system.env), stdout=terminal, stderr=terminal) as watcher:
        try:
            eventually(lambda: b"admitted" in last_drawing())
            anyone.send(about("a", "started"))
            eventually(lambda: b"running" in last_drawing())
            assert b"admitted" not in last_drawing()
        finally:
            watcher.terminate()
            os.close(screen)
            os.close(terminal)
