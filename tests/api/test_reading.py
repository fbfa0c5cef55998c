import asyncio
import json
from itertools import islice

import httpx
import pytest

from tests.api.system import Visitor, about, reason_of, team, work

VIEWS = ("queues", "nodes", "users", "groups", "reservations", "config", "workloads")


def pages(visitor, route, **parameters):
    page = visitor.read(route, **parameters)
    names = [[item["name"] for item in page["items"]]]
    return names + (pages(visitor, route, **parameters | {"after": page["next"]}) if "next" in page else [])


def test_a_workload_waits_is_explained_starts_and_every_page_can_be_seen_as_it_was(anyone):
    anyone.send({"type": "pool.set", "nodes": True}, {"type": "node.set", "name": "n", "capacity": {"cpu": 9}})
    (_, waits) = anyone.send(work("first", cpu=2, user="ana"), work("job", cpu=2))
    then = {route: anyone.read(route)["items"] for route in VIEWS}
    explained = anyone.read("explanation", workload="job")
    assert explained["reasons"][0]["code"] == "quota"
    anyone.send(team(4) | {"actor": "ops"})
    assert anyone.read("explanation", workload="job")["state"] == anyone.states()["job"] == "admitted"
    for at in (waits["seq"], waits["time"]):
        assert {route: anyone.read(route, at=at)["items"] for route in VIEWS} == then
        assert anyone.read("explanation", workload="job", at=at)["reasons"] == explained["reasons"]
    timeline = anyone.read("explanation", workload="default/job", timeline=True)["timeline"]
    assert [spell["code"] for spell in timeline] == ["quota", "admitted"]
    (change,) = anyone.read("history", limit=1)["items"][0]["actions"]
    assert (change["actor"], change["changes"][0]["after"]) == ("ops", "4")
    assert {row["user"] for row in anyone.read("usage", every="minute")["items"]} == {"ana", ""}
    assert anyone.read("usage", at=waits["seq"])["until"] == waits["time"]
    first, *_, last = ({"seq": entry["seq"], "time": entry["time"]} for entry in anyone.ledger())
    assert anyone.read("extent") == {"first": first, "last": last}
    assert [pool["seq"] for pool in anyone.read("/v1/pools", at=3)["items"] if pool["name"] == anyone.pool] == [3]


def test_lists_are_filtered_and_paged(anyone):
    nodes = [{"type": "node.set", "name": name} for name in ("a1", "a2", "a3", "b")]
    anyone.send({"type": "pool.set", "nodes": True}, *nodes, *(work(f"w{n}", user=f"u{n % 2}") for n in range(5)))
    assert pages(anyone, "nodes", prefix="a", limit=2) == [["a1", "a2"], ["a3"]]
    assert pages(anyone, "workloads", user="u0", state="waiting,ended", limit=2) == [["w0", "w2"], ["w4"]]


@pytest.mark.parametrize(
    ("route", "parameters", "expected"),
    [
        ("workloads", {"usr": "ana"}, (400, "bad_request")),
        ("workloads", {"limit": 10_001}, (400, "bad_request")),
        ("workloads", {"state": ["waiting", "running"]}, (400, "bad_request")),
        ("queues", {"at": "yesterday"}, (400, "bad_request")),
        ("queues", {"at": "2000-01-01"}, (404, "not_found")),
        ("queues", {"at": 99}, (404, "not_found")),
        ("explanation", {"workload": "none"}, (404, "not_found")),
        ("/v1/pools/unheard-of/queues", {}, (404, "no_such_pool")),
        ("/v1/pools/unheard-of/history", {}, (404, "no_such_pool")),
        ("/v1/pools/unheard-of/usage", {}, (404, "no_such_pool")),
        ("/v1/pools/unheard-of/explanation", {"workload": "a", "timeline": True}, (404, "no_such_pool")),
        ("/v1/nothing", {}, (404, "not_found")),
        ("/%2e%2e/app.py", {}, (404, "not_found")),
        ("/v1/events", {}, (405, "method_not_allowed")),
    ],
)
def test_a_question_that_has_no_answer_is_a_problem(anyone, route, parameters, expected):
    response = anyone.get(route, **parameters)
    assert reason_of(response) == expected
    assert " --" not in response.json()["detail"]


def test_requests_are_counted_by_route_and_not_by_path(anyone):
    anyone.read("queues")
    assert '_count{route="/v1/pools/{pool}/queues",status="200"}' in anyone.get("/metrics").text


def test_a_stream_begins_at_the_present_and_resumes_on_another_instance(anyone, as_user):
    with anyone.stream() as events:
        sent = anyone.send(work("a"), about("a", "finished"), work("b"))
        seen = next(events)
    with as_user("admin").stream({"Last-Event-ID": seen["id"]}, after=0) as events:
        sent += anyone.send(work("c"))
        received = [seen, *islice(events, 3)]
    assert [(int(event["id"]), json.loads(event["data"])) for event in received] == [(one["seq"], one) for one in sent]


def test_any_moment_of_a_long_ledger_is_found_among_other_pools_entries(anyone):
    neighbours = [Visitor(anyone.api, f"{anyone.pool}-{number}") for number in range(4)]
    start = len(anyone.ledger())
    for hundreds in range(0, 2400, 600):
        anyone.send(*(work(f"w{hundreds + number}", cpu=3) for number in range(600)))
        for neighbour in neighbours:
            neighbour.send(*[{"type": "pool.set"}] * 100)
    anyone.send(*(work(name, payload="x" * 900_000) for name in ("large", "larger")))  # entries of several records
    for count in (2399, 1700, 1, 1000, 1701, 2400, 993):
        assert anyone.read("workloads", at=start + count, limit=1)["total"] == count
        assert [entry["seq"] - start for entry in anyone.ledger(after=start + count, limit=2)] == [count + 1, count + 2]


async def test_many_reads_at_once_are_all_served(anyone):
    routes = ["workloads", "queues", "nodes", "config"] * 45 + ["queues?at=2", "usage", "extent"] * 5
    limits = httpx.Limits(max_connections=None)
    async with httpx.AsyncClient(base_url=anyone.api.url, trust_env=False, timeout=120, limits=limits) as http:
        responses = await asyncio.gather(*(http.get(f"/v1/pools/{anyone.pool}/{route}") for route in routes))
    assert {response.status_code for response in responses} == {200}


def test_the_longest_waits_come_first_with_a_reason_of_a_flavor_that_could_serve_them(anyone):
    empty_first = [{"flavor": "none", "resources": {"cpu": {"nominal": 0}}}, *team(2)["quotas"]]
    anyone.send({"type": "flavor.set", "name": "none"}, team(2) | {"quotas": empty_first}, work("runs", cpu=2))
    anyone.send(work("z", user="ana"), work("paused"), work("a", user="bo", priority=9), work("m", user="ana"))
    anyone.send({"type": "workload.updated", "name": "paused", "active": False})
    page = anyone.read("waits", limit=2)
    assert page["total"] == 3
    assert [(each["workload"], each["reason"]["flavor"]) for each in page["items"]] == [
        ("default/z", "f"),
        ("default/a", "f"),
    ]
    assert [each["workload"] for each in anyone.read("waits", user="ana")["items"]] == ["default/z", "default/m"]
