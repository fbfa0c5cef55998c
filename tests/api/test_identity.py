import time
from hashlib import sha256

import pytest

from fairlog.api import oidc
from fairlog.api.identity import Identities
from fairlog.api.problems import ProblemError
from fairlog.errors import InputError, UnavailableError
from fairlog.stack.ports import LOOPBACK, free_port
from tests.api.issuer import new_key, running_issuer
from tests.api.system import reason_of, write_identity
from tests.support import eventually


def me(system, token):
    return system.guarded.http.get("/v1/me", headers={"Authorization": f"bearer {token}"})


def test_a_jwt_gives_the_user_the_groups_and_so_the_role(system):
    expected = {"user": "ana", "groups": ["ops"], "admin": True, "executors": [], "checks": [], "nodes": []}
    assert me(system, system.issuer.token(groups=["ops"])).json() == expected
    assert me(system, system.issuer.token(groups="ops")).json() == expected
    assert me(system, system.issuer.token(sub="runner")).json()["executors"] == ["gpu"]


def test_a_jwt_whose_groups_were_too_many_to_list_is_not_taken_to_have_none(system):
    for overage in ({"_claim_names": {"groups": "src1"}}, {"hasgroups": True}):
        refusal = me(system, system.issuer.token(**overage))
        assert reason_of(refusal) == (403, "forbidden")
        assert "leaves out your groups" in refusal.json()["detail"]
    assert me(system, system.issuer.token(_claim_names={"address": "src1"})).json()["user"] == "ana"


@pytest.mark.parametrize(
    "fault",
    [
        {"exp": 1},
        {"exp": None},
        {"nbf": 2**33},
        {"aud": "another"},
        {"aud": None},
        {"iss": "https://another.invalid"},
        {"sub": None},
        {"sub": ""},
        {"groups": [1]},
        {"key": new_key()},
        {"key": new_key(), "kid": "unknown"},
        {"key": "x" * 32, "algorithm": "HS256"},
        {"key": "", "algorithm": "none"},
    ],
    ids=lambda fault: "-".join(fault),
)
def test_a_jwt_that_does_not_hold_is_refused(system, fault):
    response = me(system, system.issuer.token(**fault))
    assert reason_of(response) == (401, "unauthenticated")
    assert response.headers["WWW-Authenticate"].startswith("Bearer")


async def test_new_keys_are_fetched_but_not_for_every_token_and_old_ones_outlast_the_issuer(tmp_path, monkeypatch):
    with running_issuer() as issuer:
        write_identity(tmp_path / "file", issuer.url)
        identities = Identities(tmp_path / "file")
        await identities.caller(f"Bearer {issuer.token()}")
        issuer.keys["second"] = new_key()
        with pytest.raises(ProblemError, match="no such key"):
            await identities.caller(f"Bearer {issuer.token('second')}")
        assert issuer.key_requests == 1
        monkeypatch.setattr(oidc, "_FETCH_AT_MOST_EVERY_S", 0)
        assert (await identities.caller(f"Bearer {issuer.token('second')}")).user == "ana"
    monkeypatch.setattr(oidc, "_KEYS_LAST_S", 0)
    assert (await identities.caller(f"Bearer {issuer.token()}")).user == "ana"
    with pytest.raises(UnavailableError, match="cannot get the keys"):
        await Identities(tmp_path / "file").caller(f"Bearer {issuer.token()}")


def test_a_token_that_is_taken_out_of_the_file_ends_its_streams_and_a_broken_file_changes_nothing(system, as_user):
    try:
        with as_user("other").stream() as events:
            write_identity(system.identity, system.issuer.url, without=["other"])
            assert [event["event"] for event in events] == ["problem"]
        system.identity.write_text("tokens: [")
        time.sleep(1.1)
        assert [as_user(user).get("/v1/me").status_code for user in ("owner", "other")] == [200, 401]
    finally:
        write_identity(system.identity, system.issuer.url)
        eventually(lambda: as_user("other").get("/v1/me").is_success)


def test_a_token_as_long_as_a_jwt_with_many_groups_is_read(system):
    def answer(length):
        return system.guarded.http.get("/v1/me", headers={"Authorization": f"Bearer {'a' * length}"})

    assert reason_of(answer(60_000)) == (401, "unauthenticated")
    assert answer(64_001).status_code == 400


async def test_a_file_may_hold_a_digest_and_names_that_look_like_other_things(tmp_path):
    digest = sha256(b"a-token").hexdigest().upper()
    (tmp_path / "file").write_text(f"\ufefftokens:\r\n- {{user: no, groups: [007], sha256: {digest}}}\r\n")
    caller = await Identities(tmp_path / "file").caller("Bearer a-token")
    assert (caller.user, caller.groups, caller.admin) == ("no", ("007",), False)


@pytest.mark.parametrize(
    ("text", "says"),
    [
        ("tokens: [{user: a, token: hush}]", "length >= 16"),
        ("tokens: [{user: a}]", "either"),
        ("tokens: [{user: a, token: hush-hush-hush-hush}, {user: b, token: hush-hush-hush-hush}]", "twice"),
        ("tokens: [{user: a, token: 'hush", "line 1"),
        ("admin: {users: [a]}", "unknown field"),
        ("oidc: {issuer: 'http://login.invalid', audience: a}", "https"),
    ],
)
def test_a_faulty_file_is_explained_without_quoting_a_token(tmp_path, text, says):
    (tmp_path / "file").write_text(text)
    with pytest.raises(InputError, match=says) as raised:
        Identities(tmp_path / "file")
    assert "hush" not in str(raised.value)


def test_without_identity_it_will_not_listen_beyond_loopback(offline):
    result = offline("api", "--host", "0.0.0.0", "--port", free_port())
    assert (result.returncode, "--identity" in result.stderr) == (2, True)


@pytest.mark.parametrize(
    "headers",
    [
        {"Origin": "https://other.invalid"},
        {"Origin": "null"},
        {"Origin": f"http://{LOOPBACK}:1"},
        {"Sec-Fetch-Site": "cross-site"},
        {"Sec-Fetch-Site": "same-site"},
    ],
)
def test_a_request_from_another_sites_page_is_refused(system, headers):
    for api in (system.unguarded, system.guarded):
        posted = api.http.post("/v1/events", content='{"type": "pool.set"}', headers=headers)
        assert {reason_of(posted), reason_of(api.http.get("/v1/pools", headers=headers))} == {(403, "cross_site")}


def test_without_identity_only_its_own_page_and_names_on_loopback_are_served(system):
    def status(host, path="/v1/me", **more):
        headers = {"Host": host, "Origin": f"http://{host}", "Sec-Fetch-Site": "same-origin"} | more
        return system.unguarded.http.get(path, headers=headers).status_code

    assert {status(host) for host in ("localhost:80", "LOCALHOST", f"{LOOPBACK}:9", "[::1]:9")} == {200}
    assert {status(host) for host in ("other.invalid", "localhost.other.invalid", f"{LOOPBACK}.invalid", "[")} == {403}
    link = {"Sec-Fetch-Site": "cross-site", "Sec-Fetch-Dest": "document"}
    assert status("localhost", "/", **link) == status("localhost", "/") != status("localhost", **link) == 403
