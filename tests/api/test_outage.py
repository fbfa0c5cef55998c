"""An API whose log has no scheduler."""

import json

import pytest
from aiohttp.test_utils import TestClient as Browser
from aiohttp.test_utils import TestServer as Server

from fairlog.api import backend
from fairlog.api.app import make_app
from fairlog.api.identity import Identities
from fairlog.api.rates import Rates
from fairlog.cli.backends import live_backend
from fairlog.errors import UnavailableError
from fairlog.remote.wire import MAX_EVENTS
from fairlog.settings import Settings
from fairlog_schemas.records import read_record
from tests.api.system import about, token_of, work, write_identity


async def test_events_that_were_kept_back_are_never_said_to_be_stored(stack_env, monkeypatch, tmp_path):
    for name, value in (stack_env | {"FAIRLOG_TOKEN": token_of("owner")}).items():
        monkeypatch.setenv(name, value)
    monkeypatch.setattr(backend, "_PATIENCE_S", 2)
    write_identity(tmp_path / "identity.yaml", "https://login.invalid")
    opened = backend.open_backend(Settings.from_environment(), Identities(tmp_path / "identity.yaml"), Rates(100), 60)
    headers, events = {"Authorization": f"Bearer {token_of('owner')}"}, [work("a"), about("a", "cancelled")]
    async with opened as shared, Browser(Server(make_app(shared)), headers=headers) as http:
        response = await http.post("/v1/events", json=[{"type": "pool.set"}, *events])
        verdicts = [(one["status"], one["reason"]) for one in (await response.json())["items"]]
        assert verdicts == [(403, "forbidden"), (504, "no_verdict"), (503, "not_sent")]
        monkeypatch.setenv("FAIRLOG_URL", str(http.make_url("/")))
        for some in (events, [work(f"w{number}") for number in range(MAX_EVENTS + 1)]):
            with pytest.raises(UnavailableError, match=f"are stored.*the last 1 of {len(some):,} were not sent"):
                await live_backend().send([read_record(json.dumps(event).encode()) for event in some])
