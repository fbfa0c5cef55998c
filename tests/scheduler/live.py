"""Starting scheduler processes, and watching what they do."""

import asyncio
import json

import httpx

from fairlog.log.ledger import read_ledger
from fairlog.log.publisher import publish, publish_and_wait
from fairlog.log.status import read_status
from tests.log.helpers import pool_on, record
from tests.support.waiting import eventually

POOLS = [pool_on(partition) for partition in range(4)]


def collect(iterator):
    async def run():
        return [item async for item in iterator]

    return asyncio.run(run())


def ledger(settings, **options):
    return [line.line for lines in collect(read_ledger(settings, **options)) for line in lines]


def put(settings, events):
    asyncio.run(publish(settings, [record(**event) for event in events]))


def verdicts(settings, events):
    return asyncio.run(publish_and_wait(settings, [record(**event) for event in events], timeout_s=90))


def logs(child):
    return [json.loads(line) for line in child.output().splitlines()]


def await_log(child, text):
    child.wait_until(lambda: text in child.output(), 90)
    return next(line for line in logs(child) if text in json.dumps(line))


def await_shares(settings, *sizes):
    def shares():
        group = asyncio.run(read_status(settings)).schedulers
        assert group.stable
        assert sorted(len(member.partitions) for member in group.members) == list(sizes)
        return group.members

    return eventually(shares)


def await_no_lag(settings):
    eventually(lambda: not any(partition.lag for partition in asyncio.run(read_status(settings)).partitions))


def start(spawn, service="scheduler", **options):
    child = spawn(service, "--http", "127.0.0.1:0", **options)
    child.url = f"http://127.0.0.1:{await_log(child, 'listening')['port']}"
    eventually(lambda: get(child, "/readyz").status_code == 200)
    return child


def get(child, path):
    return httpx.get(child.url + path, trust_env=False)
