"""The CLI through FAIRLOG_URL. It runs in this process, as a new one for each command would take a minute in all."""

import json
import re

import httpx
import pytest
from click.testing import CliRunner

from fairlog.cli.main import main
from fairlog.stack.ports import LOOPBACK, free_port
from tests.api.system import SECRET, TREE, about, team, token_of, work
from tests.support import eventually

NODES = [{"type": "pool.set", "nodes": True}, {"type": "node.set", "name": "n1", "capacity": {"cpu": 8}}]


@pytest.fixture
def run(system):
    """`run(user, "get pools")` goes through the API, or with no user straight to Kafka and Redis."""

    def run(user, command, stdin=None, **env):
        remote = {"FAIRLOG_URL": system.guarded.url, "FAIRLOG_TOKEN": token_of(user)}
        chosen = dict.fromkeys([*system.env, *remote]) | (remote if user else system.env) | env
        result = CliRunner().invoke(main, command.split(), stdin, chosen, catch_exceptions=False)
        return result.exit_code, result.stdout, result.stderr

    return run


def lines(*events):
    return "".join(json.dumps(event) + "\n" for event in events)


def test_looking_prints_the_same_as_with_direct_access(run, anyone, tmp_path):
    anyone.send(*NODES, work("done", user="ana"), work("runs", user="ana", payload="a\u2028b"))
    anyone.send(about("done", "finished"))
    (last,) = anyone.send(work("waits", cpu=2))
    listings = [f"get {kind}" for kind in ("queues", "cq team", "nodes", "users", "reservations", "config", "nodes no")]
    past = [f"get {what} --at {last['seq']}" for what in ("pools", "workloads", "workload waits", "user ana")]
    others = ["get workloads --state live --limit 1 -o json", f"get wl --at {last['time']}", "get queues --at 99"]
    others += ["explain waits", "explain runs -o json", f"explain waits --timeline --at {last['seq']}", "explain no"]
    others += ["history workload done", "history config --limit 2", "history user nobody", "get dead", "ledger"]
    others += ["verify --plain", "upgrade --dry-run"]
    others += ["verify -o json", f"verify --head {last['prev']}", f"verify --head {'0' * 64}", "verify --head 12"]
    (tmp_path / "rates.yaml").write_text("{currency: €, resources: {cpu: 1000.5}}")
    bill = (
        f"--by cohort,workload,tag:t --cohort org --every hour --time-zone Asia/Kolkata --rates {tmp_path}/rates.yaml"
    )
    others += [f"usage {bill} --until {last['time']} -o json", "history group g", "history queue team --changes"]
    others += [f"usage --by user,queue --every day --until {last['time']} -o {form}" for form in ("table", "json")]
    commands = [f"{command} --pool {anyone.pool}" for command in (*listings, *past, *others)]
    unknown = ("get queues", "get queues --at 1", "explain a", "history config", "usage", "ledger", "verify", "whatif")
    for command in (*commands, *(f"{command} --pool unheard-of" for command in unknown)):
        direct = run(None, command)
        assert any(direct[1:])
        assert run("admin", command) == direct, command
    assert run("other", "status")[1].startswith("Kafka")


def test_changing_prints_the_same_as_with_direct_access(run, anyone):
    configuration = lines(*TREE, team(2), *NODES)
    steps = [("apply -", configuration), ("submit a -q main --cpu 2 -- true", None), ("submit a --cpu 1", None)]
    steps.insert(0, ("apply - --dry-run", configuration + lines(work("x"))))
    steps += [("submit b --cpu 1 --dry-run", None), ("apply - --dry-run", lines(about("a", "finished"), work("b")))]
    steps += [(command, None) for command in ("suspend a", "resume a", "cordon n1", "cordon n2", "uncordon n1")]
    steps += [("cancel a b", None), ("apply -", configuration), ("apply - --prune --yes", lines(*TREE[:3], team(3)))]
    steps += [("publish -", lines(work("c"), work("c")))]
    for command, stdin in steps:
        results = []
        for user, pool in ((None, f"{anyone.pool}-a"), ("admin", f"{anyone.pool}-b")):
            status, *texts = run(user, re.sub(r"^\w+", rf"\g<0> --pool {pool}", command), stdin)
            results.append((status, [text.replace(pool, "POOL") for text in texts]))
        assert results[0] == results[1], command
        assert results[0][0] == {"submit a --cpu 1": 1, "cordon n2": 2, "cancel a b": 1}.get(command, 0), results


def test_a_researcher_acts_as_their_token_says_and_is_told_what_was_refused(run, anyone):
    pool = f"--pool {anyone.pool}"
    assert run("owner", f"submit job -q main --cpu 1 {pool} -- {SECRET}")[0] == 0
    assert run("admin", f"submit theirs -q main --cpu 1 {pool}")[0] == 0
    assert [view["user"] for view in anyone.read("workloads")["items"]] == ["owner", "admin"]
    for command, stdin, expected_status, says in [
        (f"cancel job {pool}", None, 1, "rejected (forbidden)"),
        (f"apply - {pool}", lines(team(9)), 1, "may not send"),
        (f"publish - {pool}", lines(work("mine"), team(9)), 1, "event 2 was refused (forbidden)"),
        (f"submit a --cpu 1 -u owner {pool}", None, 2, "drop --user"),
        (f"submit a --cpu 1 -u owner --dry-run {pool}", None, 2, "drop --user"),
        (f"apply - --dry-run {pool}", lines(team(9)), 1, "may not send"),
        (f"apply - --dry-run {pool}", lines(about("job", "cancelled")), 1, "someone else's"),
        (f"apply - --dry-run {pool}", lines(*(work(f"w{n}") for n in range(1001))), 2, "try fewer"),
        (f"ledger {pool}", None, 0, "is no backup"),
    ]:
        status, stdout, stderr = run("other", command, stdin)
        assert (status, says in stderr, SECRET in stdout) == (expected_status, True, False), stderr


def test_a_dry_run_is_decided_as_the_caller_and_shows_no_payload_of_another(system, run, anyone, as_user):
    as_user("other").send(work("mine", cpu=2))
    as_user("owner").send(work("next", payload=SECRET))
    stored, events = system.events_stored(), [about("mine", "finished"), work("new", 2), about("new", "cancelled")]
    for user in ("other", "admin"):
        body = [event | {"pool": anyone.pool} for event in events]
        response = system.guarded.http.post("/v1/dry-run", json=body, headers=as_user(user).headers)
        outcomes = [(effect["workload"], effect["outcome"]) for effect in response.json()["effects"]]
        assert {("default/next", "admitted"), ("default/new", "ended")} <= set(outcomes)
        assert (SECRET in response.text) == (user == "admin")
    assert system.events_stored() == stored
    anyone.send({"type": "cohort.set", "name": "org", "submit_acl": {"groups": ["vision"]}})
    statuses = [run(user, f"submit a --cpu 1 --dry-run --pool {anyone.pool}")[0] for user in ("owner", "other")]
    assert statuses == [0, 1]


def test_whatif_gives_the_same_report_to_one_who_sees_no_payload(run, anyone, as_user, tmp_path):
    as_user("owner").send(*(work(name, cpu=2, payload=SECRET) for name in "abc"), about("a", "finished"))
    anyone.post(work("c", payload=SECRET))
    (tmp_path / "more.jsonl").write_text(lines(team(4)))
    command = f"whatif -p {tmp_path / 'more.jsonl'} --pool {anyone.pool} -o json"
    direct = run(None, command)
    assert json.loads(direct[1])["runs"][1]["change"]["sooner"] == 2
    assert run("other", command) == direct


def test_no_body_is_larger_than_nginx_takes_by_default(run, anyone, monkeypatch):
    sizes, send = [], httpx.AsyncClient.send

    def measured(client, request, **options):
        sizes.append(len(request.content))
        return send(client, request, **options)

    monkeypatch.setattr(httpx.AsyncClient, "send", measured)
    events = [work(f"w{number}", cpu=9, payload="x" * 60_000) for number in range(30)]
    assert run("admin", f"apply - --pool {anyone.pool}", lines(*events))[0] == 0
    assert 900_000 < max(sizes) <= 1024 * 1024
    assert len(anyone.states()) == len(events)


@pytest.mark.parametrize(
    ("env", "says"),
    [
        ({"FAIRLOG_TOKEN": None}, "set FAIRLOG_TOKEN"),
        ({"FAIRLOG_TOKEN": "two words"}, "the token alone"),
        ({"FAIRLOG_URL": "localhost:8470"}, "is no address"),
        ({"FAIRLOG_URL": f"http://{LOOPBACK}:{free_port()}"}, "cannot reach the API"),
    ],
)
def test_a_wrong_address_or_token_is_one_line(run, env, says):
    status, _, stderr = run("owner", "get pools", **env)
    assert (status > 0, says in stderr, stderr.count("\n")) == (True, True, 1), stderr


def test_the_ledger_is_followed(system, anyone):
    env = {"FAIRLOG_URL": system.unguarded.url, "FAIRLOG_KAFKA": "", "FAIRLOG_REDIS": ""}
    follower = system.spawn("ledger", "--follow", "--pool", anyone.pool, env=env)
    eventually(follower.output)
    anyone.send(work("a"))
    eventually(lambda: follower.output() == anyone.get("ledger").text)
    follower.stop()


def test_only_an_administrator_may_upgrade_a_pool(run, anyone):
    for options in ("--rules 1", "--dry-run"):
        status, _, stderr = run("owner", f"upgrade --pool {anyone.pool} {options}")
        assert (status, "it is for administrators" in stderr) == (1, True), stderr
    assert "cannot go back" in run("admin", f"upgrade --pool {anyone.pool} --rules 1")[2]
    assert "nothing would be admitted" in run("admin", f"upgrade --pool {anyone.pool} --dry-run")[1]
    assert "already" in run("admin", f"upgrade --pool {anyone.pool}")[2]
    assert "unheard-of" in run("admin", "upgrade --pool unheard-of")[2]
