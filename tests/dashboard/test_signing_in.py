"""Signing in at a real OIDC issuer. The issuer and the API both speak TLS."""

import ssl
from types import SimpleNamespace
from urllib.parse import parse_qs, urlsplit

import httpx
import pytest
import yaml
from playwright.sync_api import expect

from tests.dashboard.browsing import Api, Tab, job, one_queue
from tests.dashboard.issuer import CLIENT_SECRET, PASSWORD, Issuer
from tests.support.certificates import make_security
from tests.support.waiting import eventually

SPOIL_THE_NEXT_FLOW = """field => addEventListener("beforeunload", () => {
    const begun = JSON.parse(sessionStorage.getItem("fairlog.flow"));
    begun.flow[field] += "x";
    sessionStorage.setItem("fairlog.flow", JSON.stringify(begun));
})"""


@pytest.fixture(scope="module")
def site(system, tmp_path_factory):
    folder = tmp_path_factory.mktemp("oidc")
    security, identity = make_security(folder), folder / "identity.yaml"
    identity.write_text("{}")
    api = Api(
        system.spawn, "--identity", identity, "--oidc-ca", security.ca_file, "--tls-cert", security.server_pem_file
    )
    issuer = Issuer(system.spawn, security, f"{api.origin}/")
    system.api.send("oidc", *one_queue(gpus=1), job("others", 1), job("mine", 1, user="ana"))

    def begin():
        trust = ssl.create_default_context(cafile=security.ca_file)
        return httpx.post(f"{api.origin}/sign-in/begin", json={"redirect_uri": "x"}, verify=trust, trust_env=False)

    def register(**client):
        oidc = {"issuer": issuer.url, "audience": "fairlog", "scopes": ["groups"], **client}
        identity.write_text(yaml.safe_dump({"oidc": oidc, "admins": {"groups": ["platform"]}}))
        eventually(lambda: f"client_id={client['client_id']}&" in begin().text, interval_s=0.3)

    yield SimpleNamespace(api=api, issuer=issuer, register=register)
    for child in (api.child, issuer.child):
        child.stop()


@pytest.fixture
def tab(page, site):
    """Unlike the usual one, it may go to the issuer."""
    with Tab(page, site.api) as tab:
        yield tab


def go_to_the_issuer(tab):
    tab.page.get_by_role("button", name="Sign in at 127.0.0.1").click()


def log_in(tab, name):
    for field, value in [("login", name), ("password", PASSWORD)]:
        tab.page.locator(f"input[name={field}]:visible").fill(value)
        tab.page.keyboard.press("Enter")


def test_a_person_signs_in_with_pkce_returns_to_their_page_and_acts_in_their_own_name(site, tab):
    page = tab.page
    site.register(client_id="public")
    tab.open("workload", pool="oidc", name="mine")
    go_to_the_issuer(tab)
    log_in(tab, "ana")
    expect(page.get_by_role("heading", level=1)).to_have_text("default/mine waiting")
    assert page.url == f"{site.api.origin}/#/workload?pool=oidc&name=mine"
    asked = parse_qs(urlsplit(next(url for url in tab.requests if "/oauth/authorize?" in url)).query)
    assert (asked["response_type"], asked["code_challenge_method"]) == (["code"], ["S256"])
    tab.act("Suspend", "Suspend it")
    expect(tab.card("History")).to_contain_text("workload.updated default/mine by ana")

    # A token that stops holding is replaced without a question, while the issuer still knows the browser.
    page.evaluate("() => sessionStorage.setItem('fairlog.token', sessionStorage.getItem('fairlog.token') + 'x')")
    tab.wait_for(lambda: sum(url.endswith("/sign-in/finish") for url in tab.requests) == 2)
    expect(page.get_by_role("heading", level=1)).to_have_text("default/mine suspended")
    page.get_by_role("button", name="Sign out").click()
    expect(page.get_by_role("heading", level=1)).to_have_text("Sign in")


def test_a_client_with_a_secret_gets_the_groups_and_a_spoilt_sign_in_gets_no_token(site, tab):
    page, alert = tab.page, tab.page.get_by_role("alert")
    site.register(client_id="confidential", client_secret=CLIENT_SECRET)
    page.goto(f"{site.api.origin}/?code=someone-elses&state=theirs")
    expect(alert).to_contain_text("was not begun in this tab")

    def sign_in_with_a_wrong(field, cause, name=None):
        page.evaluate(SPOIL_THE_NEXT_FLOW, field)
        go_to_the_issuer(tab)
        if name:
            log_in(tab, name)
        expect(alert).to_contain_text(cause)
        assert page.evaluate("() => sessionStorage.getItem('fairlog.token')") is None

    sign_in_with_a_wrong("nonce", "belongs to another sign-in", "olga")
    go_to_the_issuer(tab)
    expect(page.locator(".who")).to_have_text("olga")
    tab.open("workload", pool="oidc", name="others")
    expect(page.get_by_role("button", name="Cancel")).to_be_visible()

    # These come last, as they leave codes unused, and Canaille's memory then confuses those with later ones.
    page.get_by_role("button", name="Sign out").click()
    expect(page.get_by_role("heading", level=1)).to_have_text("Sign in")
    sign_in_with_a_wrong("verifier", "Code challenge failed")
    sign_in_with_a_wrong("state", "mismatching_state")
