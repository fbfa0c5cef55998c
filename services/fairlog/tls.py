"""How fairlog checks the certificate of any server that it calls."""

import ssl
from pathlib import Path

# Python 3.13 turned this check on. It refuses an authority without `keyUsage`, which is what `openssl req -x509` and
# many clusters make. Without it the chain, the dates and the server's name are still checked.
SKIPPED_CHECK = ssl.VERIFY_X509_STRICT


def client_context(ca_file: Path | None = None, *, base: ssl.SSLContext | None = None) -> ssl.SSLContext:
    """It trusts `ca_file`, or else the system's authorities; or whatever `base`, a library's own context, does.

    A library that takes no context is told to skip SKIPPED_CHECK instead.
    """
    context = base or ssl.create_default_context(cafile=ca_file)
    context.verify_flags &= ~SKIPPED_CHECK
    return context
