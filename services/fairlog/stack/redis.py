"""A real Redis on loopback."""

from pathlib import Path
from urllib.parse import quote

from fairlog.stack import programs
from fairlog.stack.child import Child
from fairlog.stack.ports import LOOPBACK, free_port
from fairlog.stack.security import Security


class RedisServer(Child):
    """Comes back on the same port, with what it last saved in `folder`. With `security` it speaks only TLS.

    It saves on SAVE and FLUSHALL; with `persistent`, also every few minutes and when it is stopped.
    """

    def __init__(
        self, folder: Path, *, port: int | None = None, persistent: bool = False, security: Security | None = None
    ) -> None:
        self.port = port or free_port()
        self._folder = folder
        self._security = security
        options = {"bind": LOOPBACK, "port": self.port, "dir": folder, "save": "300 1" if persistent else ""}
        if security:
            options |= {
                "port": 0,
                "tls-port": self.port,
                "tls-cert-file": security.server_pem_file,
                "tls-key-file": security.server_pem_file,
                "tls-ca-cert-file": security.ca_file,
                "tls-auth-clients": "no",
                "requirepass": security.password,
            }
        arguments = [word for name, value in options.items() for word in (f"--{name}", str(value))]
        super().__init__("redis", [str(programs.redis_server()), *arguments], folder / "redis.log")

    @property
    def url(self) -> str:
        if self._security is None:
            return f"redis://{LOOPBACK}:{self.port}"
        password, ca_file = quote(self._security.password, safe=""), quote(str(self._security.ca_file))
        return f"rediss://:{password}@{LOOPBACK}:{self.port}?ssl_ca_certs={ca_file}"

    def launch(self) -> None:
        self._folder.mkdir(parents=True, exist_ok=True)
        super().launch()

    def is_ready(self) -> bool:
        return "ready to accept connections" in self.output().lower()
