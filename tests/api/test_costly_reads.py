"""Through a real API, on a ledger that the test writes with times of its own choosing."""

import asyncio
import time

import httpx
import psutil

from fairlog.api.inquiries import MOST_USAGE_ROWS
from tests.api.system import TREE, Api, Visitor, reason_of, team, work, write_identity
from tests.projector.test_live_projector import System
from tests.readmodel.projecting import decided
from tests.support import eventually


def test_a_costly_read_is_bounded_holds_up_nobody_and_ends_with_its_caller(stack_env, spawn, tmp_path):
    """For six days, one user has run 3,000 workloads, and twenty have run one each. Each is cut at every minute."""
    many = [work(f"many-{number}", user="busy") for number in range(3000)]
    few = [work(f"few-{number}", user=f"u{number}", groups=["vision"]) for number in range(20)]
    events = [*TREE, team(4000), {"type": "batch", "events": few}, {"type": "batch", "events": many}]
    System(stack_env).append("default", decided(events, start_ms=int(time.time() * 1000) - 6 * 86_400_000))
    write_identity(tmp_path / "identity.yaml", "https://login.invalid")
    api = Api(spawn, "--identity", tmp_path / "identity.yaml")
    api.wait()
    hog, other, process = Visitor(api, "default", "owner"), Visitor(api, "default", "other"), api.child.process

    refusal = other.get("usage", every="minute")
    assert reason_of(refusal) == (400, "bad_request")
    assert f"more than {MOST_USAGE_ROWS:,} rows" in refusal.json()["detail"]

    def working():
        return [child for child in psutil.Process(process.pid).children() if child.status() == psutil.STATUS_RUNNING]

    async def crowd():
        async with httpx.AsyncClient(base_url=api.url, headers=hog.headers, trust_env=False, timeout=None) as http:
            path = "/v1/pools/default/usage?every=minute&user=busy"
            asking = [asyncio.create_task(http.get(path)) for _ in range(8)]
            await asyncio.to_thread(eventually, lambda: len(working()) == 2)
            assert len((await asyncio.to_thread(other.read, "usage"))["items"]) == 21
            assert not any(task.done() for task in asking)
            for task in asking:
                task.cancel()
            await asyncio.wait(asking)

    asyncio.run(crowd())
    eventually(lambda: not working(), timeout_s=15)
    assert len(hog.read("usage")["items"]) == 21
    workers = psutil.Process(process.pid).children()
    assert api.child.stop() == 0
    assert not any(worker.is_running() for worker in workers)
