"""An OIDC issuer on loopback."""

import json
import time
from contextlib import contextmanager
from http.server import BaseHTTPRequestHandler, HTTPServer
from threading import Thread

import jwt
from cryptography.hazmat.primitives.asymmetric import ec

from fairlog.stack.ports import LOOPBACK


def new_key():
    return ec.generate_private_key(ec.SECP256R1())


class Issuer(HTTPServer):
    def __init__(self, tls):
        super().__init__((LOOPBACK, 0), _Documents)
        if tls:
            self.socket = tls.wrap_socket(self.socket, server_side=True)
        self.url = f"http{'s' if tls else ''}://{LOOPBACK}:{self.server_port}"
        self.keys = {"first": new_key()}
        self.key_requests = 0

    def token(self, kid="first", key=None, algorithm="ES256", **claims):
        usual = {"iss": self.url, "aud": "fairlog", "sub": "ana", "exp": time.time() + 300}
        given = {name: value for name, value in (usual | claims).items() if value is not None}
        return jwt.encode(given, self.keys[kid] if key is None else key, algorithm, {"kid": kid})


class _Documents(BaseHTTPRequestHandler):
    def do_GET(self):
        issuer = self.server
        document = {"issuer": issuer.url, "jwks_uri": f"{issuer.url}/keys"}
        if self.path == "/keys":
            issuer.key_requests += 1
            public = {
                kid: jwt.algorithms.ECAlgorithm.to_jwk(key.public_key(), True) for kid, key in issuer.keys.items()
            }
            document = {"keys": [key | {"kid": kid} for kid, key in public.items()]}
        self.send_response(200)
        self.end_headers()
        self.wfile.write(json.dumps(document).encode())

    def log_message(self, *_):
        pass


@contextmanager
def running_issuer(tls=None):
    with Issuer(tls) as issuer:
        Thread(target=issuer.serve_forever, daemon=True).start()
        try:
            yield issuer
        finally:
            issuer.shutdown()
