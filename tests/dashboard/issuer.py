"""Canaille, an OIDC issuer, over TLS on loopback. Run as a program, this module gives it its people and serves it."""

import asyncio
import json
import ssl
import sys

import httpx

from fairlog.stack.ports import LOOPBACK, free_port
from tests.dashboard.browsing import PATIENCE_S
from tests.support.commands import ROOT

PASSWORD = "test-only-password"
CLIENT_SECRET = "test-only-secret"
PEOPLE = {"ana": "vision", "olga": "platform"}  # and the group of each


class Issuer:
    """It has two clients, `public` and `confidential`, whose people are sent back to `dashboard_url`."""

    def __init__(self, spawn, security, dashboard_url):
        port = free_port()
        self.url = f"https://{LOOPBACK}:{port}"
        self._trust = ssl.create_default_context(cafile=security.ca_file)
        given = {"port": port, "pem_file": str(security.server_pem_file), "dashboard_url": dashboard_url}
        self.child = spawn(__name__, json.dumps(given), program=[sys.executable, "-m"], env={"PYTHONPATH": ROOT})
        self.child.wait_until(self._answers, PATIENCE_S)

    def _answers(self):
        try:
            return httpx.get(f"{self.url}/oauth/jwks.json", verify=self._trust, trust_env=False).is_success
        except httpx.TransportError:
            return False


def _serve(port, pem_file, dashboard_url):
    from asgiref.wsgi import WsgiToAsgi
    from canaille import create_app
    from canaille.app import models
    from canaille.backends import Backend
    from hypercorn.asyncio import serve
    from hypercorn.config import Config
    from joserfc.jwk import RSAKey

    app = create_app(
        {
            "SECRET_KEY": "test-only",
            "SERVER_NAME": f"{LOOPBACK}:{port}",
            "CANAILLE": {"DATABASE": "memory", "JAVASCRIPT": False, "HTMX": False, "SMTP": None},
            "CANAILLE_OIDC": {"ACTIVE_JWKS": [RSAKey.generate_key(auto_kid=True).as_dict(private=True)]},
        }
    )
    with app.app_context():
        save = Backend.instance.save
        for name, group in PEOPLE.items():
            save(user := models.User(user_name=name, family_name=name, password=PASSWORD))
            save(models.Group(display_name=group, members=[user]))
        for name, method in [("public", "none"), ("confidential", "client_secret_basic")]:
            client = models.Client(
                client_id=name,
                client_name=name,
                client_secret=CLIENT_SECRET,
                client_uri=dashboard_url,  # on loopback, so nobody is asked for consent
                redirect_uris=[dashboard_url],
                grant_types=["authorization_code"],
                response_types=["code"],
                token_endpoint_auth_method=method,
            )
            save(client)
            client.audience = [client]
            save(client)
    config = Config.from_mapping(bind=[f"{LOOPBACK}:{port}"], certfile=pem_file, keyfile=pem_file)
    asyncio.run(serve(WsgiToAsgi(app), config))


if __name__ == "__main__":
    _serve(**json.loads(sys.argv[1]))
