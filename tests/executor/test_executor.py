import json
import signal
from contextlib import suppress
from pathlib import Path

import psutil

from tests.executor.system import QUEUE, SLEEPER, are_gone, one_node, python, work
from tests.support import eventually


def test_a_real_process_is_preempted_stops_and_later_runs_again(system):
    def run(*arguments):
        return system.fairlog(*arguments, check=True, cwd=system.folder).stdout

    system.executor()
    system.send(*one_node(2))
    said = run("submit", "low", "-q", "main", "--cpu", 2, "--", *python(SLEEPER))
    assert said == "default/low is admitted to team, for executor local to run\n"
    first = system.await_sleeper("low")

    program = "import os, sys; print(os.getcwd(), sys.argv[1:])"
    said = run("submit", "high", "-q", "main", "--cpu", 1, "--priority", 9, "--", *python(program, "$HOME; *", "--"))
    assert said == "default/high waits in team for default/low to stop, which it has preempted\n"
    second = system.await_sleeper("low", attempt=2)
    assert are_gone(first)
    assert system.output("low").endswith("saving\nfairlog: evicted: preempted by default/high\n")
    assert system.output("high") == f"{system.folder} ['$HOME; *', '--']\nfairlog: succeeded\n"

    assert run("suspend", "low").startswith("default/low suspended; it holds its resources until")
    system.await_step("low", "released suspended")
    assert are_gone(second)
    assert run("resume", "default/low") == "default/low resumed, and admitted to team\n"
    third = system.await_sleeper("low", attempt=3)
    run("cancel", "low")
    assert system.await_step("low", "ended") == [
        "admitted: workload.submitted",
        "evicted preempted: workload.submitted",
        "released preempted: workload.released",
        "admitted: workload.finished",
        "evicted suspended: workload.updated",
        "released suspended: workload.released",
        "admitted: workload.updated",
        "evicted cancelled: workload.cancelled",
        "released cancelled: workload.released",
        "ended cancelled: workload.released",
    ]
    assert are_gone(third)
    reports = [entry["event"] for entry in system.ledger() if entry["event"].get("actor", "").startswith("executor")]
    assert [(report["uid"], report["attempt"]) for report in reports[:4]] == [(1, 1), (1, 1), (2, 1), (2, 1)]


def test_a_reservation_a_time_limit_and_a_grace_fire_unaided(system):
    system.executor()
    system.send(
        *one_node(3, eviction_grace_s=10, reservation_delay_s=1),
        work("unwatched", executor="nobody", max_runtime_s=3),
        work("stubborn", python(SLEEPER, "stubborn")),
        work("large", python("print('at last')"), cpu=3),
    )
    processes = system.await_sleeper("stubborn")
    system.await_step("large", "reserved")
    system.send({"type": "workload.updated", "name": "stubborn", "max_runtime_s": 3})  # only now is there a process
    story = system.await_step("large", "ended succeeded")
    assert story[0] == "reserved: clock.ticked"
    assert system.story("unwatched")[1:] == [
        "evicted time_limit: clock.ticked",
        "released time_limit: clock.ticked",
        "ended failed time_limit: clock.ticked",
    ]
    assert system.story("stubborn")[1:3] == [
        "evicted time_limit: clock.ticked",
        "released time_limit: workload.released",  # killed within the grace
    ]
    assert system.output("stubborn").endswith("fairlog: evicted: time_limit\n")
    assert are_gone(processes)


def test_without_a_grace_the_victim_is_dead_before_the_preemptor_starts(system):
    system.executor()
    system.send(*one_node(1, eviction_grace_s=0), work("victim", python(SLEEPER, "stubborn")))
    leader, _ = processes = system.await_sleeper("victim")
    system.send(work("preemptor", python(f"import os; os.getsid({leader.pid})"), priority=1))
    system.await_step("preemptor", "ended failed")
    assert "ProcessLookupError" in system.output("preemptor")
    assert are_gone(processes)


def test_what_cannot_run_fails_with_its_cause_and_a_gang_is_a_process_a_pod(system):
    system.executor(FAIRLOG_REDIS_PASSWORD="not-for-commands")
    show = "import json, os; os.write(1, json.dumps(dict(os.environ)).encode() + b'\\n')"
    one_fails = "import os, time; os.environ['FAIRLOG_POD_INDEX'] == '1' and os._exit(3); time.sleep(120)"
    causes = {
        "has no payload": work("a"),
        "Expected `array`, got `str`": work("b", "python train.py"),
        "unknown field `cmd`": work("c", payload={"cmd": ["true"]}),
        "NUL": work("d", ["echo", "a\0b"]),
        "cannot run 'no-such-program' (No such file": work("e", ["no-such-program"]),
        "(Permission denied)": work("f", [__file__]),
        "cannot enter '/no/such'": work("g", payload={"command": ["true"], "directory": "/no/such"}),
        "257 pods are too many": work("h", ["true"], count=257),
        "the command was ended by signal 9": work("i", python("import os; os.kill(os.getpid(), 9)")),
        "pod 1 exited with status 3": work("j", python(one_fails), count=3),
    }
    leaves = work("leaves", python("import subprocess; print(subprocess.Popen(['sleep', '120']).pid)"))
    system.send(*one_node(300), *causes.values(), work("gang", python(show), count=2), leaves)
    for cause, event in causes.items():
        system.await_step(event["name"], "ended failed")
        assert cause in system.output(event["name"])

    system.await_step("gang", "ended succeeded")
    pods = [json.loads(line) for line in system.output("gang").splitlines()[:-1]]
    places = sorted((pod["FAIRLOG_POD_INDEX"], pod["FAIRLOG_POD_COUNT"], pod["FAIRLOG_NODE"]) for pod in pods)
    assert places == [("0", "2", "n1"), ("1", "2", "n1")]
    assert "FAIRLOG_REDIS_PASSWORD" not in pods[0]

    system.await_step("leaves", "ended succeeded")
    with suppress(psutil.NoSuchProcess):
        assert are_gone([psutil.Process(int(system.output("leaves").split()[0]))])
    notes = Path(system.env["FAIRLOG_HOME"], "executors/local/default/attempts")
    eventually(lambda: not any(notes.iterdir()))


def test_after_sigkill_a_restart_leaves_no_orphan_repeats_nothing_and_catches_up(system):
    executor = system.executor()
    system.send(*QUEUE, work("running", python(SLEEPER), max_attempts=1), work("evicted", python(SLEEPER)))
    orphans = system.await_sleeper("running") + system.await_sleeper("evicted")
    second = system.fairlog("executor")
    assert (second.returncode, "already runs here" in second.stderr) == (1, True)

    executor.kill()
    orphans[0].kill()  # its child is left without a leader
    adopted = work("adopted", ["true"], type="workload.adopted", cluster_queue="team")
    cancelled = [work("never", ["true"]), {"type": "workload.cancelled", "name": "never"}]
    system.send({"type": "workload.cancelled", "name": "evicted"}, work("new", python(SLEEPER)), adopted, *cancelled)
    assert not are_gone(orphans[1:2])

    executor = system.executor()
    assert are_gone(orphans)
    assert system.await_step("running", "ended")[-1] == "ended failed max_attempts: workload.lost"
    assert system.await_step("evicted", "ended")[-1] == "ended cancelled: workload.released"
    assert system.await_step("never", "ended")[-1] == "ended cancelled: workload.released"
    assert [system.output(name).count("pids") for name in ("running", "evicted")] == [1, 1]

    processes = system.await_sleeper("new")
    executor.process.send_signal(signal.SIGHUP)
    assert executor.process.wait(30) == 0
    assert are_gone(processes)
    system.await_step("new", "released lost")
    assert system.story("adopted") == ["admitted: workload.adopted"]
    assert system.output("never") == system.output("adopted") == ""


def test_an_end_that_the_ledger_does_not_show_yet_is_reported_again_after_a_restart(system):
    executor = system.executor()
    system.send(*QUEUE, work("done", python(SLEEPER)))
    leader, _ = system.await_sleeper("done")
    system.scheduler.stop()
    leader.terminate()  # at which it exits with 0
    eventually(lambda: "succeeded" in system.output("done"))
    executor.kill()
    executor = system.executor()
    executor.wait_until(lambda: "does not run here" in executor.output())
    assert '"report": "workload.finished"' in executor.output()
    system.scheduler.launch()
    assert system.await_step("done", "ended")[-1] == "ended succeeded: workload.finished"


def test_two_executors_of_one_name_run_each_attempt_once(system):
    system.executor()
    system.executor(FAIRLOG_HOME=system.folder / "elsewhere")
    runs = system.folder / "runs"
    names = [f"w{number}" for number in range(10)]
    system.send(*QUEUE, *(work(name, python(f"open({str(runs)!r}, 'a').write('{name} ')")) for name in names))
    for name in names:
        system.await_step(name, "ended succeeded")
    assert sorted(runs.read_text().split()) == names


def test_submit_waits_for_an_array_whose_commands_get_their_variables(system):
    system.send(*one_node(2), {"type": "node.set", "name": "n2", "capacity": {"cpu": 2}, "labels": {"disk": "ssd"}})
    system.spawn("projector")
    system.executor(GREETING="inherited")
    script = 'echo "$GREETING $FAIRLOG_NODE"; exit $FAIRLOG_ARRAY_INDEX'
    options = ["--array", "0,7", "--cpu", 1, "--env", "GREETING=a b=c", "--selector", "disk=ssd", "--wait"]
    result = system.fairlog("submit", "sweep", *options, "--", "sh", "-c", script)
    assert (result.returncode, "default/sweep-0 succeeded" in result.stderr) == (7, True), result.stderr
    assert system.output("sweep-7").startswith("a b=c n2\n")
