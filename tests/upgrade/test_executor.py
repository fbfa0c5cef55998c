from functools import partial

from tests.executor.system import QUEUE, System


def test_the_releases_executor_runs_a_plain_command_that_is_submitted_today(
    stack_env, fairlog, spawn, tmp_path, released
):
    system = System(stack_env, fairlog, partial(spawn, env=released), tmp_path)  # so the pool has the first rules
    system.send(*QUEUE)
    system.executor(**released)
    fairlog("submit", "plain", "-q", "main", "--cpu", 1, "--", "echo", "hi", check=True)
    assert system.await_step("plain", "ended")[-1] == "ended succeeded: workload.finished"
    assert system.output("plain") == "hi\nfairlog: succeeded\n"
