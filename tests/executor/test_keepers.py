"""Real keepers and their commands, and what the machine offers. No server is needed."""

import asyncio
import os
import subprocess
from contextlib import closing

import psutil
import pytest

from fairlog.errors import InputError
from fairlog.executor.node.cgroups import limits_for, open_cgroups
from fairlog.executor.node.keeper import Outcome, Spec, now_s
from fairlog.executor.node.machine import survey_machine
from fairlog.executor.node.pods import MARK_VARIABLE, Nursery, Pod
from fairlog_schemas.quantity import Quantity
from tests.executor.system import are_gone
from tests.support import eventually

DAEMON = "trap '' TERM; setsid sleep 600 & echo $$ $!; wait"


@pytest.fixture(scope="module")
def nursery():
    with closing(Nursery()) as started:
        yield started


@pytest.fixture
def launch(nursery, tmp_path):
    def launch(*command, directory=None, lease_s=600, cgroup=None):
        pod = Pod(tmp_path / "0", str(tmp_path))
        env = [(b"PATH", os.environb[b"PATH"]), (MARK_VARIABLE.encode(), bytes(tmp_path))]
        spec = Spec(
            command=command, directory=directory, env=env, output=bytes(tmp_path / "out"), account=None, cgroup=cgroup
        )
        pod.launch(nursery, spec, (now_s() + lease_s, now_s() + lease_s + 0.2))
        return pod

    return launch


def processes(folder):
    eventually(lambda: (folder / "out").exists() and (folder / "out").read_text().endswith("\n"))
    return [psutil.Process(int(pid)) for pid in (folder / "out").read_text().split()]


async def test_another_executor_stops_all_of_a_pod_even_what_has_left_its_session(launch, tmp_path):
    first = launch("sh", "-c", DAEMON)
    running, again = processes(tmp_path), Pod(tmp_path / "0", first.mark)
    again.find_again()
    again.stop(now_s() + 0.2)
    assert await again.outcome() == await first.outcome() == Outcome("stopped")
    assert are_gone(running)


async def test_what_a_command_leaves_behind_is_stopped_and_its_status_is_kept(launch, tmp_path):
    assert await launch("sh", "-c", "setsid sleep 600 & echo $!; exit 3").outcome() == Outcome("exited", 3)
    assert not psutil.pid_exists(int((tmp_path / "out").read_text()))


async def test_a_pod_whose_lease_has_lapsed_never_starts(launch, tmp_path):
    assert await launch("sh", "-c", "echo ran", lease_s=-1).outcome() == Outcome("lapsed")
    assert not (tmp_path / "out").exists()


@pytest.mark.parametrize(
    ("children", "is_watched"), [(["setsid"], True), (["env -i"], True), (["setsid", "env -i", "env"], False)]
)
async def test_a_killed_keeper_takes_its_command_along_and_the_executor_kills_the_rest(
    launch, tmp_path, children, is_watched
):
    script = "".join(f'{child} sleep 600 & all="$all $!"; ' for child in children)
    pod = launch("sh", "-c", script + "echo $$ $all; wait")
    leader, *others = processes(tmp_path)
    eventually(lambda: all(each.name() == "sleep" for each in others))
    leader.parent().kill()
    await asyncio.to_thread(eventually, lambda: are_gone([leader]))
    assert await (pod if is_watched else Pod(tmp_path / "0", pod.mark)).outcome() is None
    await asyncio.to_thread(eventually, lambda: are_gone(others))


def test_a_stranger_that_has_the_id_of_a_pods_session_is_left_alone(tmp_path):
    with subprocess.Popen(["sleep", "600"], start_new_session=True) as stranger:
        try:
            (tmp_path / "0.session").write_text(str(stranger.pid))
            assert asyncio.run(Pod(tmp_path / "0", str(tmp_path)).outcome()) is None
            assert stranger.poll() is None
        finally:
            stranger.kill()


async def test_a_pod_without_a_keeper_ends_only_once_its_cgroup_is_empty(launch, tmp_path):
    (cgroup := tmp_path / "cgroup").mkdir()  # a plain folder, whose files this test reads and writes for the kernel
    (cgroup / "cgroup.events").write_text("populated 1\nfrozen 0\n")
    pod = launch("sh", "-c", "echo $$; exec sleep 600", cgroup=bytes(cgroup))
    processes(tmp_path)[0].parent().kill()
    ending = asyncio.create_task(pod.outcome())
    for _ in range(3):
        await asyncio.to_thread(eventually, (cgroup / "cgroup.kill").exists)
        (cgroup / "cgroup.kill").unlink()
    assert not ending.done()
    (cgroup / "cgroup.events").write_text("populated 0\nfrozen 0\n")
    assert await ending is None


@pytest.mark.parametrize(
    ("program", "directory", "said"),
    [
        ("no {} such", None, "cannot run 'no {} such' (No such file"),
        ("true", "/no/such", "cannot enter '/no/such' (No"),
    ],
)
async def test_a_missing_program_or_folder_is_named_in_the_output(launch, tmp_path, program, directory, said):
    assert (await launch(program, directory=directory).outcome()).cause == "unusable"
    assert said in (tmp_path / "out").read_text()


def test_the_executors_own_visible_devices_are_those_that_it_hands_out(monkeypatch):
    monkeypatch.setenv("CUDA_VISIBLE_DEVICES", "3, GPU-ab,3")
    machine = survey_machine({})
    assert (machine.devices, machine.capacity["gpu"]) == (("3", "GPU-ab"), Quantity(2))
    machine = survey_machine({"nvidia.com/gpu": Quantity(1)})
    assert (machine.devices, "gpu" in machine.capacity) == (("3",), False)
    for wrong in ("3", "500m"):
        with pytest.raises(InputError):
            survey_machine({"gpu": Quantity(wrong)})


def test_limits_are_written_as_the_kernel_reads_them():
    assert limits_for({"cpu": Quantity("2500m"), "memory": Quantity("1Gi"), "gpu": Quantity(1)}) == {
        "cpu.max": "250000 100000",
        "memory.max": "1073741824",
        "memory.swap.max": "0",
        "memory.oom.group": "1",
    }
    assert limits_for({"cpu": Quantity("1m"), "memory": Quantity(0)}) == {"cpu.max": "1000 100000"}


def test_a_folder_that_is_no_cgroup_is_refused_and_left_alone(tmp_path):
    with pytest.raises(InputError, match="give a cgroup v2"):
        open_cgroups(tmp_path)
    assert list(tmp_path.iterdir()) == []
