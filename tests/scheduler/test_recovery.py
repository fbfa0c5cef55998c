"""Restoring a backup, and riding out the restart of a secured broker."""

import asyncio

import pytest

from fairlog.errors import UnavailableError
from fairlog.log import backup
from fairlog.settings import Settings
from fairlog.stack.kafka import KafkaCluster
from tests.scheduler.helpers import assert_equals_a_replay, finished, jsonl, setup, submitted
from tests.scheduler.live import (
    POOLS,
    await_log,
    await_no_lag,
    get,
    ledger,
    logs,
    start,
    verdicts,
)
from tests.support.certificates import make_security
from tests.support.commands import Cli, Spawner
from tests.support.waiting import eventually


def test_an_export_restores_to_more_partitions_and_goes_on(elsewhere, settings, spawn, fairlog, tmp_path, monkeypatch):
    scheduler, export = start(spawn), tmp_path / "ledger.jsonl"
    events = [event for pool in POOLS for event in [*setup(pool, cpu=1), submitted(pool, "a"), submitted(pool, "b")]]
    fairlog("publish", "-", input=jsonl([*events, submitted(POOLS[0], "big", payload="x" * 950_000)]), check=True)
    await_no_lag(settings)
    scheduler.stop()
    text = fairlog("ledger", check=True).stdout
    lines = text.encode().splitlines()

    export.write_text(text.replace('"name":"cq"', '"name":"CQ"', 1))
    result = fairlog("restore", export, env=elsewhere)
    assert result.returncode == 2
    assert "line 4: entry 4 of pool" in result.stderr
    assert "Kafka has no topic" in fairlog("ledger", env=elsewhere).stderr
    export.write_bytes(b"\xef\xbb\xbf" + text.replace("\n", "\r\n").encode())
    assert "is not empty" in fairlog("restore", export).stderr

    def cut_short():
        yield from lines[:9]
        raise UnavailableError("interrupted")

    new = Settings.from_environment(spawn.settings | elsewhere)
    running = start(spawn, env=elsewhere)
    monkeypatch.setattr(backup, "_TRANSACTION_BYTES", 1)
    with pytest.raises(UnavailableError, match="interrupted"):
        asyncio.run(backup.restore_ledger(new, cut_short, backup.check_export(lines, "", lambda *_: None)))
    assert len(ledger(new)) == 9
    assert "fairlog restore" in get(running, "/readyz").text

    assert "25 entries of 4 pools to 7 partitions" in fairlog("restore", export, env=elsewhere, check=True).stderr
    assert sorted(ledger(new)) == sorted(lines)
    eventually(lambda: get(running, "/readyz").status_code == 200)
    for entry in verdicts(new, [finished(pool, "a") for pool in POOLS]):
        assert entry.decisions[-1].workload == "default/b"
    assert_equals_a_replay(ledger(new))
    running.stop()


def test_with_tls_and_sasl_a_scheduler_and_a_follower_ride_out_a_restart_and_show_no_secret(local_programs, tmp_path):
    security = make_security(tmp_path / "tls")
    with KafkaCluster(tmp_path / "kafka", security=security) as cluster:
        env = {
            "FAIRLOG_KAFKA": cluster.secure_bootstrap_servers,
            "FAIRLOG_PARTITIONS": "4",
            "FAIRLOG_KAFKA_CA_FILE": str(security.ca_file),
            "FAIRLOG_KAFKA_SASL_MECHANISM": "SCRAM-SHA-512",
            "FAIRLOG_KAFKA_USERNAME": security.username,
            "FAIRLOG_KAFKA_PASSWORD": security.password,
        }
        settings, fairlog, spawn = Settings.from_environment(env), Cli(env), Spawner(env, tmp_path / "logs")
        try:
            scheduler = start(spawn)
            plain = {"FAIRLOG_KAFKA_SASL_MECHANISM": "PLAIN"}
            fairlog("publish", "-", input=jsonl(setup(POOLS[0])), env=plain, check=True)
            assert verdicts(settings, [submitted(POOLS[0], "a")])[0].seq == 5
            for mistake, cause in [
                ({"FAIRLOG_KAFKA_PASSWORD": security.password + "?"}, "refused the login"),
                ({"FAIRLOG_KAFKA_CA_FILE": make_security(tmp_path / "other").ca_file}, "is not trusted"),
                ({"FAIRLOG_KAFKA_CA_FILE": ""}, "TLS and SASL settings"),
                ({"FAIRLOG_KAFKA_USERNAME": "", "FAIRLOG_KAFKA_PASSWORD": ""}, "TLS and SASL settings"),
            ]:
                refusal = fairlog("ledger", env=mistake).stderr
                assert cause in refusal
                assert (refusal.count("\n"), security.password in refusal) == (1, False)

            follower = spawn("ledger", "--follow")
            follower.wait_until(lambda: '"seq":5' in follower.output())
            cluster.kill()
            await_log(scheduler, "Kafka is unavailable")
            follower.wait_until(lambda: "Waiting until it is back" in follower.output())
            assert (get(scheduler, "/readyz").status_code, get(scheduler, "/healthz").status_code) == (503, 200)
            cluster.start()
            eventually(lambda: get(scheduler, "/readyz").status_code == 200)
            assert verdicts(settings, [finished(POOLS[0], "a")])[0].seq == 6
            assert [line["level"] for line in logs(scheduler) if line["level"] != "info"] == ["warning"]
            follower.wait_until(lambda: '"seq":6' in follower.output())
            printed = follower.output().encode().splitlines()
            assert ([line for line in printed if line.startswith(b"{")], len(printed)) == (ledger(settings), 6 + 2)
            assert security.password not in scheduler.output() + follower.output()

            cluster.kill()
            assert scheduler.stop(grace_s=15) == 0
        finally:
            spawn.stop_all()
