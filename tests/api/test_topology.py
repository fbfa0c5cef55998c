"""Topology and admission checks, through the commands and the API."""

import json

from fairlog.api.app import ROUTES
from tests.api.system import SECRET, about, reason_of, team, work
from tests.api.test_cli import run  # noqa: F401 - a fixture
from tests.api.test_daily_commands import say  # noqa: F401 - a fixture

RACKS = [
    {"type": "pool.set", "nodes": True},
    {"type": "topology.set", "name": "net", "levels": ["rack"]},
    {"type": "flavor.set", "name": "f", "topology": "net"},
    team(99),
    *(
        {"type": "node.set", "name": name, "capacity": {"cpu": 2}, "labels": {"rack": name[0]}}
        for name in ("a1", "a2", "a3", "b1")
    ),
]
CHECKED = [
    *({"type": "admission_check.set", "name": name} for name in ("approval", "stock")),
    team(2) | {"admission_checks": [{"name": "approval"}, {"name": "stock"}]},
]


def test_a_gang_takes_a_rack_and_moves_within_it_until_it_has_no_room(say, anyone):  # noqa: F811
    anyone.send(*RACKS)
    assert say("submit gang --cpu 2 --count 2 --required-level rack")[0] == 0
    seq = anyone.ledger()[-1]["seq"]
    assert say("drain a1", "n\n")[0] == 1
    assert say("drain a1", "y\n")[1].endswith("node a1 cordoned\ndefault/gang moved, and is now on a2=1,a3=1\n")
    assert "default/gang moved (attempt 1)" in say("history node a3")[1]
    assert "evicted, as its pods have no other place" in say("drain a2 --yes")[1]
    rows = json.loads(say(f"get topology net --level rack --at {seq} -o json")[1])["items"]
    assert [(row["domain"], row["free"]) for row in rows] == [(["a"], {"cpu": 2}), (["b"], {"cpu": 2})]
    assert say("get topology --level row")[0] == 2
    for wrong in ("--min-count 2", "--slice rack=x", "--required-level rack --preferred-level rack"):
        assert say(f"submit wrong --cpu 1 {wrong}")[0] == 2


def test_an_identity_for_one_check_sees_and_answers_that_alone(run, anyone, as_user):  # noqa: F811
    anyone.send(*CHECKED)
    owner, approver = as_user("owner"), as_user("approver")
    owner.send(work("job", payload=SECRET))
    assert [each["name"] for each in owner.read("checks")["items"]] == ["approval", "stock"]
    (check,) = approver.read("checks")["items"]
    assert (check["name"], [each["workload"] for each in check["awaiting"]]) == ("approval", ["default/job"])
    paths = [route.path.format(pool=anyone.pool) for route in ROUTES if route.method == "GET"]
    assert [path.rpartition("/")[2] for path in paths if approver.get(path).status_code != 403] == ["me", "checks"]
    others = (about("job", "checked", check="stock", state="ready"), about("job", "cancelled"), work("own"))
    assert {reason_of(approver.post(event)) for event in others} == {(403, "forbidden")}
    answer = about("mine", "checked", check="approval", state="ready")
    assert reason_of(owner.post({"type": "batch", "events": [work("mine"), answer]})) == (403, "forbidden")

    pool = f"--pool {anyone.pool}"
    assert "default/job" in run("approver", f"get checks {pool}")[1]
    assert run("owner", f"check approval ready job {pool}")[0] == 1
    assert run("admin", f"check stock ready job {pool}")[1] == "default/job has passed this check, and awaits others\n"
    status, printed, _ = run("approver", f"check approval ready job -o json {pool}")
    assert (status, SECRET in printed, anyone.states()) == (0, False, {"job": "admitted"})
