"""The dashboard's sign-in: OIDC's code flow with PKCE, whose messages oauthlib writes and reads.

The tab keeps the flow's secrets between the two steps, and the ID token afterwards. So any instance can serve either
step, and there is no cookie that another site's page could make use of.
"""

import secrets
from collections.abc import Awaitable, Callable
from functools import partial
from typing import TypeVar
from urllib.parse import quote

import httpx
import jwt
import msgspec
from aiohttp import web
from msgspec import Struct
from oauthlib.oauth2 import OAuth2Error, WebApplicationClient

from fairlog.api.backend import Backend
from fairlog.api.identity import unauthenticated
from fairlog.api.oidc import Issuer
from fairlog.errors import InputError, UnavailableError
from fairlog.readmodel.reader import NotFoundError
from fairlog_schemas.codec import encode
from fairlog_schemas.parts import Text

T = TypeVar("T")
_VERIFIER_LENGTH = 64
_TOKEN_PATIENCE_S = 30  # a code can be used only once, so there is no second try


class Return(Struct, frozen=True, kw_only=True):
    """The dashboard's own address. The issuer refuses one that is not registered."""

    redirect_uri: Text


class Flow(Return, frozen=True, kw_only=True):
    state: Text
    nonce: Text
    verifier: Text


class Grant(Flow, frozen=True, kw_only=True):
    """`answer` is the query with which the issuer sent the browser back."""

    answer: str


def add_routes(router: web.UrlDispatcher, backend: Backend) -> None:
    """They are the dashboard's own, so they are not in the OpenAPI document."""
    router.add_get("/sign-in/issuer", partial(_offer, backend))
    router.add_post("/sign-in/begin", partial(_step, backend, _begin, Return))
    router.add_post("/sign-in/finish", partial(_step, backend, _finish, Grant))


def _issuer(backend: Backend) -> Issuer | None:
    issuer = backend.identities.issuer()
    return issuer if issuer and issuer.settings.client_id else None


async def _offer(backend: Backend, _: web.Request) -> web.Response:
    issuer = _issuer(backend)
    return web.json_response({"issuer": issuer and issuer.settings.issuer})


async def _step(
    backend: Backend,
    step: Callable[[Issuer, WebApplicationClient, T], Awaitable[object]],
    body: type[T],
    request: web.Request,
) -> web.Response:
    backend.rates.count("address", request.remote or "")
    if (issuer := _issuer(backend)) is None:
        raise NotFoundError("nobody signs in here; use a token, or give `oidc` a `client_id` in the identity file")
    try:
        given = msgspec.json.decode(await request.read(), type=body)
    except ValueError as error:
        raise InputError(f"the body cannot be used ({error}); sign in from the dashboard") from None
    answer = await step(issuer, WebApplicationClient(issuer.settings.client_id or ""), given)
    return web.json_response(body=encode(answer))


async def _begin(issuer: Issuer, client: WebApplicationClient, given: Return) -> object:
    flow = Flow(
        redirect_uri=given.redirect_uri,
        state=secrets.token_urlsafe(),
        nonce=secrets.token_urlsafe(),
        verifier=client.create_code_verifier(_VERIFIER_LENGTH),
    )
    url = client.prepare_request_uri(
        (await issuer.endpoints()).authorization_endpoint,
        redirect_uri=flow.redirect_uri,
        scope=list(dict.fromkeys(("openid", *issuer.settings.scopes))),
        state=flow.state,
        code_challenge=client.create_code_challenge(flow.verifier, "S256"),
        code_challenge_method="S256",
        nonce=flow.nonce,
    )
    return {"url": url, "flow": flow}


async def _finish(issuer: Issuer, client: WebApplicationClient, grant: Grant) -> object:
    try:
        token = await _id_token(issuer, client, grant)
        claims = await issuer.claims(token, [client.client_id])
    except (OAuth2Error, jwt.PyJWTError) as error:
        raise unauthenticated(f"signing in failed: {str(error).rstrip('. ')}; try again") from None
    if claims.get("nonce") != grant.nonce:
        raise unauthenticated("the issuer's token belongs to another sign-in; try again")
    return {"token": token}


async def _id_token(issuer: Issuer, client: WebApplicationClient, grant: Grant) -> str:
    settings, endpoints = issuer.settings, await issuer.endpoints()
    # oauthlib reads only the query, and wants an https address before it, which a dashboard on loopback lacks.
    code = client.parse_request_uri_response(f"https://dashboard/?{grant.answer}", grant.state)["code"]
    secret = settings.client_secret
    form = client.prepare_request_body(
        code, grant.redirect_uri, include_client_id=secret is None, code_verifier=grant.verifier
    )
    try:
        async with issuer.http() as http:
            answer = await http.post(
                endpoints.token_endpoint,
                content=form,
                timeout=_TOKEN_PATIENCE_S,
                headers={"Content-Type": "application/x-www-form-urlencoded", "Accept": "application/json"},
                auth=(quote(client.client_id, safe=""), quote(secret, safe="")) if secret else httpx.USE_CLIENT_DEFAULT,
            )
        if answer.is_server_error:
            answer.raise_for_status()
    except httpx.HTTPError as error:
        raise issuer.unavailable("a token", error) from None
    if not isinstance(token := client.parse_request_body_response(answer.text).get("id_token"), str):
        raise UnavailableError(f"{settings.issuer} gave no ID token; let its client have the scope `openid`")
    return token
