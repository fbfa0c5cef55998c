"""The first release runs from git, and today's services take over from it one at a time, while work goes on."""

import json
import sys
from collections import Counter
from concurrent.futures import ThreadPoolExecutor
from contextlib import contextmanager
from itertools import count
from pathlib import Path
from threading import Event

import httpx

from fairlog.engine.pool import RULES
from fairlog.stack.child import Child
from tests.api.system import TREE, Api, Visitor, about, team, work
from tests.support import eventually
from tests.support.commands import environment

POOLS = ("default", "pool-1")  # in different partitions
ENTRIES_FOR_A_SNAPSHOT = 10_100


class Load:
    """Submits over HTTP without a pause, and sends again with the same key whatever got no answer."""

    def __init__(self, api):
        self.api, self.accepted, self._is_over = api, [], Event()

    @contextmanager
    def running(self):
        with ThreadPoolExecutor(len(POOLS)) as threads:
            senders = [threads.submit(self._submit, pool) for pool in POOLS]
            try:
                yield
            finally:
                self._is_over.set()
                for sender in senders:
                    sender.result()

    def _submit(self, pool):
        for number in count():
            if self._is_over.is_set():
                return
            eventually(lambda name=f"job-{number}": self._is_accepted(pool, name), timeout_s=120)
            self.accepted.append((pool, f"default/job-{number}"))

    def _is_accepted(self, pool, name):
        try:
            return Visitor(self.api, pool).post(work(name, executor="runner"), {"Idempotency-Key": name}).is_success
        except httpx.TransportError:
            return False

    def succeeded(self):
        """In each pool, as the view has it."""
        return [Visitor(self.api, pool).read("workloads", state="succeeded", limit=1)["total"] for pool in POOLS]

    def goes_on(self):
        before = eventually(self.succeeded)
        eventually(lambda: all(now >= then + 5 for now, then in zip(self.succeeded(), before, strict=True)), 120)


def test_services_are_replaced_one_at_a_time_under_load_and_nothing_is_lost(released, stack_env, spawn, fairlog):
    old = {service: spawn(service, env=released) for service in ("scheduler", "projector")}
    load = Load(old_api := Api(spawn, env=released))
    old_api.wait()
    for pool in POOLS:  # the release makes them, so they keep its rules
        Visitor(old_api, pool).send(*TREE, team(3), work("throughout"), work("waits", cpu=3, priority=-1))
    filler = json.dumps({"type": "flavor.set", "name": "filler"}) + "\n"
    fairlog("publish", "-", input=filler * ENTRIES_FOR_A_SNAPSHOT, env=released, check=True)

    def runner(pool, library):
        command = [sys.executable, "-P", str(Path(__file__).with_name("runner.py")), pool]
        return Child(pool, command, spawn.log_folder / f"runner-{pool}.log", environment(stack_env | library))

    with runner(POOLS[0], released) as on_old_library, runner(POOLS[1], {}) as on_new_library:
        with load.running():
            load.goes_on()
            exported = fairlog("ledger", env=released, check=True).stdout.splitlines()

            (new_api := Api(spawn)).wait()
            load.api = new_api
            assert old_api.child.stop() == 0
            load.goes_on()
            new = []
            for service in ("projector", "scheduler"):  # the order that the manual gives
                new.append(spawn(service))
                eventually(lambda role=f"{service}s": len(new_api.http.get("/v1/status").json()[role]) == 2)
                load.goes_on()
                refused = fairlog("upgrade")
                assert (refused.returncode, "upgrade every service first" in refused.stderr) == (1, True)
                assert old[service].stop() == 0
                load.goes_on()
        submitted = Counter(pool for pool, _ in load.accepted)
        eventually(lambda: load.succeeded() == [submitted[pool] for pool in POOLS])
        assert all(child.running for child in (*new, on_old_library, on_new_library))

    for pool in POOLS:
        (entry,) = Visitor(new_api, pool).send(about("throughout", "finished"))
        assert [one["workload"] for one in entry["decisions"] if one["type"] == "admitted"] == ["default/waits"]
    lines = fairlog("ledger", check=True).stdout.splitlines()
    assert set(exported) < set(lines)
    decided = Counter(
        (one["type"], entry["pool"], one["workload"])
        for entry in map(json.loads, lines)
        for one in entry["decisions"]
        if one["type"] in ("admitted", "ended") and "job-" in one["workload"]
    )
    assert decided == {(kind, *job): 1 for kind in ("admitted", "ended") for job in load.accepted}
    assert {json.loads(line)["rules"] for line in lines} == {1}
    assert "Note: pools default, pool-1 can move to rules" in fairlog("status", check=True).stdout
    assert f"default is under rules {RULES} as of seq" in fairlog("upgrade", check=True).stdout
    eventually(lambda: new_api.http.get("/v1/status").json()["pool_rules"] == {"default": RULES, "pool-1": 1})
    assert "Redis agrees on 2 of 2 pools" in fairlog("verify", check=True).stdout

    through_api = released | {"FAIRLOG_URL": new_api.url}
    fairlog("submit", "last", "--queue", "main", "--cpu", "1", env=through_api, check=True)
    for command in ("get workloads --state live", "get queues", "explain last", "usage", "history workload last"):
        assert json.loads(fairlog(*command.split(), "-o", "json", env=through_api, check=True).stdout)
