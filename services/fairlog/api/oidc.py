"""JWTs of one OIDC issuer, checked by PyJWT against the keys that the issuer publishes."""

import asyncio
import math
import ssl
import time
from typing import Annotated, Any, TypeVar

import httpx
import jwt
import msgspec
from cachetools import TTLCache

from fairlog.api.identity_file import Oidc, UserName
from fairlog.api.origins import is_safe_url
from fairlog.api.problems import forbidden
from fairlog.errors import UnavailableError
from fairlog.tls import client_context
from fairlog_schemas.parts import Text

_ALGORITHMS = ("RS256", "RS384", "RS512", "PS256", "PS384", "PS512", "ES256", "ES384", "ES512", "EdDSA")
_KEYS_LAST_S = 300
_FETCH_AT_MOST_EVERY_S = 5  # so that tokens with made-up key ids cannot flood the issuer
_CLOCK_SKEW_S = 30
_Key = dict[str, Any]  # a JWK
_Https = Annotated[str, msgspec.Meta(pattern="^https://")]
D = TypeVar("D", bound="_Discovery")


class _KeySet(msgspec.Struct):
    keys: Annotated[list[_Key], msgspec.Meta(min_length=1)]


class _Discovery(msgspec.Struct):
    issuer: str
    jwks_uri: str


class Endpoints(_Discovery):
    """Only an issuer at which people sign in needs these."""

    authorization_endpoint: _Https
    token_endpoint: _Https


def _leaves_out(claims: dict[str, Any], name: str) -> bool:
    """In place of a long list of groups, Microsoft Entra gives a pointer to it, or only says that there is one."""
    pointers = claims.get("_claim_names")
    is_elsewhere = (isinstance(pointers, dict) and name in pointers) or (name == "groups" and "hasgroups" in claims)
    return is_elsewhere and name not in claims


class Issuer:
    def __init__(self, settings: Oidc, trust: ssl.SSLContext | None) -> None:
        self._trust = trust
        self.settings = settings
        self._keys: list[_Key] = []
        self._asked_s = -math.inf
        self._failure: Exception | None = None
        self._endpoints: TTLCache[None, Endpoints] = TTLCache(1, _KEYS_LAST_S)
        self._fetching = asyncio.Lock()

    async def identify(self, token: str) -> tuple[str, tuple[str, ...]]:
        """The user and groups. Raise `jwt.PyJWTError` for a token that does not hold."""
        settings = self.settings
        claims = await self.claims(token, [*filter(None, (settings.audience, settings.client_id))])
        if settings.user_claim == "email" and claims.get("email_verified", True) not in (True, "true"):
            raise jwt.InvalidTokenError("its email is not verified")
        if _leaves_out(claims, settings.groups_claim):
            raise forbidden(
                "the token leaves out your groups, as you are in too many, and limits cannot be applied without them; "
                "ask an administrator to have the issuer list only the groups that are assigned to this application"
            )
        try:
            user: str = msgspec.convert(claims[settings.user_claim], UserName)
            groups = claims.get(settings.groups_claim) or ()
            return user, msgspec.convert([groups] if isinstance(groups, str) else groups, tuple[Text, ...])
        except msgspec.ValidationError:
            raise jwt.InvalidTokenError("its user or its groups are no names") from None

    async def claims(self, token: str, audiences: list[str]) -> dict[str, Any]:
        """Raise `jwt.PyJWTError` for a token that does not hold, or that is for none of the `audiences`."""
        header = jwt.get_unverified_header(token)
        if (algorithm := header.get("alg")) not in _ALGORITHMS:
            raise jwt.InvalidAlgorithmError("it is not signed with a public key")
        key = await self._key(header.get("kid"))
        return jwt.decode(
            token,
            jwt.PyJWK(key, key.get("alg", algorithm)),  # or PyJWT would take an RSA key to be for RS256 alone
            algorithms=_ALGORITHMS,
            audience=audiences,
            issuer=self.settings.issuer,
            leeway=_CLOCK_SKEW_S,
            options={"require": ["exp", self.settings.user_claim]},
        )

    async def endpoints(self) -> Endpoints:
        if (known := self._endpoints.get(None)) is None:
            try:
                async with self.http() as http:
                    known = self._endpoints[None] = await self._discover(http, Endpoints)
            except (httpx.HTTPError, ValueError) as error:
                raise self.unavailable("the sign-in addresses", error) from None
        return known

    def http(self) -> httpx.AsyncClient:
        return httpx.AsyncClient(timeout=5, verify=client_context(base=self._trust or httpx.create_ssl_context()))

    def unavailable(self, wanted: str, error: Exception) -> UnavailableError:
        cause = str(error).partition("\n")[0] or type(error).__name__
        cure = "check `issuer`, and --oidc-ca if its authority is private"
        return UnavailableError(f"cannot get {wanted} of {self.settings.issuer} ({cause}); {cure}")

    async def _key(self, key_id: str | None) -> _Key:
        known = self._find(key_id)
        if known is None or not self._fetching.locked():
            async with self._fetching:
                if time.monotonic() - self._asked_s > (_KEYS_LAST_S if known else _FETCH_AT_MOST_EVERY_S):
                    await self._refresh()
        if key := self._find(key_id):
            return key
        if self._failure:
            raise self.unavailable("the keys", self._failure)
        raise jwt.InvalidTokenError("the issuer has no such key")

    def _find(self, key_id: str | None) -> _Key | None:
        return next((key for key in self._keys if key_id in (None, key.get("kid"))), None)

    async def _refresh(self) -> None:
        """While the issuer is down, the keys that it last gave hold."""
        try:
            async with self.http() as http:
                discovery = await self._discover(http, _Discovery)
                found = (await http.get(discovery.jwks_uri)).raise_for_status()
            published = msgspec.json.decode(found.content, type=_KeySet)
            self._keys, self._failure = [key for key in published.keys if key.get("use") != "enc"], None
        except (httpx.HTTPError, ValueError) as error:
            self._failure = error
        self._asked_s = time.monotonic()

    async def _discover(self, http: httpx.AsyncClient, wanted: type[D]) -> D:
        issuer = self.settings.issuer
        found = await http.get(f"{issuer.rstrip('/')}/.well-known/openid-configuration")
        discovery = msgspec.json.decode(found.raise_for_status().content, type=wanted)
        if discovery.issuer != issuer or not is_safe_url(discovery.jwks_uri):
            raise ValueError(f"it calls itself {discovery.issuer}, with keys at {discovery.jwks_uri}")
        return discovery
