"""From a request's Authorization header to its caller."""

import ssl
import time
from pathlib import Path

import jwt
import structlog

from fairlog.api.identity_file import IdentityFile, digest_of, read_identity_file
from fairlog.api.oidc import Issuer
from fairlog.api.problems import ProblemError
from fairlog.engine.queries import is_listed
from fairlog.errors import InputError
from fairlog.remote.wire import Caller
from fairlog.tls import client_context
from fairlog_schemas.events import DEFAULT_POOL

_REREAD_AFTER_S = 1
_ANYONE = Caller(user=None, admin=True)
logger = structlog.get_logger()


class Identities:
    """Without a file, anyone may do anything. A changed file is taken up while the API runs."""

    def __init__(self, path: Path | None, oidc_ca: Path | None = None) -> None:
        self._issuer_trust = _trust(oidc_ca) if oidc_ca else None
        self._path = path
        self._issuer: Issuer | None = None
        self._version = self._version_on_disk()
        self._looked_s = time.monotonic()
        self._use(read_identity_file(path) if path else IdentityFile())

    @property
    def is_open(self) -> bool:
        return self._path is None

    def issuer(self) -> Issuer | None:
        if self._path is not None:
            self._reread(self._path)
        return self._issuer

    async def caller(self, authorization: str | None) -> Caller:
        if self._path is None:
            return _ANYONE
        self._reread(self._path)
        scheme, _, token = (authorization or "").partition(" ")
        if scheme.lower() != "bearer" or not token.strip():
            raise unauthenticated("this API needs a token; send `Authorization: Bearer TOKEN`, or set FAIRLOG_TOKEN")
        user, groups = await self._identify(token.strip())
        return Caller(
            user=user,
            groups=groups,
            admin=is_listed([self._file.admins], user, groups),
            checks=tuple(name for name, acl in self._file.checks.items() if is_listed([acl], user, groups)),
            executors=tuple(name for name, acl in self._file.executors.items() if is_listed([acl], user, groups)),
            nodes=tuple(
                name if "/" in name else f"{DEFAULT_POOL}/{name}"
                for name, acl in self._file.nodes.items()
                if is_listed([acl], user, groups)
            ),
        )

    async def _identify(self, token: str) -> tuple[str, tuple[str, ...]]:
        if listed := self._tokens.get(digest_of(token)):
            return listed.user, listed.groups
        if self._issuer is None or token.count(".") != 2 or not token.isascii():
            raise unauthenticated("the token is not known; ask an administrator for one")
        try:
            return await self._issuer.identify(token)
        except jwt.PyJWTError as error:
            raise unauthenticated(f"the token does not hold ({error}); get a new one from the issuer") from None

    def _use(self, file: IdentityFile) -> None:
        self._file = file
        self._tokens = {token.digest: token for token in file.tokens}
        if file.oidc != (self._issuer and self._issuer.settings):
            self._issuer = Issuer(file.oidc, self._issuer_trust) if file.oidc else None

    def _reread(self, path: Path) -> None:
        if time.monotonic() - self._looked_s < _REREAD_AFTER_S:
            return
        self._looked_s = time.monotonic()
        if (version := self._version_on_disk()) != self._version:
            self._version = version
            try:
                self._use(read_identity_file(path))
            except InputError as error:
                logger.error("the identity file has changed and cannot be used, so the old one holds", cause=str(error))

    def _version_on_disk(self) -> tuple[int, ...]:
        try:
            found = self._path.stat() if self._path else None
        except OSError:
            return ()
        return (found.st_ino, found.st_mtime_ns, found.st_size) if found else ()


def _trust(ca_file: Path) -> ssl.SSLContext:
    try:
        return client_context(ca_file)
    except OSError as error:
        raise InputError(f"--oidc-ca cannot be used ({error.strerror}); give a certificate in PEM") from None


def unauthenticated(detail: str) -> ProblemError:
    return ProblemError(401, "unauthenticated", detail, {"WWW-Authenticate": 'Bearer realm="fairlog"'})
