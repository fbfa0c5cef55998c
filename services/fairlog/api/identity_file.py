"""The file that says who may call: tokens, an OIDC issuer, administrators, executors, nodes and admission checks."""

from hashlib import sha256
from pathlib import Path
from typing import Annotated

import msgspec
import yaml
from msgspec import Meta

from fairlog.api.origins import is_safe_url
from fairlog.errors import InputError
from fairlog_schemas.parts import NAME_PATTERN, Acl, Part, Text

UserName = Annotated[str, Meta(min_length=1, max_length=256)]
_NodeName = Annotated[str, Meta(pattern=rf"^({NAME_PATTERN}/)?{NAME_PATTERN}\Z")]  # NAME or POOL/NAME
_SHORTEST_TOKEN = 16


class Token(Part, frozen=True, kw_only=True):
    """The token itself, or its SHA-256 in hex."""

    user: UserName
    groups: tuple[Text, ...] = ()
    token: Annotated[str, Meta(min_length=_SHORTEST_TOKEN, pattern=r"^[A-Za-z0-9._~+/=-]+\Z")] | None = None
    sha256: Annotated[str, Meta(pattern=r"^[0-9A-Fa-f]{64}\Z")] | None = None

    def __post_init__(self) -> None:
        if (self.token is None) == (self.sha256 is None):
            raise ValueError("give either `token` or `sha256`")

    @property
    def digest(self) -> str:
        return self.sha256.lower() if self.sha256 else digest_of(self.token or "")


class Oidc(Part, frozen=True, kw_only=True):
    """With a `client_id`, people sign in to the dashboard at the issuer, which is asked for the `scopes`."""

    issuer: Text
    audience: Text
    user_claim: Text = "sub"
    groups_claim: Text = "groups"
    client_id: Text | None = None
    client_secret: Text | None = None
    scopes: tuple[Text, ...] = ("profile", "email")

    def __post_init__(self) -> None:
        if not is_safe_url(self.issuer) or (self.client_id and not self.issuer.startswith("https://")):
            raise ValueError("`issuer` must be an https:// address")
        if self.client_secret and not self.client_id:
            raise ValueError("`client_secret` needs a `client_id`")


class IdentityFile(Part, frozen=True, kw_only=True):
    tokens: tuple[Token, ...] = ()
    oidc: Oidc | None = None
    admins: Acl = Acl()
    executors: dict[Text, Acl] = {}
    checks: dict[Text, Acl] = {}
    nodes: dict[_NodeName, Acl] = {}

    def __post_init__(self) -> None:
        if len({token.digest for token in self.tokens}) < len(self.tokens):
            raise ValueError("a token is listed twice, and must name one user")


def digest_of(token: str) -> str:
    return sha256(token.encode(errors="surrogateescape")).hexdigest()


def read_identity_file(path: Path) -> IdentityFile:
    """No message quotes the file, as it holds secrets."""
    try:
        written = yaml.load(path.read_bytes(), Loader=yaml.BaseLoader)  # all text, so that `no` and 007 are names
        return msgspec.convert(written or {}, IdentityFile)
    except OSError as error:
        raise InputError(f"{path}: {error.strerror}; give --identity a file that can be read") from None
    except yaml.YAMLError as error:
        mark = getattr(error, "problem_mark", None)
        raise InputError(f"{path}{f', line {mark.line + 1}' if mark else ''}: it is not YAML; mend it") from None
    except msgspec.ValidationError as error:
        raise InputError(f"{path}: {error}; mend that part") from None
