"""A ledger that differs, so it has topics of its own."""

from aiohttp.test_utils import TestClient as Browser
from aiohttp.test_utils import TestServer as Server

from fairlog.api.app import make_app
from fairlog.api.backend import open_backend
from fairlog.api.identity import Identities
from fairlog.api.rates import Rates
from fairlog.log.entries import entry_messages
from fairlog.settings import Settings
from tests.api.system import token_of, write_identity
from tests.audit.ledgers import decided, queue
from tests.audit.test_live import HOME, write


async def test_only_an_administrator_is_told_how_a_ledger_differs(stack_env, tmp_path):
    settings = Settings.from_environment(stack_env)
    await write(settings, "ledger", HOME, entry_messages("default", decided(queue())[1]))
    write_identity(tmp_path / "identity.yaml", "https://login.invalid")
    opened, found = open_backend(settings, Identities(tmp_path / "identity.yaml"), Rates(100), 60), {}
    async with opened as backend, Browser(Server(make_app(backend))) as http:
        for user in ("admin", "other"):
            response = await http.get("/v1/verification", headers={"Authorization": f"Bearer {token_of(user)}"})
            found[user] = await response.json()
    messages = {user: each["difference"].pop("message") for user, each in found.items()}
    assert (found["other"], found["other"]["result"]) == (found["admin"], "differs")
    assert ["only an administrator" in message for message in messages.values()] == [False, True]
