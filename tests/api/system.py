"""One stack for all of these tests, with an API that has no identity and one that has. Each test takes its own pool."""

import asyncio
import json
from contextlib import contextmanager

import httpx
import yaml

from fairlog.log.connection import connect
from fairlog.log.publisher import publish
from fairlog.settings import Settings
from fairlog.stack.members import why_not_ready
from fairlog.stack.ports import LOOPBACK, free_port
from fairlog_schemas.records import read_record

GROUPS = {
    "owner": ["vision"],
    "other": [],
    "lead": ["leads"],
    "elsewhere": [],
    "runner": [],
    "rival": [],
    "admin": ["ops"],
}
SECRET = "the-secret-command"
# `lead` administers `team` from two levels up. `elsewhere` administers only its sibling.
TREE = [
    {"type": "flavor.set", "name": "f"},
    {"type": "cohort.set", "name": "org", "submit_acl": {"users": ["*"]}, "admin_acl": {"groups": ["leads"]}},
    {"type": "cohort.set", "name": "lab", "parent": "org"},
    {"type": "cluster_queue.set", "name": "beside", "cohort": "lab", "admin_acl": {"users": ["elsewhere"]}},
    {"type": "local_queue.set", "name": "main", "cluster_queue": "team"},
]


def team(cpu):
    quotas = [{"flavor": "f", "resources": {"cpu": {"nominal": cpu}}}]
    return {"type": "cluster_queue.set", "name": "team", "cohort": "lab", "quotas": quotas}


def work(name, cpu=1, **fields):
    event = {"type": "workload.submitted", "name": name, "queue": "main", "pod_sets": [{"requests": {"cpu": cpu}}]}
    return event | fields


def about(name, verb, **fields):
    return {"type": f"workload.{verb}", "name": name, **fields}


def token_of(user):
    return f"test-only-token-of-{user}"


def write_identity(path, issuer, without=()):
    tokens = [{"user": user, "groups": groups, "token": token_of(user)} for user, groups in GROUPS.items()]
    nodes = {f"machines/{name}": {"users": [f"node-{name}"]} for name in ("mine", "theirs", "real")}
    tokens += [
        {"user": user, "token": token_of(user)} for user in ("approver", "node-mine", "node-theirs", "node-real")
    ]
    identity = {
        "tokens": [token for token in tokens if token["user"] not in without],
        "oidc": {"issuer": issuer, "audience": "fairlog"},
        "admins": {"groups": ["ops"]},
        "nodes": nodes,
        "checks": {"approval": {"users": ["approver"]}},
        "executors": {"gpu": {"users": ["runner"]}, "tpu": {"users": ["rival"]}},
    }
    path.write_text(yaml.safe_dump(identity))


class Api:
    def __init__(self, spawn, *options, env=None):
        self.port = free_port()
        self.url = f"http://{LOOPBACK}:{self.port}"
        self.child = spawn("api", "--port", self.port, "--rate", 100_000, *options, env=env)
        self.http = httpx.Client(base_url=self.url, trust_env=False, verify=False, timeout=60)

    def wait(self):
        self.child.wait_until(lambda: why_not_ready(self.port) is None)


class System:
    def __init__(self, env, spawn, issuer, identity):
        self.env, self.spawn, self.issuer, self.identity = env, spawn, issuer, identity
        self.scheduler, self.projector = spawn("scheduler"), spawn("projector")
        self.unguarded, self.guarded = Api(spawn), Api(spawn, "--identity", identity)

    def publish(self, *events):
        """Straight to Kafka. An event is a dict, or its JSON."""
        records = [read_record((one if isinstance(one, str) else json.dumps(one)).encode()) for one in events]
        asyncio.run(publish(Settings.from_environment(self.env), records))

    def events_stored(self):
        async def count():
            async with connect(Settings.from_environment(self.env)) as kafka:
                return sum((await kafka.end_offsets(kafka.names.events, [0, 1])).values())

        return asyncio.run(count())


class Visitor:
    """One caller, in one pool."""

    def __init__(self, api, pool, user=None):
        self.api, self.pool = api, pool
        self.headers = {"Authorization": f"Bearer {token_of(user)}"} if user else {}

    def post(self, events, headers=None):
        placed = (
            [one | {"pool": self.pool} for one in events] if isinstance(events, list) else events | {"pool": self.pool}
        )
        return self.api.http.post("/v1/events", json=placed, headers=self.headers | (headers or {}))

    def send(self, *events):
        """Their entries. None may be refused."""
        verdicts = self.post(list(events)).json()["items"]
        assert [verdict["status"] for verdict in verdicts] == [200] * len(events), verdicts
        return [verdict["entry"] for verdict in verdicts]

    def get(self, route, **parameters):
        path = route if route.startswith("/") else f"/v1/pools/{self.pool}/{route}"
        return self.api.http.get(path, params=parameters, headers=self.headers)

    def read(self, route, **parameters):
        response = self.get(route, **parameters)
        assert response.status_code == 200, response.text
        return response.json()

    def ledger(self, **parameters):
        return [json.loads(line) for line in self.get("ledger", **parameters).content.splitlines()]

    def states(self, **parameters):
        return {view["name"]: view["state"] for view in self.read("workloads", **parameters)["items"]}

    @contextmanager
    def stream(self, headers=None, **parameters):
        """Yields its events, each as a dict of its fields."""
        path, headers = f"/v1/pools/{self.pool}/stream", self.headers | (headers or {})
        with self.api.http.stream("GET", path, params=parameters, headers=headers) as response:
            assert response.headers["Content-Type"] == "text/event-stream"
            yield _events(response.iter_lines())


def _events(lines):
    fields = {}
    for line in lines:
        if line:
            fields.update([line.split(": ", 1)])
        elif "data" in fields:
            yield fields
            fields = {}


def reason_of(response):
    assert response.headers["Content-Type"] == "application/problem+json"
    problem = response.json()
    assert problem["status"] == response.status_code
    return response.status_code, problem["reason"]
