"""JWTs of one OIDC issuer, checked by PyJWT against the keys that the issuer publishes."""

import asyncio
import math
import ssl
import time
from typing import Any

import httpx
import jwt
import msgspec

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


class _Discovery(msgspec.Struct):
    issuer: str
    jwks_uri: str


def _leaves_out(claims: dict[str, Any], name: str) -> bool:
    """In place of a long list of groups, Microsoft Entra gives a pointer to it, or only says that there is one."""
    pointers = claims.get("_claim_names")
    is_elsewhere = (isinstance(pointers, dict) and name in pointers) or (name == "groups" and "hasgroups" in claims)
    return is_elsewhere and name not in claims


class Issuer:
    def __init__(self, settings: Oidc, trust: ssl.SSLContext | None) -> None:
        self._trust = trust
        self.settings = settings
        self._keys: list[jwt.PyJWK] = []
        self._asked_s = -math.inf
        self._failure = ""
        self._fetching = asyncio.Lock()

    async def identify(self, token: str) -> tuple[str, tuple[str, ...]]:
        """The user and groups. Raise `jwt.PyJWTError` for a token that does not hold."""
        settings = self.settings
        key = await self._key(jwt.get_unverified_header(token).get("kid"))
        claims = jwt.decode(
            token,
            key,
            algorithms=_ALGORITHMS,
            audience=settings.audience,
            issuer=settings.issuer,
            leeway=_CLOCK_SKEW_S,
            options={"require": ["exp", settings.user_claim]},
        )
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

    async def _key(self, key_id: str | None) -> jwt.PyJWK:
        known = self._find(key_id)
        if known is None or not self._fetching.locked():
            async with self._fetching:
                if time.monotonic() - self._asked_s > (_KEYS_LAST_S if known else _FETCH_AT_MOST_EVERY_S):
                    await self._refresh()
        if key := self._find(key_id):
            return key
        if self._failure:
            cure = "check `issuer`, and --oidc-ca if its authority is private"
            raise UnavailableError(f"cannot get the keys of {self.settings.issuer} ({self._failure}); {cure}")
        raise jwt.InvalidTokenError("the issuer has no such key")

    def _find(self, key_id: str | None) -> jwt.PyJWK | None:
        return next((key for key in self._keys if key_id in (None, key.key_id)), None)

    async def _refresh(self) -> None:
        """While the issuer is down, the keys that it last gave hold."""
        issuer = self.settings.issuer
        try:
            trust = client_context(base=self._trust or httpx.create_ssl_context())
            async with httpx.AsyncClient(timeout=5, verify=trust) as http:
                found = await http.get(f"{issuer.rstrip('/')}/.well-known/openid-configuration")
                discovery = msgspec.json.decode(found.raise_for_status().content, type=_Discovery)
                if discovery.issuer != issuer or not is_safe_url(discovery.jwks_uri):
                    raise ValueError(f"it calls itself {discovery.issuer}, with keys at {discovery.jwks_uri}")
                published = jwt.PyJWKSet.from_json((await http.get(discovery.jwks_uri)).raise_for_status().text)
            self._keys, self._failure = [key for key in published.keys if key.public_key_use != "enc"], ""
        except (httpx.HTTPError, jwt.PyJWTError, ValueError) as error:
            self._failure = str(error).partition("\n")[0] or type(error).__name__
        self._asked_s = time.monotonic()
