import json

import pytest
from msgspec import Raw

from fairlog_schemas.records import MAX_DEPTH, MAX_RECORD_BYTES, UnreadableRecordError, read_record, read_recorded_event


def work(more):
    return b'{"type":"workload.submitted","name":"w","pod_sets":[{}],%s}' % more


@pytest.mark.parametrize(
    ("value", "cause"),
    [
        (b"", "not a JSON object"),
        (b"[]", "not a JSON object"),
        (b"{} {}", "not a JSON object"),
        (b"[" * 100_000, "not a JSON object"),
        (work(b'"payload":"\xff"'), "not UTF-8"),
        (work(b'"user":"\\ud800"'), "not a JSON object"),
        (work(b'"pool":7'), "no usable name"),
        (work(b'"pool":"a\\n"'), "no usable name"),
    ],
    ids=lambda value: repr(value[-20:]),
)
def test_bytes_that_belong_to_no_pool_are_unreadable(value, cause):
    with pytest.raises(UnreadableRecordError, match=cause):
        read_record(value)


@pytest.mark.parametrize(
    ("value", "reason", "field"),
    [
        (b"{}", "missing_field", "type"),
        (b'{"type":"pool.sett"}', "unknown_type", "type"),
        (b'{"type":"flavor.set","name":null}', "missing_field", "name"),
        (b'{"type":"batch","events":[{"type":"batch","events":[]}]}', "invalid_batch", "events[0].type"),
        (work(b'"priorty":1'), "unknown_field", "priorty"),
        (work(b'"priority":1.0'), "invalid_field", "priority"),
        (work(b'"priority":' + b"9" * 5000), "invalid_field", "priority"),
        (b'{"type":"node.set","name":"n","capacity":{"cpu":-1}}', "invalid_quantity", "capacity.cpu"),
        (b'{"type":"node.set","name":"n","capacity":{"cpu":true}}', "invalid_quantity", "capacity.cpu"),
        (b'{"type":"node.set","name":"n","capacity":{"cpu":1e19}}', "quantity_too_large", "capacity.cpu"),
    ],
    ids=lambda value: repr(value[-20:]),
)
def test_an_invalid_event_is_rejected_with_its_field(value, reason, field):
    rejection = read_record(value).event
    assert (rejection.reason, rejection.message.partition(":")[0]) == (reason, field)


def test_null_is_the_same_as_absent():
    assert read_record(work(b'"priority":null,"pool":null')).event == read_record(work(b'"priority":0')).event


def test_the_limits_are_exact_and_brackets_in_text_do_not_count():
    def nested(depth):
        return work(b'"payload":' + b"[" * (depth - 1) + b"]" * (depth - 1))

    def sized(size_bytes):
        return work(b'"payload":"%s"' % (b"[" * (size_bytes - len(work(b'"payload":""')))))

    assert read_record(nested(MAX_DEPTH)).event.name == read_record(sized(MAX_RECORD_BYTES)).event.name == "w"
    assert read_record(nested(MAX_DEPTH + 1)).event.reason == "too_deep"
    assert read_record(sized(MAX_RECORD_BYTES + 1)).event.reason == "record_too_large"


def test_an_event_past_a_limit_leaves_a_stand_in_that_is_rejected_alike():
    record = read_record(work(b'"pool":"p","id":"e1","payload":' + b"[" * 100_000 + b"]" * 100_000))
    assert (record.pool, json.loads(record.json)["id"]) == ("p", "e1")
    assert read_record(record.json) == record


def test_a_payload_loses_its_white_space_like_the_rest_of_the_event():
    record = read_record(b'{"type": "workload.submitted", "name": "x", "pod_sets": [{}], "payload": {\n  "a": 1.50\n}}')
    assert bytes(record.event.payload) == b'{"a":1.50}'


def test_a_recorded_event_whose_payload_is_not_utf_8_is_damage():
    assert bytes(read_recorded_event(Raw(work('"payload":"é"'.encode()))).payload).decode() == '"é"'
    with pytest.raises(ValueError, match="not UTF-8"):
        read_recorded_event(Raw(work(b'"payload":"\xff"')))
