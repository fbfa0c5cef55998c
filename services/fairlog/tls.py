"""How fairlog checks the certificate of any server that it calls."""

import ssl

# Python 3.13 turned this check on. It refuses an authority without `keyUsage`, which is what `openssl req -x509` and
# many clusters make. Without it the chain, the dates and the server's name are still checked.
SKIPPED_CHECK = ssl.VERIFY_X509_STRICT


def accepting_private_authorities(context: ssl.SSLContext) -> ssl.SSLContext:
    """A library that makes its own context is given SKIPPED_CHECK instead."""
    context.verify_flags &= ~SKIPPED_CHECK
    return context
