"""Send events while faults strike, and then check every promise."""

import asyncio
import json
import random
import time
from collections import defaultdict
from dataclasses import replace

import msgspec

from fairlog.log.dead import read_dead
from fairlog.log.ledger import read_ledger
from fairlog.log.topics import Log
from fairlog.readmodel.connection import connect
from fairlog.readmodel.keys import Keys, Position
from fairlog.readmodel.store import Store
from tests.chaos.faults import DECK_SIZE, faults_in
from tests.chaos.sender import Sender
from tests.chaos.system import PARTITIONS, STALL_S, System
from tests.scheduler.live import collect
from tests.simulation.promises import (
    check_no_time_ahead,
    check_once_and_in_order,
    check_same_view,
    read_view,
    rebuild_view,
    require,
)

_SIGNS = ("fenced by another scheduler", '"from_snapshot": true', "rebuilt the view", "resumed the view", "far ahead")


def run_chaos(folder, *, events, pools, faults, seed, say):
    """Raise BrokenPromiseError, or return how many faults of each kind there were."""
    with System(folder).running() as system:
        _await_backlog(system, 0)
        sender = Sender(system.settings, pools, random.Random(seed))
        tally = _send_under_faults(system, sender, events, faults, random.Random(seed), say)
        log = _settle(system)
        say("Faults: " + ", ".join(f"{count} x {fault}" for fault, count in sorted(tally.items())))
        say("In the logs: " + ", ".join(f"{system.count_in_logs(sign)} x {sign}" for sign in _SIGNS))
        trim = system.spawn("trim", "--keep", "1s")
        require(trim.process.wait() == 0, f"fairlog trim failed: {trim.output()}")
        say(f"The last trim: {trim.output().splitlines()[0]}")
        verifier = system.spawn("verify", "--key", system.public_key)
        lines = [line for some in collect(read_ledger(system.settings)) for line in some]
        _check_events(system, sender, lines, events)
        say(f"All {events:,} acknowledged events are in the ledger once and in order, among {len(lines):,} entries.")
        say(f"All {len(sender.junk):,} unreadable records are in the dead topic once.")
        say(f"Redis equals a rebuild, in all {_check_view(system, log, lines):,} keys.")
        require(verifier.process.wait() == 0, f"fairlog verify failed: {verifier.output()}")
        say("The ledger equals a replay, and a recount finds nothing granted twice.")
        system.check_logs()
        return tally


def _send_under_faults(system, sender, events, count, chance, say):
    with faults_in(system, chance) as faults:
        for number in range(1, count + 1):
            share = len(range(number - 1, events, count))
            sender.send(share // 2, chance.uniform(0.3, 1.5))
            faults.strike()
            sender.send(share - share // 2, chance.uniform(0.3, 1.5))
            if number % DECK_SIZE == 0:
                say(f"{number} of {count} faults")
                _await_backlog(system, 8 * share)  # or the faults would be over before most events are decided
        faults.await_recovery()
        sender.flush(STALL_S)
        _await_backlog(system, 0)
        faults.await_recovery()
    return faults.tally


def _settle(system):
    """Stop the schedulers, let the view catch up, and stop the projectors."""
    for server in set(system.redis_group.servers) - {system.redis_group.primary}:
        server.kill()  # or a busy machine could cause one more failover
    _stop(system.schedulers)
    _await_zero("the view to catch up", lambda: _view_lag(system))
    _stop(system.projectors + system.archivers)
    return Log(system.redis().hget(Keys("fairlog").log, "id").decode(), PARTITIONS)


def _stop(children):
    for child in children:
        child.wait_until(child.output)  # by its first line it handles SIGTERM
    for child in children:
        require(child.stop(grace_s=120) == 0, child.describe_exit())


def _await_backlog(system, most):
    def excess():
        status = system.status()
        return status and max(0, sum(each.lag + each.held_back for each in status.partitions) - most)

    for _ in range(1 if most else 2):  # the last event may be forwarded to a partition that was looked at before
        _await_zero("the schedulers to catch up", excess)


def _view_lag(system):
    if not (status := system.status()):
        return None
    shown = {partition: position.offset for partition, position in _positions(system).items() if position.ready}
    return sum(max(0, each.ledger_end - shown.get(each.partition, -1)) for each in status.partitions)


def _positions(system):
    stored = system.redis().hgetall(Keys("fairlog").positions)
    return {int(partition): msgspec.json.decode(value, type=Position) for partition, value in stored.items()}


def _await_zero(what, measure):
    least, moved_s = float("inf"), time.monotonic()
    while (left := measure()) != 0:
        if left is not None and left < least:
            least, moved_s = left, time.monotonic()
        require(time.monotonic() - moved_s < STALL_S, f"waited {STALL_S} s in vain for {what}; {left} are left")
        time.sleep(0.5)


def _check_events(system, sender, lines, count):
    require(sum(map(len, sender.acknowledged.values())) == count, "not every event was sent")
    events = (json.loads(line.line)["event"] for line in lines)
    recorded = [event["id"] for event in events if event["type"] != "clock.ticked"]
    check_once_and_in_order(list(sender.acknowledged.values()), recorded)
    dead = [record.source for record in collect(read_dead(system.settings))]
    require(len(set(dead)) == len(dead), "a dead record was doubled")
    check_no_time_ahead((line.line for line in lines), time.time())
    require(sorted(source.partition for source in dead) == sorted(sender.junk), "a dead record was lost")


def _check_view(system, log, lines):
    async def rebuild():
        async with connect(replace(system.settings, topic_prefix="rebuilt"), STALL_S) as connection:
            for partition, shown in _positions(system).items():
                await rebuild_view(Store(connection), log, partition, entries[partition], shown.ended_after_ms)

    entries = defaultdict(list)
    for line in lines:
        entries[line.partition].append((line.pool, line.line))
    asyncio.run(rebuild())
    check_same_view(shown := read_view(system.redis(), "fairlog"), read_view(system.redis(), "rebuilt"))
    return len(shown)
