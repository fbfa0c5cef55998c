"""What the tests of the log and of the scheduler share."""

import json

from confluent_kafka import Producer
from confluent_kafka.admin import AdminClient

from fairlog.log.names import home_partition
from fairlog_schemas.records import read_record


def record(**event):
    return read_record(json.dumps(event).encode())


def pool_on(partition, partitions=4):
    return next(name for name in (f"pool-{n}" for n in range(1000)) if home_partition(name, partitions) == partition)


def producer(settings, **options):
    """librdkafka's, as a sender in another language would use."""
    dotted = {name.replace("_", "."): value for name, value in options.items()}
    return Producer({"bootstrap.servers": settings.kafka, "log_level": 0, **dotted})


def send(sender, topic, *values, **options):
    failures = []
    for value in values:
        sender.produce(topic, value, on_delivery=lambda error, _: error and failures.append(error), **options)
    assert sender.flush(60) == 0
    assert not failures


def admin(settings):
    return AdminClient({"bootstrap.servers": settings.kafka, "log_level": 0})


def finish(futures):
    for future in futures.values():
        future.result(60)
