"""Tokens for a SASL/OAUTHBEARER login: from a file, from an OAuth 2 server, or signed for Amazon MSK."""

import asyncio
import time
from collections.abc import Callable
from functools import partial
from importlib.util import find_spec

import msgspec
from aiokafka.abc import AbstractTokenProvider

from fairlog.errors import InputError
from fairlog.settings import Settings
from fairlog.tls import client_context

Token = tuple[str, float]  # and for how many seconds it is good
_TIMEOUT_S = 3
_USED_SHARE = 0.5  # a broker ends a connection when its token does, so a new one should get a fresh token


class NoTokenError(ConnectionError):
    """To the client it is one more way for a connection to fail, so it tries again."""


class _Grant(msgspec.Struct):
    access_token: str
    expires_in: float = 0


class Tokens(AbstractTokenProvider):  # type: ignore[misc]
    """The client asks for a token at every connection."""

    def __init__(self, settings: Settings) -> None:
        self._get: Callable[[], Token] = partial(_source(settings), settings)
        self._token, self._stale_s = "", 0.0

    async def token(self) -> str:
        if (now_s := time.time()) >= self._stale_s:
            token, lifetime_s = await asyncio.to_thread(self._get)
            self._token, self._stale_s = token, now_s + lifetime_s * _USED_SHARE
        return self._token


def _source(settings: Settings) -> Callable[[Settings], Token]:
    if not settings.kafka_aws_region:
        return _from_server if settings.kafka_token_url else _from_file
    if not find_spec("aws_msk_iam_sasl_signer"):
        raise InputError("FAIRLOG_KAFKA_AWS_REGION needs Amazon's signer; run `pip install 'fairlog[msk]'`")
    return _from_aws


def _from_file(settings: Settings) -> Token:
    assert settings.kafka_token_file
    try:
        return settings.kafka_token_file.read_text("utf-8-sig").strip(), 0
    except (OSError, ValueError) as error:
        raise NoTokenError(f"FAIRLOG_KAFKA_TOKEN_FILE cannot be read ({type(error).__name__})") from None


def _from_server(settings: Settings) -> Token:
    import httpx

    form = {"grant_type": "client_credentials"} | ({"scope": scope} if (scope := settings.kafka_token_scope) else {})
    client = (settings.kafka_username or "", settings.kafka_password or "")
    try:
        trust = client_context(base=httpx.create_ssl_context())
        response = httpx.post(settings.kafka_token_url or "", data=form, auth=client, verify=trust, timeout=_TIMEOUT_S)
        grant = msgspec.json.decode(response.raise_for_status().content, type=_Grant, strict=False)
    except httpx.HTTPStatusError as error:
        cure = "check it, FAIRLOG_KAFKA_USERNAME and FAIRLOG_KAFKA_PASSWORD"
        raise NoTokenError(f"FAIRLOG_KAFKA_TOKEN_URL answered {error.response.status_code}; {cure}") from None
    except (httpx.HTTPError, httpx.InvalidURL, msgspec.DecodeError) as error:
        raise NoTokenError(f"FAIRLOG_KAFKA_TOKEN_URL gave none ({error}); check it") from None
    return grant.access_token, grant.expires_in


def _from_aws(settings: Settings) -> Token:
    from aws_msk_iam_sasl_signer import MSKAuthTokenProvider

    try:
        token, _ = MSKAuthTokenProvider.generate_auth_token(settings.kafka_aws_region)
    except Exception as error:  # each source of credentials has errors of its own
        raise NoTokenError(f"signing for MSK failed ({error}); give this process AWS credentials") from None
    return token, 60  # it lasts longer, but the credentials that signed it may not
