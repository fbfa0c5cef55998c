import trustme
from cryptography.hazmat.primitives import serialization

from fairlog.stack.ports import LOOPBACK
from fairlog.stack.security import Security


def make_security(folder, username="fairlog", password="test-only-password"):
    """A new authority, and its certificate for a server on loopback."""
    authority = trustme.CA()
    leaf = authority.issue_cert(LOOPBACK, "localhost")
    key = serialization.load_pem_private_key(leaf.private_key_pem.bytes(), password=None)
    pkcs8 = key.private_bytes(
        serialization.Encoding.PEM, serialization.PrivateFormat.PKCS8, serialization.NoEncryption()
    )
    security = Security(folder / "ca.pem", folder / "server.pem", username, password)
    folder.mkdir(parents=True, exist_ok=True)
    security.ca_file.write_bytes(authority.cert_pem.bytes())
    security.server_pem_file.write_bytes(pkcs8 + b"".join(blob.bytes() for blob in leaf.cert_chain_pems))
    return security
