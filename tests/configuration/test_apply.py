"""`fairlog apply` on a real broker and a real Redis."""

import asyncio
import signal
import time
from concurrent.futures import ThreadPoolExecutor

import pytest

from fairlog.cli.backends.kafka import KafkaBackend
from fairlog.settings import Settings
from fairlog_schemas.events import PoolSet
from tests.formats.support import job
from tests.formats.test_kubernetes import NODE
from tests.formats.test_replay import cluster
from tests.formats.test_yunikorn import QUEUES
from tests.support.waiting import eventually

ODD_TEXT = '{type: namespace.set, name: "010", labels: {a: "no", b: "1e3", c: "null", d: "", "<<": "é\\n😀", "~": "x"}}'


@pytest.fixture
def services(spawn, fairlog):
    started = spawn("scheduler"), spawn("projector")
    eventually(lambda: fairlog("get", "pools").returncode == 0, interval_s=0.5)
    return started


def test_files_are_applied_once_pruned_on_request_and_read_back(services, fairlog, tmp_path):
    def apply(*arguments, **options):
        return fairlog("apply", *arguments, cwd=tmp_path, **options)

    (tmp_path / "kueue.yaml").write_text(cluster("namespaceSelector: {}") + NODE + job())
    (tmp_path / "queues.yaml").write_text(QUEUES + "---\n" + ODD_TEXT)
    assert "quotas[f].resources.cpu.nominal: 1" in apply("kueue.yaml", "--dry-run", check=True).stdout
    assert "seq 2: workload default/j admitted to c" in apply("-f", "kueue.yaml", check=True).stdout
    assert apply("kueue.yaml", check=True).stdout == "pool default\n  6 unchanged\nnothing to send\n"

    rejected = apply("-", input="{type: pool.set}\n" + job(name="name: unsent"))
    assert (rejected.returncode, "rejected (work_is_running)" in rejected.stderr) == (1, True)
    for answer in ("n\n", ""):
        declined = apply("queues.yaml", "--prune", input=answer)
        assert (declined.returncode, "- cluster_queue c" in declined.stdout) == (1, True)
    assert len(fairlog("ledger", check=True).stdout.splitlines()) == 3
    apply("queues.yaml", "--prune", input="y\n", check=True)

    config = fairlog("get", "config", check=True).stdout
    assert "root.prod" in config
    assert "flavor.set" not in config
    for printed in (config, fairlog("get", "config", "-o", "json", check=True).stdout):
        assert apply("-", "--prune", input=printed, check=True).stdout.endswith("nothing to send\n")
    assert apply("-", "--pool", "copy", input=config).returncode == 2
    copy = config.replace("pool: default", "pool: copy")
    apply("-", input=copy, check=True)
    eventually(lambda: fairlog("get", "config", "--pool", "copy").stdout == copy)


def test_apply_waits_for_a_scheduler_and_a_projector_that_are_behind(services, fairlog):
    wanted = "- {type: priority_class.set, name: p, value: 1}"
    fairlog("apply", "-", input=wanted, check=True)
    for service in services:
        service.process.send_signal(signal.SIGSTOP)
        with ThreadPoolExecutor() as threads:
            try:
                fairlog("publish", "-", input=wanted.replace("1", "2"), check=True)
                applying = threads.submit(fairlog, "apply", "-", input=wanted, check=True)
                time.sleep(2)  # long enough for an apply that did not wait to read the old view
            finally:
                service.process.send_signal(signal.SIGCONT)
            assert "value: 2 -> 1" in applying.result().stdout


def test_an_empty_file_never_prunes(offline, tmp_path):
    (tmp_path / "empty.yaml").touch()
    result = offline("apply", "-", "empty.yaml", "--prune", "--yes", input=QUEUES, cwd=tmp_path)
    assert (result.returncode, "empty.yaml holds nothing to apply" in result.stderr) == (2, True)


def test_a_pools_settings_are_known_from_kafka_alone_once_earlier_events_are_decided(spawn, fairlog, stack_env):
    def known(pool="default"):
        return asyncio.run(KafkaBackend(Settings.from_environment(stack_env)).pool_settings(pool))

    assert known() == PoolSet()
    fairlog("publish", "-", input="{type: pool.set, fair_sharing: true}", check=True)
    assert known() is None
    spawn("scheduler")
    assert eventually(known) == PoolSet(fair_sharing=True)
    assert known("other") == PoolSet()


def test_submit_finds_its_queue_in_the_view_and_in_the_ledger_when_the_view_is_behind(services, fairlog):
    def submit(name, **env):
        result = fairlog("submit", name, "--cpu", 1, env={"PYTHONPROFILEIMPORTTIME": 1, **env}, check=True)
        return result.stdout, "fairlog.engine" in result.stderr

    queues = "[{type: cluster_queue.set, name: c}, {type: local_queue.set, name: q, cluster_queue: c}]"
    fairlog("apply", "-", input=queues, check=True)
    eventually(lambda: fairlog("get", "lq", "q").returncode == 0)
    assert submit("a") == ("default/a is admitted to c\n", False)

    services[1].stop()
    newer = "[{type: cluster_queue.set, name: d}, {type: local_queue.set, name: default, cluster_queue: d}]"
    fairlog("publish", "-", input=newer, check=True)
    fairlog("cancel", "a", check=True)  # its verdict comes after theirs
    assert submit("b") == ("default/b is admitted to d\n", True)
    assert submit("c", FAIRLOG_REDIS="") == ("default/c is admitted to d\n", True)
