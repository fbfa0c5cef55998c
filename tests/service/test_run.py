import sys

from fairlog.stack.child import Child

SERVICE = """
import asyncio
from fairlog.service.run import run_service

async def fail():
    raise KeyError

async def main(health):
    try:
        async with asyncio.TaskGroup() as group:  # on Python 3.11 its failure leaves this task marked as cancelling
            group.create_task(fail())
    except* KeyError:
        pass
    try:
        print("working", flush=True)
        await asyncio.Event().wait()
    finally:
        print("cleaning", flush=True)
        await asyncio.sleep(1)
        print("clean", flush=True)

run_service("test", main)
"""
DEAF_SERVICE = """
import asyncio, contextlib
from fairlog.service.run import run_service

async def main(health):
    with contextlib.suppress(asyncio.CancelledError):
        print("working", flush=True)
        await asyncio.Event().wait()
    await asyncio.Event().wait()

run_service("test", main, cleanup_s=0.1)
"""


def test_the_first_sigterm_stops_a_service_and_a_second_lets_it_finish_cleaning_up(tmp_path):
    with Child("service", [sys.executable, "-c", SERVICE], tmp_path / "log") as service:
        service.wait_until(lambda: "working" in service.output())
        service.process.terminate()
        service.wait_until(lambda: "cleaning" in service.output(), 30)
        assert service.stop() == 0
        assert "clean" in service.output().splitlines()


def test_sigterm_stops_a_service_whose_library_drops_the_cancellation(tmp_path):
    with Child("service", [sys.executable, "-c", DEAF_SERVICE], tmp_path / "log") as service:
        service.wait_until(lambda: "working" in service.output())
        assert service.stop() == 0
