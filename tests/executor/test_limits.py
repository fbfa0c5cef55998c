"""What keeps an executor's time and memory bounded. No server is needed."""

import asyncio
import os

from msgspec.structs import replace

from fairlog.dispatch.orders import Order
from fairlog.executor import shipping
from fairlog.executor.files import remove_old_output
from fairlog.executor.node.accounts import Accounts
from fairlog.executor.node.cgroups import Cgroups
from fairlog.executor.node.share import LocalShare, Site
from fairlog.executor.shipping import Shipper
from tests.dispatch.test_rules import order
from tests.support import eventually

ATTEMPT = replace(order().attempt, submitted="2026-01-01T00:00:00.000Z")


def test_more_pods_than_could_ever_be_listed_are_refused(tmp_path):
    pods = replace(ATTEMPT.pod_sets[0], count=2 * 10**12, nodes={"a": 10**12, "b": 10**12})
    parts = {"machine": None, "nursery": None, "accounts": Accounts(None), "cgroups": Cgroups(None)}
    site = Site(node="b", folder=tmp_path, shipper=Shipper(), on_change=lambda: None, **parts)
    share = LocalShare(site, Order(id="huge", attempt=replace(ATTEMPT, pod_sets=(pods,))))
    share.prepare((), ())
    (chunk,) = site.shipper.chunks()
    assert (share.state, chunk.source.pod, chunk.source.pod_count) == ("failed", 10**12, 2 * 10**12)
    assert b"too many of its pods are on one node, which runs 256" in chunk.data


async def test_output_that_nobody_takes_is_given_up_and_removed(tmp_path, monkeypatch):
    monkeypatch.setattr(shipping, "MOST_CLOSED_FILES", 2)
    shipper, (running, *ended) = Shipper(), [tmp_path / f"{number}.log" for number in range(6)]
    for path in (running, *ended):
        path.write_text(path.stem)
        os.utime(path, (0, 0))
        shipper.open(ATTEMPT, path)
    shipper.chunks()
    for path in ended:
        shipper.close(path)
    assert [chunk.data for chunk in shipper.chunks()] == [b"4", b"5", b"0"]

    removing = asyncio.create_task(remove_old_output(tmp_path, 60, shipper))
    await asyncio.to_thread(eventually, lambda: list(tmp_path.iterdir()) == [running])
    removing.cancel()
