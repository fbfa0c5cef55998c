"""Deleting the start of a partition."""

from aiokafka.errors import PolicyViolationError

from fairlog.log.connection import REQUEST_TIMEOUT_MS, Kafka, RefusedError, raise_for
from fairlog.log.internals import DeleteRecordsRequest, SetTopicConfigsRequest
from fairlog.service.patience import Patience

_DELETABLE = {"cleanup.policy": "compact,delete", "retention.ms": "-1", "retention.bytes": "-1"}
_NEW_POLICY_S = 10


class _CompactedError(RefusedError):
    """Kafka deletes nothing from a topic that is only compacted."""


async def delete_before(kafka: Kafka, topic: str, partition: int, offset: int) -> None:
    async def attempt() -> None:
        (node,) = await kafka.by_leader(topic, [partition])
        response = await kafka.ask(
            DeleteRecordsRequest([(topic, [(partition, offset)])], REQUEST_TIMEOUT_MS // 2), node
        )
        if (code := response.topics[0][1][0][2]) == PolicyViolationError.errno:
            raise _CompactedError(f"Kafka refuses to delete from {topic}; add `delete` to its cleanup.policy")
        raise_for(code, topic)

    if offset > (await kafka.start_offsets(topic, [partition]))[partition]:
        await kafka.retrying(attempt)


async def delete_compacted_before(kafka: Kafka, topic: str, partition: int, offset: int) -> None:
    """Compaction alone may keep an old record for ever, so the topic is made to allow this."""

    async def allow() -> None:
        code, message, *_ = (await kafka.ask(SetTopicConfigsRequest(topic, _DELETABLE))).resources[0]
        raise_for(code, f"{topic}: {message}")

    try:
        await delete_before(kafka, topic, partition, offset)
    except _CompactedError:
        await kafka.retrying(allow)
        await Patience(_NEW_POLICY_S).ride_out(
            lambda: delete_before(kafka, topic, partition, offset), lambda error: isinstance(error, _CompactedError)
        )
