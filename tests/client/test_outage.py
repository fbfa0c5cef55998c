import asyncio
from contextlib import aclosing

import pytest

from fairlog.client import UnavailableError, connect
from fairlog.stack.kafka import KafkaCluster
from tests.client.test_client import TWO_CPUS, kinds, work
from tests.support.commands import Spawner


@pytest.fixture
def own_broker(local_programs, tmp_path):
    with KafkaCluster(tmp_path / "kafka") as cluster:
        env = {"FAIRLOG_KAFKA": cluster.bootstrap_servers, "FAIRLOG_PARTITIONS": "1"}
        spawner = Spawner(env, tmp_path / "logs")
        spawner("scheduler")
        yield cluster, env
        spawner.stop_all()


async def test_sending_and_following_ride_out_a_killed_broker_and_nothing_happens_twice(own_broker):
    cluster, env = own_broker
    outages = []
    async with (
        connect(env, patience_s=None, on_outage=outages.append) as client,
        connect(env, patience_s=0) as impatient,
        aclosing(client.follow("mine")) as updates,
    ):

        async def admissions(count):
            admitted = []
            while len(admitted) < count:
                admitted += [attempt.name for attempt in (await anext(updates)).admitted]
            return admitted

        names = [f"w{number}" for number in range(10_000)]
        await client.send(TWO_CPUS)
        sending = asyncio.create_task(client.send([work(name, cpu=0) for name in names]))
        before = await admissions(1)
        cluster.kill()
        assert not sending.done()
        following = asyncio.create_task(admissions(len(names) + 1 - len(before)))
        with pytest.raises(UnavailableError, match="cannot reach"):
            await impatient.publish([work("given-up")])
        while not outages:  # noqa: ASYNC110
            await asyncio.sleep(0.1)
        meanwhile = asyncio.create_task(client.send([work("meanwhile", cpu=0)]))
        await asyncio.to_thread(cluster.start)

        entries = await sending + await meanwhile
        assert [kinds(entry) for entry in entries] == [["Queued", "Admitted"]] * (len(names) + 1)
        assert [name for name in before + await following if name != "meanwhile"] == names
        assert isinstance(outages[0], UnavailableError)
        assert outages[-1] is None
