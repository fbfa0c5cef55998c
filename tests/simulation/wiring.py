"""Connects the real services to a simulated world, and shrinks their limits so that a short run meets them."""

import asyncio
import sys
import time
from contextlib import ExitStack, asynccontextmanager, contextmanager, nullcontext
from functools import partial
from unittest.mock import patch

from fairlog.log import connection, entries, group, reader, snapshots, stops, topics, writer
from fairlog.projector import metrics as projector_metrics
from fairlog.projector import partition as projector_partition
from fairlog.readmodel import connection as redis_connection
from fairlog.scheduler import pools, service, session
from tests.simulation.clients import SimulatedKafka, SimulatedMembership, SimulatedProducer, SteppedConnection

_PACKAGES = ("fairlog.log.", "fairlog.scheduler.", "fairlog.projector.", "fairlog.service.", "fairlog.readmodel.")


@contextmanager
def wired(world):
    replacements = {id(real): simulated for real, simulated in _replacements(world)}
    modules = [module for name, module in sys.modules.items() if name.startswith(_PACKAGES)]
    with ExitStack() as stack:
        for module in modules:
            for name, value in list(vars(module).items()):
                if id(value) in replacements:
                    stack.enter_context(patch.object(module, name, replacements[id(value)]))
            if hasattr(module, "logger"):
                stack.enter_context(patch.object(module, "logger", world.logger))
        for module, name, value in _limits(world.chance):
            stack.enter_context(patch.object(module, name, value))
        yield


def _replacements(world):
    async def ask(answer):
        with connection.explained(world.settings):
            return await world.kafka_network.send(answer)

    @asynccontextmanager
    async def open_writer(settings, transactional_id=None):
        producer = SimulatedProducer(world, transactional_id)
        with connection.explained(settings):
            await producer.start()
        yield writer.Writer(settings, producer)

    def connect_to_redis(settings, _timeout_s):
        return nullcontext(SteppedConnection(settings.topic_prefix, world.redis, world.redis_network.send))

    return [
        (time, asyncio.get_running_loop().as_time_module()),
        (connection.connect, lambda _: nullcontext(SimulatedKafka(world))),
        (reader.FetchRequest, lambda *fields: fields),
        (connection.DescribeTopicsRequest, lambda *fields: (SimulatedKafka.describe_topics, *fields)),
        (connection.OffsetRequest, lambda *fields: (SimulatedKafka.list_offsets, *fields)),
        (writer.open_writer, open_writer),
        (topics.open_log, lambda _: ask(lambda: world.log)),
        (topics.read_log, lambda _: ask(lambda: world.log)),
        (topics.read_topic_ids, lambda _: ask(dict)),
        (topics.unsafe_settings, lambda _: ask(list)),
        (stops.note_stop, lambda *_: ask(list)),
        (group.describe_group, lambda _, role: ask(world.groups[role].describe)),
        (group.Membership, partial(SimulatedMembership, world)),
        (redis_connection.connect, connect_to_redis),
        (projector_metrics.exported_metrics, lambda: nullcontext(projector_metrics.Metrics())),
    ]


def _limits(chance):
    return [
        (entries, "PART_BYTES", chance.choice([400, 900_000])),
        (snapshots, "PART_BYTES", chance.choice([300, 900_000])),
        (service, "Session", partial(session.Session, smallest_tail_bytes=chance.choice([1, 4000, 2**21]))),
        (pools, "_TAIL_PER_SNAPSHOT_BYTE", chance.choice([1, 2])),
        (session, "_LEAST_COMMIT_BYTES", chance.choice([1000, 2**18])),
        (session, "_BACKLOG_RECORDS", chance.choice([2, 500])),
        (projector_partition, "_LEAST_ENTRIES_PER_SNAPSHOT", chance.choice([5, 10_000])),
        (projector_partition, "_ENTRIES_PER_WRITE", chance.choice([2, 5000])),
    ]
