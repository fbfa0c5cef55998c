import json
from base64 import b64encode

import pytest
from confluent_kafka import Producer

from fairlog_schemas.cloudevents import from_kafka
from fairlog_schemas.events import FlavorSet
from fairlog_schemas.records import read_record
from tests.support import eventually
from tests.support.commands import Cli

ATTRIBUTES = {"specversion": "1.0", "id": "1", "source": "/ci", "type": "flavor.set"}


def read(**changes):
    record = read_record(json.dumps(ATTRIBUTES | {"data": {"name": "f"}} | changes).encode())
    assert read_record(record.json) == record
    return record


def packed(data):
    return b64encode(data).decode()


def test_the_envelope_gives_what_the_data_lacks():
    plain = FlavorSet(id="/ci 1", name="f")
    assert read().event == read(type="fairlog.flavor.set", traceparent="x").event == plain
    assert read(data=None, data_base64=packed(b'{"name":\n"f"}')).event == plain
    assert read(pool="gpu").pool == "gpu"
    own = {"type": "flavor.set", "id": "mine", "pool": "cpu", "name": "f"}
    assert read(type="org.example.any", pool="gpu", data=own).event == FlavorSet(id="mine", pool="cpu", name="f")


@pytest.mark.parametrize(
    ("changes", "reason", "begins"),
    [
        ({"specversion": "0.3"}, "invalid_cloudevent", "specversion:"),
        ({"source": None}, "invalid_cloudevent", "source:"),
        ({"id": 7}, "invalid_cloudevent", "id:"),
        ({"data": "text"}, "invalid_cloudevent", "data:"),
        ({"data": ATTRIBUTES}, "invalid_cloudevent", "data:"),
        ({"data_base64": "é"}, "invalid_cloudevent", "data_base64:"),
        ({"data_base64": packed(b'{"name":"\xff"}')}, "invalid_cloudevent", "data:"),
        ({"data_base64": packed(b'{"name":' + b"[" * 50_000)}, "too_deep", "the event"),
        ({"data": {}}, "missing_field", "name:"),
    ],
)
def test_a_faulty_one_is_a_rejection_that_names_the_field(changes, reason, begins):
    rejection = read(**changes).event
    assert (rejection.reason, rejection.message[: len(begins)]) == (reason, begins)


def test_other_headers_leave_a_record_as_it_is():
    assert from_kafka(b"{}", [("ce_id", b"1"), ("ce_specversion", None), ("trace", b"\xff")]) == b"{}"


def test_every_mode_gives_the_same_event_over_http_and_on_kafka(system, anyone):
    def attributes(number):
        return ATTRIBUTES | {"id": f"é{number}", "pool": anyone.pool}

    data, http, before = {"name": "g"}, anyone.api.http, len(anyone.ledger())
    http.post(
        "/v1/events", json=attributes(0) | {"data": data}, headers={"Content-Type": "application/cloudevents+json"}
    )
    http.post("/v1/events", json=[attributes(1) | {"data": data}])
    http.post("/v1/events", json=data, headers={f"CE-{k}": v.replace("é", "%C3%A9") for k, v in attributes(2).items()})
    producer, topic = Producer({"bootstrap.servers": system.env["FAIRLOG_KAFKA"]}), system.env["FAIRLOG_TOPIC_PREFIX"]
    for partition in (0, 1):  # one of them has to be forwarded
        structured, binary = attributes(3 + partition), {f"ce_{k}": v for k, v in attributes(5 + partition).items()}
        producer.produce(f"{topic}.events", json.dumps(structured | {"data": data}), partition=partition)
        producer.produce(f"{topic}.events", json.dumps(data), partition=partition, headers=binary)
    assert producer.flush(30) == 0
    eventually(lambda: len(anyone.ledger(after=before)) == 7)
    events = sorted((entry["event"] for entry in anyone.ledger(after=before)), key=lambda event: event["id"])
    assert events == [{"type": "flavor.set", "id": f"/ci é{n}", "pool": anyone.pool, "name": "g"} for n in range(7)]
    Cli(system.env)("verify", "--pool", anyone.pool, check=True)
