"""What a local server needs to demand TLS and a password."""

from dataclasses import dataclass, field
from pathlib import Path


@dataclass(frozen=True)
class Security:
    ca_file: Path
    server_pem_file: Path  # the server's PKCS #8 key, then its certificate chain
    username: str  # Kafka only: Redis gives the password to its default user
    password: str = field(repr=False)
