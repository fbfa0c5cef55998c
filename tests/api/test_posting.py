import json
import socket
import time
from concurrent.futures import ThreadPoolExecutor

import pytest

from fairlog.remote.wire import MAX_BODY_BYTES, MAX_EVENTS
from fairlog.stack.ports import LOOPBACK, free_port
from tests.api.system import Api, Visitor, about, reason_of, work
from tests.support import eventually
from tests.support.certificates import make_security


def kinds(entry):
    return [decision["type"] for decision in entry["decisions"]]


def test_an_event_is_answered_with_its_entry_and_a_rejection_with_a_problem_that_holds_it(anyone):
    accepted, rejected = anyone.post(work("a")), anyone.post(work("a"))
    assert kinds(accepted.json()) == ["queued", "admitted"]
    assert reason_of(rejected) == (422, "already_live")
    assert anyone.ledger()[-2:] == [accepted.json(), rejected.json()["entry"]]


def test_many_events_each_get_a_verdict_and_a_malformed_one_leaves_no_entry(anyone):
    events = [work("a"), {"type": "workload.submited"}, about("b", "cancelled"), about("a", "finished")]
    lines = "\ufeff" + "".join(json.dumps(event | {"pool": anyone.pool}) + "\r\n\r\n" for event in events)
    as_lines = anyone.api.http.post("/v1/events", content=lines, headers={"Content-Type": "application/x-ndjson"})
    for response in (as_lines, anyone.post(events)):
        verdicts = [(one["status"], one.get("reason"), "entry" in one) for one in response.json()["items"]]
        assert verdicts == [(200, None, True), (422, "unknown_type", False), (422, "not_live", True), (200, None, True)]


def test_numbers_reach_the_ledger_as_they_were_written(anyone):
    body = json.dumps(work("a", cpu="N", pool=anyone.pool, payload="N")).replace('"N"', "0.10000000000000000000001")
    assert anyone.api.http.post("/v1/events", content=body).text.count("0.10000000000000000000001") == 3


def test_a_key_makes_a_retry_a_duplicate_and_never_collides_with_another_callers(as_user):
    owner, key = as_user("owner"), {"Idempotency-Key": "k"}
    first = owner.post(work("a"), key).json()
    assert first["event"]["id"] == "owner:k"
    assert owner.post(work("a"), {"Idempotency-Key": '"k"'}).json()["decisions"] == [
        {"type": "duplicate", "of": first["seq"]}
    ]
    batch = {"type": "batch", "events": [work("d", id="owner:k")]}
    for entry in (
        as_user("other").post(work("b"), key).json(),
        *as_user("other").send(work("c", id="owner:k1"), batch),
    ):
        assert "queued" in kinds(entry)
    many = [about("a", "finished"), work("e", id="x" * 1024)]
    assert [one["status"] for one in owner.post(many, key).json()["items"]] == [200, 200]
    assert [kinds(one["entry"]) for one in owner.post(many, key).json()["items"]] == [["duplicate"]] * 2


def test_callers_at_once_get_their_own_verdicts_and_see_them_on_another_instance(anyone, as_user):
    def submit_and_look(name):
        return as_user("owner").post(work(name)).json()["event"]["name"], list(anyone.states(name=name))

    names = [f"w{number}" for number in range(24)]
    with ThreadPoolExecutor(8) as threads:
        assert list(threads.map(submit_and_look, names)) == [(name, [name]) for name in names]


def test_an_answer_waits_for_a_view_that_lags(system, anyone):
    system.projector.pause()
    with ThreadPoolExecutor(1) as thread:
        try:
            seen = thread.submit(lambda: anyone.post(work("a")) and anyone.states())
            eventually(lambda: anyone.ledger()[-1]["event"]["name"] == "a")
            time.sleep(0.2)
        finally:
            system.projector.resume()
        assert seen.result() == {"a": "admitted"}


@pytest.mark.parametrize(
    ("body", "headers", "expected"),
    [
        (b"", {}, (400, "bad_request")),
        (b'{"type": "pool.set"}\n{"type": "pool.set"}', {}, (400, "bad_request")),
        (b"7", {}, (400, "bad_request")),
        (b'{"type": "flavor.set", "name": "\xff"}', {}, (400, "bad_request")),
        (b'{"type": "pool.set", "pool": "../x"}', {}, (400, "bad_request")),
        (b"[" * 100_000, {}, (400, "bad_request")),
        (b'{"type": "pool.set"}', {"Idempotency-Key": "k" * 1001}, (400, "bad_request")),
        (b'{"type": "pool.set"}', {"Content-Encoding": "gzip"}, (415, "compressed_body")),
        (json.dumps(work("a", payload="x" * 1_000_000)), {}, (413, "record_too_large")),
        (json.dumps([{}] * (MAX_EVENTS + 1)), {}, (413, "too_large")),
        ([b" " * MAX_BODY_BYTES, b"{}"], {}, (413, "too_large")),
    ],
    ids=lambda _: "",
)
def test_a_body_that_cannot_be_used_is_a_problem(system, body, headers, expected):
    assert reason_of(system.unguarded.http.post("/v1/events", content=body, headers=headers)) == expected


def test_a_body_past_the_limit_is_refused_before_it_is_sent(system):
    with socket.create_connection((LOOPBACK, system.unguarded.port), timeout=10) as connection:
        connection.sendall(b"POST /v1/events HTTP/1.1\r\nHost: localhost\r\nContent-Length: 2000001\r\n\r\n")
        assert connection.recv(100).startswith(b"HTTP/1.1 413")


def test_over_tls_and_without_its_servers_it_says_what_is_down_and_limits_each_callers_rate(system, tmp_path):
    nowhere = {"FAIRLOG_KAFKA": f"{LOOPBACK}:{free_port()}", "FAIRLOG_REDIS": f"redis://{LOOPBACK}:{free_port()}"}
    options = ("--identity", system.identity, "--rate", 3, "--tls-cert", make_security(tmp_path).server_pem_file)
    api = Api(system.spawn, *options, env=nowhere)
    api.http.base_url = api.url.replace("http", "https")
    api.child.wait_until(lambda: '"ready"' in api.child.output())
    with api.http:
        assert api.http.get("/readyz").text == "Kafka is unavailable\nRedis is unavailable\n"
        assert api.http.get("/healthz").text == "ok\n"
        admin = Visitor(api, "p", "admin")
        assert {reason_of(admin.get("queues")), reason_of(admin.post(work("a")))} == {(503, "unavailable")}
        answers = (Visitor(api, "p", "owner").get("/v1/me") for _ in range(200))
        refused = next(answer for answer in answers if answer.is_error)
        assert (reason_of(refused), refused.headers["Retry-After"]) == ((429, "too_many_requests"), "1")
        assert Visitor(api, "p", "other").get("/v1/me").is_success
    assert api.child.stop() == 0


def test_a_key_that_comes_again_with_another_event_is_refused(as_user):
    owner, key = as_user("owner"), {"Idempotency-Key": "run-17"}
    first = owner.post(work("a", payload={"x": 1, "y": 2}), key).json()
    reordered = dict(reversed(work("a", payload={"y": 2, "x": 1}).items()))
    assert owner.post(reordered, key).json()["decisions"] == [{"type": "duplicate", "of": first["seq"]}]
    for other in (work("b"), work("a", payload={"x": 1, "y": 3}), {"type": "batch", "events": [work("b")]}):
        refusal = owner.post(other, key)
        assert reason_of(refusal) == (422, "idempotency_key_reused")
        assert f"seq {first['seq']};" in refusal.json()["detail"]

    many = [work("c"), about("a", "cancelled"), work("d")]
    owner.post(many, key)
    owner.send(about("a", "released"), work("a"))  # so the API ties the same cancellation to another uid
    verdicts = owner.post([*many[:2], work("e"), work("f")], key).json()["items"]
    assert [verdict["status"] for verdict in verdicts] == [200, 200, 422, 200]
    assert set(owner.states(state="live")) == {"a", "c", "d", "f"}
