"""Every route and every type of event, against every role."""

import json
from concurrent.futures import ThreadPoolExecutor
from itertools import islice
from typing import get_args

from fairlog.api.app import ROUTES
from fairlog_schemas.events import AnyEvent
from tests.api.system import GROUPS, SECRET, Visitor, about, reason_of, team, work
from tests.support import eventually

PEOPLE = {"owner", "other", "lead", "elsewhere", "admin"}
ADMIN = {"admin"}
MANAGERS = {"owner", "lead", "admin"}
REPORTERS = {"runner", "admin"}
NAMED = {"name": "x"}
# Each type's other fields, and who may send it. `job` is `owner`'s, runs in `team`, and names `runner`'s executor.
EVENTS = {
    **{f"{kind}.deleted": ({}, ADMIN) for kind in ("pool", "placement")},
    **{
        f"{kind}.{verb}": (NAMED, ADMIN)
        for kind in ("flavor", "cohort", "cluster_queue", "namespace", "node", "admission_check")
        for verb in ("set", "deleted")
    },
    **dict.fromkeys(
        ("node.cordoned", "node.uncordoned", "local_queue.deleted", "priority_class.deleted"), (NAMED, ADMIN)
    ),
    "pool.set": ({}, ADMIN),
    "pool.upgraded": ({"rules": 2}, ADMIN),
    "ledger.redacted": ({"workloads": {}}, ADMIN),
    "budget.set": (NAMED | {"user": "u", "hours": {"cpu": 1}}, ADMIN),
    "window.set": (NAMED | {"from": "2030-01-01T00:00:00Z", "until": "2030-01-02T00:00:00Z"}, ADMIN),
    **dict.fromkeys(("budget.deleted", "window.deleted"), (NAMED, ADMIN)),
    "topology.set": (NAMED | {"levels": ["rack"]}, ADMIN),
    "topology.deleted": (NAMED, ADMIN),
    "workload.checked": ({"name": "job", "check": "approval", "state": "ready"}, ADMIN),
    "workload.displaced": ({"name": "job", "nodes": ["n"]}, REPORTERS),
    "placement.set": ({"rules": []}, ADMIN),
    "local_queue.set": (NAMED | {"cluster_queue": "team"}, ADMIN),
    "priority_class.set": (NAMED | {"value": 1}, ADMIN),
    "limits.set": ({"cluster_queue": "team", "limits": []}, ADMIN),
    "limits.deleted": ({"cluster_queue": "team"}, ADMIN),
    "clock.ticked": ({}, ADMIN),
    "batch": ({"events": []}, ADMIN),
    "workload.submitted": (NAMED | {"pod_sets": [{}]}, PEOPLE),
    "workload.adopted": (NAMED | {"pod_sets": [{}], "cluster_queue": "team", "executor": "gpu"}, ADMIN),
    "workload.updated": ({"name": "job", "priority": 1}, MANAGERS),
    "workload.cancelled": ({"name": "job"}, MANAGERS | REPORTERS),
    "workload.resized": ({"name": "job", "pod_sets": [{"count": 1}]}, REPORTERS),
    **{f"workload.{verb}": ({"name": "job"}, REPORTERS) for verb in ("started", "released", "lost", "finished")},
}
PARAMETERS = {
    "actions": {"name": "job"},
    "output": {"workload": "job"},
    "orders": {"node": "n"},
    "explanation": {"workload": "job", "timeline": True},
    "history": {"kind": "workload", "name": "job"},
}


def test_each_type_of_event_may_be_sent_by_its_roles_alone_and_in_a_batch(anyone, as_user):
    assert set(EVENTS) == {kind.__struct_config__.tag for kind in get_args(AnyEvent)}
    as_user("owner").send(work("job", executor="gpu"))
    # A time that the scheduler rejects keeps the pool as it is, so that every role meets the same state.
    alone = {kind: {"type": kind, **fields} for kind, (fields, _) in EVENTS.items()}
    batched = {kind: {"type": "batch", "events": [event]} for kind, event in alone.items() if kind != "batch"}
    for events in (alone, batched):
        allowed, before = {kind: set() for kind in events}, len(anyone.ledger())
        for role in GROUPS:
            verdicts = as_user(role).post([event | {"time": "never"} for event in events.values()]).json()["items"]
            for kind, verdict in zip(events, verdicts, strict=True):
                assert verdict["reason"] == ("invalid_field" if "entry" in verdict else "forbidden")
                allowed[kind] |= {role} if "entry" in verdict else set()
        assert allowed == {kind: EVENTS[kind][1] for kind in events}
        assert len(anyone.ledger(after=before)) == sum(map(len, allowed.values()))


def answers(visitor, last_seq):
    """Of each route that reads, now and in the past."""
    for route in ROUTES:
        name, path = route.path.rpartition("/")[2], route.path.format(pool=visitor.pool)
        if route.path == "/v1/ledger":  # other tests' pools hold payloads that this visitor owns
            response = visitor.get(path, pool=visitor.pool)
            yield "export", response.status_code, response.text
        elif name == "stream" and visitor.headers:
            with visitor.stream(after=0) as events:
                yield name, 200, str(list(islice(events, last_seq)))
        elif route.method == "GET":
            past = {"at": 10**9 if name == "pools" else last_seq}  # not to replay every other test's pool
            for at in [{}, past] if "at" in route.query.__struct_fields__ else [{}]:
                response = visitor.get(path, **PARAMETERS.get(name, {}), **at)
                yield name + " at" * bool(at), response.status_code, response.text


def test_each_route_wants_a_token_and_shows_a_payload_only_to_those_who_manage_or_run_it(anyone, as_user):
    owner, secret = as_user("owner"), {"executor": "gpu", "payload": {"command": SECRET}}
    owner.send(work("job", **secret), {"type": "batch", "events": [work("second", **secret), work("third", **secret)]})
    last_seq = len(anyone.ledger())
    assert {status for _, status, _ in answers(as_user(None), last_seq)} == {401}
    assert reason_of(as_user(None).post(work("a"))) == reason_of(as_user("nobody").post(work("a")))
    assert as_user("nobody").post(work("a")).status_code == 401
    for role in GROUPS:
        found = list(answers(as_user(role), last_seq))
        refused = {name: status for name, status, _ in found if status != 200}
        forbidden = ["dead", "orders"] * (role != "admin") + ["output"] * (role not in MANAGERS | REPORTERS)
        assert refused == dict.fromkeys(forbidden, 403)
        shown = {name: text.count(SECRET) for name, _, text in found if SECRET in text}
        everywhere = {"workloads": 3, "workloads at": 3, "ledger": 5, "export": 5, "stream": 5}
        assert shown == (everywhere if role in MANAGERS | REPORTERS else {}), role


def test_a_payload_shows_in_no_verdict_of_another_nor_in_a_refused_or_oddly_spelt_event(system, anyone, as_user):
    other = as_user("other")
    other.send(work("mine", cpu=2))
    as_user("owner").send(work("job", payload=SECRET, id="once"), work("job", payload=SECRET, id="once"))
    as_user("owner").post(work("job", payload=SECRET))
    odd = json.dumps(work("odd", pool=anyone.pool, queue="none", payload=SECRET))
    system.publish(odd.replace("payload", "p\\u0061yload"), odd.replace("payload", "paylod"))
    eventually(lambda: "paylod" in anyone.get("ledger").text)
    (freed,) = other.send(about("mine", "finished"))
    assert (freed["decisions"][-1]["workload"], freed["redacted"]) == ("default/job", True)
    assert (anyone.get("ledger").text.count(SECRET), SECRET in f"{freed}{other.ledger()}") == (6, False)


def test_the_api_says_who_acted_and_only_an_administrator_submits_in_anothers_name(as_user):
    claims = {"actor": "admin", "user": "lead", "groups": ["leads"]}
    alone, batch = as_user("owner").send(work("a", **claims), {"type": "batch", "events": [work("b", **claims)]})
    (for_another,) = as_user("admin").send(work("c", **claims | {"actor": "lead"}))
    for event in (alone["event"], *batch["event"]["events"]):
        assert (event["actor"], event["user"], event["groups"]) == ("owner", "owner", ["vision"])
    assert {name: for_another["event"][name] for name in claims} == claims


def test_a_batch_is_refused_whole_and_a_queues_acl_holds(anyone, as_user):
    as_user("owner").send(work("job"))
    other = as_user("other")
    refused = other.post({"type": "batch", "events": [work("mine"), about("job", "cancelled")]})
    assert (reason_of(refused), refused.json()["detail"][:10]) == ((403, "forbidden"), "events[1]:")
    assert list(anyone.states()) == ["job"]
    other.send({"type": "batch", "events": [work("mine"), about("mine", "updated", priority=3)]})
    anyone.send({"type": "cohort.set", "name": "org", "submit_acl": {"groups": ["vision"]}})
    assert reason_of(other.post(work("more", groups=["vision"]))) == (403, "access_denied")
    assert reason_of(as_user("lead").post(about("job", "cancelled"))) == (403, "forbidden")


def test_only_an_administrator_begins_a_pool(system, anyone):
    owner, admin = (Visitor(system.guarded, f"{anyone.pool}-new", user) for user in ("owner", "admin"))
    assert reason_of(owner.post(work("a"))) == (404, "no_such_pool")
    assert [admin.post(work("a")).json()["seq"], owner.post(work("b")).json()["seq"]] == [1, 2]


def test_submitting_under_anothers_name_gives_no_right_to_it(anyone, as_user):
    as_user("owner").send(work("job"))
    events = [work("job"), about("job", "cancelled"), work("mine"), about("mine", "finished")]
    verdicts = as_user("other").post([*events, {"type": "batch", "events": events[:2]}]).json()["items"]
    assert [one.get("reason") for one in verdicts] == ["already_live", "forbidden", None, None, "already_live"]
    assert anyone.states() == {"job": "admitted", "mine": "succeeded"}


def test_an_event_cannot_reach_a_workload_that_takes_the_name_after_the_check(system, anyone, as_user):
    anyone.send(team(0))
    as_user("other").send(work("job"))
    late = [about("job", "cancelled"), about("new", "cancelled"), about("new", "cancelled", uid=3)]
    handover = [about("job", "cancelled"), work("job", user="owner"), work("new", user="owner")]
    system.scheduler.pause()
    with ThreadPoolExecutor(1) as thread:
        try:
            system.publish(*(event | {"pool": anyone.pool} for event in handover))
            before = system.events_stored()
            answer = thread.submit(as_user("other").post, late)
            eventually(lambda: system.events_stored() >= before + len(late))
        finally:
            system.scheduler.resume()
        assert [one["reason"] for one in answer.result().json()["items"]] == ["stale_uid"] * 3
    assert anyone.states() == {"job": "waiting", "new": "waiting"}


def test_only_an_administrator_lifts_an_administrators_suspension(anyone, as_user):
    owner, resume = as_user("owner"), about("job", "updated", active=True)
    owner.send(work("job"), about("job", "updated", active=False), resume)
    as_user("lead").send({"type": "batch", "events": [about("job", "updated", active=False)]})
    owner.send(about("job", "updated", active=False))
    assert (
        reason_of(owner.post(resume)) == reason_of(owner.post(about("job", "updated", queue="x"))) == (403, "forbidden")
    )
    as_user("lead").send(resume)
    owner.send(about("job", "updated", active=False), resume)


def test_an_account_must_be_a_group_of_the_callers_token(anyone, as_user):
    owner = as_user("owner")
    assert reason_of(owner.post(work("a", groups=["leads"], account="leads")))[1] == "not_a_member"
    assert owner.send(work("a", account="vision"))[0]["event"]["account"] == "vision"
