"""A log that the first release wrote is archived, trimmed, restored, upgraded and redacted."""

import asyncio
import json

from fairlog.archive.files import archive_of
from fairlog.log.names import Names
from fairlog.settings import Settings
from tests.archive.test_live import SECRET, await_joining, done, held_in
from tests.audit.ledgers import run
from tests.scheduler.helpers import churn, finished, setup, submitted
from tests.scheduler.live import ledger, verdicts
from tests.support.waiting import eventually


def test_its_log_is_archived_trimmed_restored_and_verified(released, stack_env, spawn, tmp_path):
    stack_env |= {"FAIRLOG_PARTITIONS": "2", "FAIRLOG_ARCHIVE": str(tmp_path / "archive")}
    settings, scheduler = Settings.from_environment(stack_env), spawn("scheduler", env=released)
    await_joining(scheduler)
    leak = submitted("default", "leak", payload=SECRET)
    verdicts(settings, [*setup("default"), leak, *churn("default", 0, 10), finished("default", "leak")])
    scheduler.stop()
    written = ledger(settings)
    assert {json.loads(line)["rules"] for line in written} == {1}
    archiver = spawn("archiver", "--seal-after", "1s", "--segment-entries", 10)
    eventually(lambda: archive_of(settings).catalog("default").end.last == len(written), 200)
    topic = Names(settings).ledger
    eventually(
        lambda: done("trim", "--keep", "1s", env=stack_env) and not asyncio.run(held_in(settings, topic)), 200, 1
    )
    archiver.stop()

    anew = stack_env | {"FAIRLOG_TOPIC_PREFIX": f"{settings.topic_prefix}-anew", "FAIRLOG_PARTITIONS": "3"}
    done("restore", env=anew)
    restored = Settings.from_environment(anew)
    assert ledger(restored) == written
    await_joining(*(spawn(role, env=anew) for role in ("scheduler", "archiver")))
    verdicts(restored, [{"type": "pool.upgraded", "pool": "default", "rules": 2}])
    assert "no projector is running" in run("redact", "leak", "--yes", env=anew).stderr
    await_joining(spawn("projector", env=anew))
    done("redact", "leak", "--yes", env=anew)
    assert SECRET not in done("ledger", env=anew)
    assert "Redactions vouch for 1 entry" in done("verify", "--processes", 1, env=anew)
