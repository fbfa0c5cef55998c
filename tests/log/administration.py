"""What a cluster's administrator does to it. librdkafka has no call for quotas or for reassignments."""

import asyncio

from aiokafka.protocol.admin import AlterPartitionReassignmentsRequest
from aiokafka.protocol.api import Request, RequestStruct, Response
from aiokafka.protocol.types import Array, Boolean, Float64, Int16, Int32, Schema, String
from confluent_kafka import ElectionType, TopicPartition
from confluent_kafka.admin import AlterConfigOpType, ConfigEntry, ConfigResource

from fairlog.log.connection import connect
from tests.log.helpers import admin, finish

_TEXT = String("utf-8")
_ENTITY = Array(("type", _TEXT), ("name", _TEXT))


class _QuotasAltered(Response):
    API_KEY, API_VERSION = 49, 0
    SCHEMA = Schema(("throttle_time_ms", Int32), ("entries", Array(("code", Int16), ("why", _TEXT), ("of", _ENTITY))))


class _AlterQuotas(RequestStruct):
    API_KEY, API_VERSION, RESPONSE_TYPE = 49, 0, _QuotasAltered
    _CHANGES = Array(("key", _TEXT), ("value", Float64), ("remove", Boolean))
    SCHEMA = Schema(("entries", Array(("entity", _ENTITY), ("changes", _CHANGES))), ("validate_only", Boolean))


class _AlterQuotasRequest(Request[_AlterQuotas]):
    API_KEY = 49

    def __init__(self, rates):
        self._changes = [(name, float(rate or 0), rate is None) for name, rate in rates.items()]

    def build(self, request_struct_class):
        return request_struct_class([([("client-id", "fairlog")], self._changes)], False)


def _ask(settings, request):
    async def ask():
        async with connect(settings) as kafka:
            return await kafka.retrying(lambda: kafka.ask(request))

    return asyncio.run(ask())


def set_quotas(settings, **bytes_per_s):
    """Such as `consumer_byte_rate=1000`, for fairlog's clients. None lifts one."""
    assert [code for code, *_ in _ask(settings, _AlterQuotasRequest(bytes_per_s)).entries] == [0]


def placement(settings, topic):
    """Each partition's `leader`, `replicas` and `isrs`."""
    return admin(settings).list_topics(timeout=30).topics[topic].partitions


def move_leaders(settings, topics):
    """Prefer each partition's next replica, and hold an election. Return how many leaders that moved."""
    client = admin(settings)
    found = client.list_topics(timeout=30).topics
    orders = [
        (topic, [(number, [*one.replicas[1:], one.replicas[0]]) for number, one in found[topic].partitions.items()])
        for topic in topics
    ]
    assert _ask(settings, AlterPartitionReassignmentsRequest(30_000, orders)).error_code == 0
    partitions = [TopicPartition(topic, number) for topic, numbered in orders for number, _ in numbered]
    outcomes = client.elect_leaders(ElectionType.PREFERRED, partitions).result(60)
    return sum(error is None for error in outcomes.values())


def configure(settings, topic, config):
    changes = [ConfigEntry(*pair, incremental_operation=AlterConfigOpType.SET) for pair in config.items()]
    client = admin(settings)
    finish(client.incremental_alter_configs([ConfigResource("topic", topic, incremental_configs=changes)]))


def delete_head(settings, topic, partition, before):
    client = admin(settings)
    finish(client.delete_records([TopicPartition(topic, partition, before)]))


def delete_topic(settings, topic):
    client = admin(settings)
    finish(client.delete_topics([topic]))
