"""The archive's small files. Each is two lines: a JSON object, and then its SHA-256 or its Ed25519 signature."""

from __future__ import annotations

from base64 import b64decode, b64encode
from hashlib import sha256
from pathlib import Path
from typing import TYPE_CHECKING, Any, TypeVar

import msgspec
from msgspec import Struct
from msgspec.structs import replace

from fairlog.errors import InputError

if TYPE_CHECKING:
    from cryptography.hazmat.primitives.asymmetric.ed25519 import Ed25519PrivateKey

T = TypeVar("T", bound=Struct)
_MAKE_A_KEY = "make one with `openssl genpkey -algorithm ed25519`, and its public half with `openssl pkey -pubout`"


class Attestation(Struct, frozen=True, kw_only=True, omit_defaults=True, tag="fairlog.head"):
    """A pool's head, as an archiver saw it at `time`. `bare` chains the entries with hashes in place of payloads.

    An erasure does not alter `bare`, so it pins all that remains of the entries that one replaces. `key` is the
    signer's public key, as in its PEM file. A segment's seal also has the hash of each of its `files`, and of the
    `previous` seal.
    """

    pool: str
    seq: int
    head: str
    bare: str
    time: str
    files: dict[str, str] = {}
    previous: str | None = None
    key: str | None = None


class Signer:
    def __init__(self, key: Ed25519PrivateKey) -> None:
        self._key = key
        self.public_key = _as_text(key.public_key())

    @classmethod
    def from_file(cls, path: Path) -> Signer:
        from cryptography.hazmat.primitives.asymmetric.ed25519 import Ed25519PrivateKey
        from cryptography.hazmat.primitives.serialization import load_pem_private_key

        return cls(_load(path, lambda pem: load_pem_private_key(pem, None), Ed25519PrivateKey, "unencrypted private"))

    def signed(self, attestation: Attestation) -> bytes:
        line = msgspec.json.encode(replace(attestation, key=self.public_key)) + b"\n"
        return b"%bed25519 %b\n" % (line, b64encode(self._key.sign(line)))


def read_public_key(path: Path) -> str:
    """As an Attestation names it."""
    from cryptography.hazmat.primitives.asymmetric.ed25519 import Ed25519PublicKey
    from cryptography.hazmat.primitives.serialization import load_pem_public_key

    return _as_text(_load(path, load_pem_public_key, Ed25519PublicKey, "public"))


def make_keys(private: Path, public: Path) -> None:
    from cryptography.hazmat.primitives.asymmetric.ed25519 import Ed25519PrivateKey
    from cryptography.hazmat.primitives.serialization import Encoding, NoEncryption, PrivateFormat, PublicFormat

    key, draft = Ed25519PrivateKey.generate(), private.with_suffix(".new")
    public.write_bytes(key.public_key().public_bytes(Encoding.PEM, PublicFormat.SubjectPublicKeyInfo))
    draft.touch(0o600)
    draft.write_bytes(key.private_bytes(Encoding.PEM, PrivateFormat.PKCS8, NoEncryption()))
    draft.replace(private)


def summed(statement: Struct) -> bytes:
    return _with_sum(msgspec.json.encode(statement) + b"\n")


def read_statement(data: bytes, kind: type[T]) -> T:
    """Raise ValueError unless its second line fits. Whether its key is to be trusted is for the caller to say."""
    json, _, proof = data.partition(b"\n")
    statement = msgspec.json.decode(json, type=kind)
    if key := getattr(statement, "key", None):
        _check_signature(key, json + b"\n", proof)
    elif data != _with_sum(json + b"\n"):
        raise ValueError("it does not fit the SHA-256 on its second line")
    return statement


def _with_sum(line: bytes) -> bytes:
    return b"%bsha256 %b\n" % (line, sha256(line).hexdigest().encode())


def _check_signature(key: str, line: bytes, proof: bytes) -> None:
    from cryptography.exceptions import InvalidSignature, UnsupportedAlgorithm
    from cryptography.hazmat.primitives.asymmetric.ed25519 import Ed25519PublicKey
    from cryptography.hazmat.primitives.serialization import load_der_public_key

    signature = b64decode(proof.removeprefix(b"ed25519 "))
    try:
        public = load_der_public_key(b64decode(key))
        if not isinstance(public, Ed25519PublicKey) or proof != b"ed25519 %b\n" % b64encode(signature):
            raise InvalidSignature
        public.verify(signature, line)
    except (InvalidSignature, UnsupportedAlgorithm):
        raise ValueError("it does not fit the signature on its second line") from None


def _load(path: Path, load: Any, kind: type, what: str) -> Any:
    from cryptography.exceptions import UnsupportedAlgorithm

    try:
        key = load(path.read_bytes())
    except OSError as error:
        raise InputError(f"the key's file cannot be read ({error.strerror}); check its path") from None
    except (ValueError, TypeError, UnsupportedAlgorithm):
        key = None
    if not isinstance(key, kind):
        raise InputError(f"{path} holds no {what} Ed25519 key in PEM; {_MAKE_A_KEY}")
    return key


def _as_text(public_key: Any) -> str:
    from cryptography.hazmat.primitives.serialization import Encoding, PublicFormat

    return b64encode(public_key.public_bytes(Encoding.DER, PublicFormat.SubjectPublicKeyInfo)).decode()
